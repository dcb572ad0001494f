"""Where jobs run: this process, local workers, or a Dask cluster."""

import collections
import contextlib
import functools
import itertools
import logging
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol, TypeVar

from agents.processes.deadline import Deadline
from agents.processes.loop import Loop
from agents.processes.process import ProcessDied, close_all, kill_all
from agents.processes.python_process import Parent, PythonProcess
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, missing_extra, one_line

MAX_WORKERS = 1024
_worker_number = 0
_CONNECT_SECONDS = 10
_RESULTS_ARE_KEPT = "what was stored in --out is kept"

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class _Submit(Protocol):
    """An executor's `submit`."""

    def __call__(self, work: Callable[[_Job], _Result], job: _Job, /) -> Future[_Result]: ...


class Pool(NamedTuple):
    """The workers that run jobs, of whichever kind."""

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


class _Workers:
    """Worker processes that are served from one loop. Each is started when it is first needed.

    Python's process pool shares one queue, on which it hangs if a worker dies while it sends.
    """

    def __init__(self, count: int) -> None:
        self._loop, self._numbers = Loop(count), itertools.count()
        self._idle: list[PythonProcess] = []
        self._busy: set[PythonProcess] = set()

    def submit(self, work: Callable[[_Job], _Result], job: _Job) -> Future[_Result]:
        return self._loop.submit(self._run, work, job)

    def close(self) -> None:
        self._loop.close()
        kill_all(self._busy)
        close_all(self._idle)

    def _run(self, work: Callable[[_Job], _Result], job: _Job) -> _Result:
        try:
            idle = self._idle
            worker = idle.pop() if idle else PythonProcess(_do_jobs, next(self._numbers))
            self._busy.add(worker)
            worker.send((work, job), Deadline(None))
            result, error = worker.receive(Deadline(None))
        except ProcessDied as death:
            raise OspreyError(f"a worker process died: {death}; {_RESULTS_ARE_KEPT}") from None
        self._busy.remove(worker)
        self._idle.append(worker)
        if error:
            raise error
        return result


def worker_number() -> int:
    """Which of a local pool's workers this process is, from 0. Any other process gets 0."""
    return _worker_number


def _do_jobs(parent: Parent, number: int) -> None:
    global _worker_number
    _worker_number = number
    while True:
        work, job = parent.receive()
        try:
            answer: tuple[object, Exception | None] = work(job), None
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            answer = None, error
        sys.stdout.flush()
        parent.send(answer)


@contextlib.contextmanager
def _processes(workers: int) -> Iterator[Pool]:
    with contextlib.closing(_Workers(workers)) as executor:
        yield Pool(executor.submit, lambda: workers)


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
