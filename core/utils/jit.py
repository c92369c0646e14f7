"""Numba compilation of hot loops, and their execution in a thread pool."""

import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs

from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.ragged import split_index_batches
from trajleak.core.utils.typing import Ints


def _get_cache_directory() -> Path:
    # Numba invalidates its cache when a kernel's own file changes, but not when a callee's does.
    # The directory is therefore keyed by every file in `core` that defines a kernel, and a kernel
    # must not use a constant from any other file.
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    decorator = f"\n@{compiled.__name__}".encode()
    digest = hashlib.sha256(b"".join(source for source in sources if decorator in source))
    return platformdirs.user_cache_path("trajleak") / "numba" / digest.hexdigest()[:12]


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile a serial kernel that releases the GIL, and cache it in the user's cache directory.

    Serial kernels are safe to call from concurrent threads; numba's ``parallel=True`` is not.
    """
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


numba.config.CACHE_DIR = str(_get_cache_directory())


def map_chunks_in_threads[T](
    function: Callable[[Ints], T],
    row_count: int,
    chunk_size: int,
    description: str = "",
    progress: ProgressCallback = ignore_progress,
) -> Iterator[T]:
    """Call `function` in threads on consecutive chunks of ``range(row_count)``.

    Results are yielded in order. Pending chunks are cancelled if the iterator is closed or raises.
    """
    executor = ThreadPoolExecutor(os.cpu_count())
    try:
        chunks = split_index_batches(row_count, chunk_size)
        futures = [executor.submit(function, rows) for rows in chunks]
        for future in progress(futures, description):
            yield future.result()
    finally:
        executor.shutdown(cancel_futures=True)
