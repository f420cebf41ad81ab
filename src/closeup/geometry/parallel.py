"""Compiled loops, spread over the cores.

Kernels release the GIL and run on plain threads. Numba's own `parallel=True` takes several times
as long to compile, and its default pool aborts when two threads, as in a Dask worker, enter it.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba
from threadpoolctl import threadpool_limits

kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp"})

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_WORTH_A_THREAD = 100_000  # pixels or texels
_MOST_AHEAD = 4


def one_blas_thread() -> threadpool_limits:
    """BLAS threads spin while they wait, and their number changes the last bits of a sum."""
    return threadpool_limits(1, "blas")


def in_bands(loop: Callable[..., None], count: int, *arguments: Any, work: int) -> None:
    """Call `loop(first, end, *arguments)` on bands that together cover `range(count)`."""
    bands = min(4 * THREADS, work // _WORTH_A_THREAD, count)
    if bands < 2 or THREADS == 1:
        loop(0, count, *arguments)
        return
    edges = [count * band // bands for band in range(bands + 1)]
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda band: loop(*band, *arguments), pairwise(edges)))


def ahead[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on a few threads: in order, and never far enough ahead to fill the memory."""
    threads = min(THREADS, _MOST_AHEAD)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items, buffersize=threads)
