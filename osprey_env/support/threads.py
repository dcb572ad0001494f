"""Sharing a kernel's work among threads."""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numba
import numpy as np

MAX_THREADS = 256
# Numba counts the cores that this process may run on, which can be fewer than the machine's.
USABLE_CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS


def share(threads: int, work: Callable[..., None], *columns: np.ndarray | range) -> None:
    """Call `work` on `columns`, whose rows are split evenly among threads, this one included."""
    if threads == 1:
        work(*columns)
        return
    edges = [len(columns[0]) * thread // threads for thread in range(threads + 1)]
    first, *others = ([each[a:b] for each in columns] for a, b in itertools.pairwise(edges))
    jobs = [_helpers(len(others), os.getpid()).submit(work, *part) for part in others]
    try:
        work(*first)
    finally:  # Even after Ctrl-C, no helper may go on writing.
        wait(jobs)
    for job in jobs:
        job.result()


@functools.cache
def _helpers(count: int, process: int) -> ThreadPoolExecutor:
    """A pool of threads for each process id, because a fork inherits a pool but not its threads."""
    return ThreadPoolExecutor(count, thread_name_prefix="osprey")
