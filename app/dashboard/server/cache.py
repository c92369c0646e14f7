"""A cache for slow functions that all sessions share."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps


def cache_with_lock[**P, T](max_size: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Cache a function's last `max_size` results, and compute one result at a time.

    Concurrent calls with equal arguments compute it once, and the function never takes more than
    one thread's share of the interpreter. A cache hit does not wait for the lock.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        lock = threading.Lock()

        @lru_cache(maxsize=max_size)
        def get_entry(*_key: Hashable) -> list[T]:
            """Return the list that holds the result for `_key`, once it is computed."""
            return []

        @wraps(function)
        def call_cached(*args: P.args, **kwargs: P.kwargs) -> T:
            entry = get_entry(*args, *kwargs.items())
            if not entry:
                with lock:
                    if not entry:
                        entry.append(function(*args, **kwargs))
            return entry[0]

        return call_cached

    return decorate
