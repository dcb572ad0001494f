"""Where jobs run: this process, local workers, or a Dask cluster."""

import collections
import contextlib
import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from typing import Any, NamedTuple

from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, missing_extra, one_line

MAX_WORKERS = 1024
_CONNECT_SECONDS = 10


class Pool(NamedTuple):
    executor: Executor | None  # None runs jobs in this process.
    width: Callable[[], int]  # How many jobs can run at once, just now.

    def map(self, work: Callable[[Any], Any], jobs: Iterable[Any]) -> Generator[Any, None, None]:
        """Results in order. Only a few jobs wait at a time, so `jobs` may be very long."""
        if self.executor is None:
            yield from map(work, jobs)
            return
        jobs = iter(jobs)
        waiting: collections.deque[Future[Any]] = collections.deque()
        try:
            while True:
                room = max(3 * self.width() + 1 - len(waiting), 0)
                waiting.extend(
                    self.executor.submit(work, job) for job in itertools.islice(jobs, room)
                )
                if not waiting:
                    return
                yield waiting.popleft().result()
        except BrokenExecutor:
            raise OspreyError("a worker died; with --out, the same command goes on") from None
        finally:
            for future in waiting:
                future.cancel()


def open_pool(
    workers: int = 1, cluster: str | None = None
) -> contextlib.AbstractContextManager[Pool]:
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    if cluster is not None:
        if workers > 1:
            raise OspreyError("give workers or cluster, not both")
        return _cluster(cluster)
    return _processes(workers) if workers > 1 else contextlib.nullcontext(Pool(None, lambda: 1))


@contextlib.contextmanager
def _processes(workers: int) -> Iterator[Pool]:
    context = multiprocessing.get_context("spawn")
    # Workers watch a pipe that only this process holds open, so they end with it, even on kill -9.
    watched, held = context.Pipe(duplex=False)
    executor = ProcessPoolExecutor(workers, context, _prepare_worker, (watched,))
    try:
        yield Pool(executor, lambda: workers)
    finally:
        held.close()
        executor.shutdown(cancel_futures=True)
        watched.close()


def _prepare_worker(watched: Any) -> None:
    def leave_with_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            watched.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OMP_NUM_THREADS"] = "1"
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    os.dup2(2, 1)  # What agents print must not mix with the results.
    threading.Thread(target=leave_with_parent, daemon=True).start()


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker  # noqa: PLC0415 (an extra)
    except ImportError:
        raise missing_extra("a cluster", "cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OspreyError(f"no Dask scheduler answers at {address}: {one_line(error)}") from None
    with client:
        try:
            yield Pool(client.get_executor(pure=False), lambda: sum(client.nthreads().values()))
        except KilledWorker:
            raise OspreyError("one job killed several of the cluster's workers") from None
