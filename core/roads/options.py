"""The choice of a source of streets. Nothing here imports a heavy library."""

from dataclasses import dataclass
from pathlib import Path

from trajleak.core.errors import InputError


@dataclass(frozen=True)
class RoadSource:
    """A street file, a place to download, or a download of the area around the trips."""

    path: Path | None = None
    place: str | None = None
    download: bool = False

    def __post_init__(self) -> None:
        if self._count_sources() > 1:
            raise InputError("Give only one of `roads`, `place` and `download_roads`.")

    def __bool__(self) -> bool:
        return self._count_sources() > 0

    def _count_sources(self) -> int:
        return [self.path is not None, self.place is not None, self.download].count(True)

    def require_specified(self) -> None:
        """Raise `InputError` if no source is given."""
        if not self:
            raise InputError(
                "This needs streets. Give a file as `roads`, or fetch them from OpenStreetMap with "
                "`place` or `download_roads`, which send it the name or the trips' area."
            )
