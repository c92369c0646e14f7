from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from trajleak.app.dashboard.server.cache import cache_with_lock


def test_concurrent_misses_compute_once_and_do_not_block_a_hit():
    calls = []
    started = Event()
    may_finish = Event()

    @cache_with_lock(4)
    def double(n):
        calls.append(n)
        if n == 2:
            started.set()
            assert may_finish.wait(30)
        return 2 * n

    double(1)
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(double, 2) for _ in range(3)]
        started.wait()
        assert double(1) == 2
        may_finish.set()
    assert [future.result() for future in futures] == [4, 4, 4]
    assert calls == [1, 2]


def test_an_exception_is_not_cached():
    divisors = [2, 0]
    divide = cache_with_lock(4)(lambda n: n / divisors.pop())
    with pytest.raises(ZeroDivisionError):
        divide(6)
    assert divide(6) == 3
