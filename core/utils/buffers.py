"""An append-only array that avoids the peak memory of concatenating chunks."""

import numpy as np
from numpy.typing import DTypeLike

from trajleak.core.utils.typing import Array


class GrowableArray:
    """A flat array backed by a `bytearray`, which the allocator can often extend in place."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._buffer = bytearray()

    def __len__(self) -> int:
        return len(self._buffer) // self._dtype.itemsize

    def append_values(self, values: Array) -> None:
        """Append `values` in row-major order."""
        self._buffer += np.asarray(values, dtype=self._dtype).tobytes()

    def pop_array(self) -> Array:
        """Return all values as a flat array without copying, and reset to empty."""
        values = np.frombuffer(self._buffer, dtype=self._dtype)
        self._buffer = bytearray()
        return values
