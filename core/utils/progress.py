"""Progress reporting that is independent of the user interface."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol


class ProgressCallback(Protocol):
    """Wraps the steps of a task in an iterable that reports progress, as `tqdm` does."""

    def __call__[T](self, steps: Sequence[T], description: str, /) -> Iterable[T]:
        """Yield `steps`, marking each one complete when the next is requested."""
        ...


def ignore_progress[T](steps: Sequence[T], _description: str, /) -> Iterable[T]:
    """Return `steps` without reporting progress."""
    return steps


def add_progress_prefix(progress: ProgressCallback, prefix: str) -> ProgressCallback:
    """Return a callback that prepends `prefix` to each description and calls `progress`."""

    def report_with_prefix[T](steps: Sequence[T], description: str, /) -> Iterable[T]:
        return progress(steps, prefix + description)

    return report_with_prefix


@contextmanager
def report_step(progress: ProgressCallback, description: str) -> Iterator[None]:
    """Report the body of a ``with`` block to `progress` as a task of one step."""
    for _ in progress([None], description):
        yield
