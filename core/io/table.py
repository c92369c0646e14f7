"""A table that has been opened, whatever its format, and the batches of rows that it yields."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from trajleak.core.errors import InputError
from trajleak.core.io.columns import Column, format_names, truncate_repr
from trajleak.core.utils.typing import Ints

#: The most rows in a batch of a format that has types.
MAX_BATCH_ROWS = 1 << 17
#: The name that Arrow gives an unnamed pandas index.
PANDAS_INDEX_NAME = "__index_level_0__"


class EmptyTableError(InputError):
    """A file that is well formed, but has no rows."""


class BinaryFileError(InputError):
    """A file that was to be read as text, but is not text."""


@dataclass(frozen=True)
class TableOptions:
    """What the loader needs to know about the table that its caller expects.

    Attributes
    ----------
    score_header
        Given the cells of a line of text, returns how many are known column names, or 0 if the
        line cannot be the header. If no line scores, the header is found from the layout alone.
    layer
        The name of the sheet or layer to read.
    accepts_geometry_type
        Whether a layer with this GDAL geometry type, such as ``LineString``, is a candidate.
    max_bytes
        The limit on the unpacked size, for formats that have no lower limit.
    infers_header
        If False, text in which no line scores has no header.
    """

    score_header: Callable[[list[str]], int] = lambda _: 0
    layer: str | None = None
    accepts_geometry_type: Callable[[str], bool] = lambda name: "Polygon" not in name
    max_bytes: int = 8 * 10**9
    infers_header: bool = True


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive rows of the requested columns.

    Attributes
    ----------
    arrays
        An Arrow array for each requested column index.
    row_numbers
        The 1-based number of each row in the file, for messages.
    fraction_read
        The fraction of the file that has been read by the end of this batch.
    """

    arrays: Mapping[int, pa.Array]
    row_numbers: Ints
    fraction_read: float


@dataclass(frozen=True, eq=False)
class Table:
    """The columns of a table, and a way to stream its rows.

    Attributes
    ----------
    column_names
        As the file spells them. Without a header they are ``"1"``, ``"2"``, ….
    iter_batches
        ``iter_batches(indices, number_indices)`` streams the columns at `indices`, from the first
        row on each call. Text formats yield stripped text, except that the columns at
        `number_indices` are float64 in any batch where all their cells parse as such.
    row_label
        What messages call a row: ``Line``, ``Row``, ``Feature`` and so on.
    list_indices
        The columns that the format types as lists.
    geometry_index, crs
        The column that the format designates as its geometry, and its coordinate system.
    row_count, value_count
        The numbers of rows and of scalar values, if they are known before reading.
    metadata
        The key-value metadata of a Parquet or Feather file.
    sample_rows
        The cells of the first few rows of a text format, or of the first record.
    """

    column_names: list[str]
    iter_batches: Callable[[Sequence[int], Collection[int]], Iterator[Batch]]
    row_label: str = "Row"
    has_header: bool = True
    list_indices: Collection[int] = ()
    geometry_index: int | None = None
    crs: str | None = None
    row_count: int | None = None
    value_count: int | None = None
    metadata: Mapping[bytes, bytes] = field(default_factory=dict)
    sample_rows: Sequence[Sequence[str]] = ()

    def get_column(self, batch: Batch, index: int) -> Column:
        """Return the column at `index` of `batch`, with its name and row numbers."""
        cells = batch.arrays[index]
        column = Column(self.column_names[index], cells, batch.row_numbers, self.row_label)
        return column.with_values(cells)


def number_batches(arrays: Iterable[dict[int, pa.Array]], row_count: int) -> Iterator[Batch]:
    """Yield a batch for each set of `arrays`, numbering `row_count` rows in all from 1."""
    stop = 0
    for batch_arrays in arrays:
        start = stop
        stop += max(map(len, batch_arrays.values()), default=0)
        yield Batch(batch_arrays, np.arange(start, stop) + 1, stop / max(row_count, stop, 1))


def select_layer(candidates: list[str], names: list[str], layer: str | None) -> str:
    """Return the layer or sheet among `names` that `layer` names, or else the only candidate."""
    if layer is not None:
        candidates = [name for name in names if name.lower() == layer.lower()]
    if len(candidates) != 1:
        cause = f"none is {truncate_repr(layer)}" if layer else "it is unclear which to read"
        raise InputError(
            f"Its layers or sheets are {format_names(names)}, and {cause}. Name one with `layer`."
        )
    return candidates[0]
