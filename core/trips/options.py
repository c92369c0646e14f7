"""Options for reading and sampling trips. This module imports no heavy library."""

from dataclasses import dataclass

from trajleak.core.errors import InputError

#: A study uses at most 120,000 trips, and about two thirds of real ones are usable.
DEFAULT_STUDY_SAMPLE_SIZE = 200_000


@dataclass(frozen=True)
class ReadOptions:
    """How to read a trip file. An option that is None is inferred from the file.

    Attributes
    ----------
    id, time, lon, lat, geometry
        Column names, or numbers from 1. `geometry` holds WKT, WKB, encoded polylines or lists like
        Porto's POLYLINE. An `id` of ``none`` means that no column holds trip ids.
    person
        The column of person ids. It is never inferred.
    occupancy
        The column that says whether a vehicle carries a passenger. A change ends a journey.
    crs
        The coordinate system of the positions, such as ``EPSG:32629``.
    time_format
        A `strptime` format, or a unit since 1970: ``s``, ``ms``, ``us`` or ``ns``.
    layer
        The sheet of a workbook, or the layer of a GeoPackage.
    swap
        Whether the file has latitudes where longitudes belong.
    """

    id: str | None = None
    time: str | None = None
    lon: str | None = None
    lat: str | None = None
    person: str | None = None
    crs: str | None = None
    time_format: str | None = None
    geometry: str | None = None
    layer: str | None = None
    swap: bool = False
    occupancy: str | None = None

    @property
    def has_no_id_column(self) -> bool:
        """Whether `id` states that no column holds trip ids."""
        return self.id == "none"

    @property
    def has_column_numbers(self) -> bool:
        """Whether the position columns are given by number, as for a file without a header."""
        return (self.lon or self.lat or self.geometry or "").isdecimal()


@dataclass(frozen=True)
class SamplingOptions:
    """Which trips to keep: at most `max_trips`, by a seeded hash of the id.

    With `bbox` (west, south, east, north in degrees), only trips with a point inside it count.
    """

    max_trips: int
    seed: int = 0
    bbox: tuple[float, float, float, float] | None = None

    def __post_init__(self) -> None:
        if self.max_trips < 1:
            raise InputError(f"A sample needs at least one trip, not {self.max_trips}.")
        if self.bbox is not None:
            west, south, east, north = self.bbox
            if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
                raise InputError(
                    f"The box {west}, {south}, {east}, {north} is not west, south, east and north "
                    "in degrees. Porto's, for example, is -8.70,41.13,-8.55,41.19."
                )


#: Infers everything from the file.
DEFAULT_READ_OPTIONS = ReadOptions()
