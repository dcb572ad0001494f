"""Where jobs run: this process, local workers, or a Dask cluster."""

import collections
import contextlib
import functools
import itertools
import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import NamedTuple, Protocol, TypeVar

from agents.arena.running.child import Child
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, missing_extra, one_line

MAX_WORKERS = 1024
_worker_number = 0
_CONNECT_SECONDS = 10
_RESULTS_ARE_KEPT = "what was stored in --out is kept"

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class _Submit(Protocol):
    def __call__(self, work: Callable[[_Job], _Result], job: _Job, /) -> Future[_Result]: ...


class Pool(NamedTuple):
    submit: _Submit | None  # If it is None, jobs run in this process.
    width: Callable[[], int]  # It returns how many jobs can run at once, which may change.

    def map(self, work: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> Iterator[_Result]:
        """Yield the results in order. Only a few jobs are queued at a time, so `jobs` may be long.

        Jobs that are still queued when the pool closes are dropped.
        """
        if self.submit is None:
            yield from map(work, jobs)
            return
        jobs = iter(jobs)
        waiting: collections.deque[Future[_Result]] = collections.deque()
        while True:
            free_slots = max(3 * self.width() + 1 - len(waiting), 0)
            waiting.extend(self.submit(work, job) for job in itertools.islice(jobs, free_slots))
            if not waiting:
                return
            yield waiting.popleft().result()


def open_pool(
    workers: int = 1, cluster: str | None = None, *, in_kernels: bool = False
) -> contextlib.AbstractContextManager[Pool]:
    """Work that stays `in_kernels` releases the GIL, so its local workers are threads.

    A process would first spend a second or two on its imports.
    """
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    if cluster is not None:
        if workers > 1:
            raise OspreyError("give workers or cluster, not both")
        return _cluster(cluster)
    if workers == 1:
        return contextlib.nullcontext(Pool(None, lambda: 1))
    return _threads(workers) if in_kernels else _processes(workers)


class _Workers(ThreadPoolExecutor):
    """Each thread hands its jobs to a process of its own.

    Python's process pool shares one queue, on which it hangs if a worker dies while it sends.
    """

    def __init__(self, count: int) -> None:
        super().__init__(count, "osprey-worker")
        self._children: dict[int, Child] = {}
        self._lock, self._is_closing = threading.Lock(), False

    def hand_over(self, work: Callable[[_Job], _Result], job: _Job) -> Future[_Result]:
        return self.submit(self._wait_for, work, job)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._is_closing = True
        for child in self._children.values():
            child.kill()
        super().shutdown(wait, cancel_futures=True)

    def _wait_for(self, work: Callable[[_Job], _Result], job: _Job) -> _Result:
        thread = threading.get_ident()
        with self._lock:
            if thread not in self._children and not self._is_closing:
                self._children[thread] = Child(_do_jobs, len(self._children))
        try:
            self._children[thread].pipe.send((work, job))
            result, error = self._children[thread].pipe.recv()
        except (EOFError, OSError):
            raise OspreyError(f"a worker process died; {_RESULTS_ARE_KEPT}") from None
        if error:
            raise error
        return result


def worker_number() -> int:
    """Which of a local pool's workers this process is, from 0. Any other process gets 0."""
    return _worker_number


def _do_jobs(pipe: Connection, number: int) -> None:
    global _worker_number
    _worker_number = number
    os.dup2(2, 1)  # What agents print must not mix with the results.
    while True:
        work, job = pipe.recv()
        try:
            answer: tuple[object, Exception | None] = work(job), None
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            answer = None, error
        sys.stdout.flush()
        pipe.send(answer)


@contextlib.contextmanager
def _processes(workers: int) -> Iterator[Pool]:
    with _Workers(workers) as executor:
        yield Pool(executor.hand_over, lambda: workers)


@contextlib.contextmanager
def _threads(workers: int) -> Iterator[Pool]:
    executor = ThreadPoolExecutor(workers, "osprey-worker")
    try:
        yield Pool(executor.submit, lambda: workers)
    finally:
        executor.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Silence a logger. Dask's client logs a traceback for each fault that it also raises."""
    logger = logging.getLogger(name)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker  # noqa: PLC0415 (an extra)
        from distributed.comm import CommClosedError  # noqa: PLC0415
    except ImportError:
        raise missing_extra("a cluster", "cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise OspreyError(f"no Dask scheduler answers at {address}: {one_line(error)}") from None
    submit = functools.partial(client.submit, pure=False)
    with _quiet("distributed.client"), client:
        try:
            yield Pool(submit, lambda: sum(client.nthreads().values()))
        except KilledWorker:
            raise OspreyError("one job killed several of the cluster's workers") from None
        except Exception as error:  # A lost scheduler can raise many types of exception.
            if client.status == "running" and not isinstance(
                error, CancelledError | CommClosedError
            ):
                raise
            raise OspreyError(f"the scheduler at {address} was lost; {_RESULTS_ARE_KEPT}") from None
