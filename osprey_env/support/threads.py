"""Sharing a kernel's work among threads."""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

MAX_THREADS = 256


def share(threads: int, work: Callable[..., None], *columns: Any) -> None:
    """Call `work(*columns)`. Each thread, this one included, gets an equal run of their rows."""
    if threads == 1:
        work(*columns)
        return
    edges = [len(columns[0]) * thread // threads for thread in range(threads + 1)]
    own, *others = ([each[a:b] for each in columns] for a, b in itertools.pairwise(edges))
    jobs = [_helpers(len(others), os.getpid()).submit(work, *part) for part in others]
    work(*own)
    for job in jobs:
        job.result()


@functools.cache
def _helpers(count: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a fork inherits the pool but not its threads."""
    return ThreadPoolExecutor(count, thread_name_prefix="osprey")
