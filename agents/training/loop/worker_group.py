"""The processes that train one agent together, through `torch.distributed`."""

import contextlib
import datetime
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, cast

import cloudpickle
import numpy as np
import psutil
import torch
from numpy.typing import ArrayLike
from torch import distributed

from agents.processes.deadline import Deadline, Timeout
from agents.processes.process import ProcessDied, kill_all
from agents.processes.python_process import Parent, PythonProcess
from osprey_env.support.errors import OspreyError, one_line

TORCHRUN = "torchrun"
_TIMEOUT = datetime.timedelta(minutes=30)  # It can be long, since a death is noticed at once.
_RENDEZVOUS_SECONDS = 10
_INTERFACE = "GLOO_SOCKET_IFNAME"

_Numbers = TypeVar("_Numbers", np.ndarray, torch.Tensor)
_Job = TypeVar("_Job")
_Value = TypeVar("_Value")


class WorkerLost(OspreyError):
    """The error for a worker that died or failed during a run."""


class WorkerGroup:
    """One worker's handle on all the workers of a run, with their collective operations.

    Rank 0 leads: it alone reads and writes the run's folder.
    """

    def __init__(self, rank: int = 0, size: int = 1, local_size: int | None = None) -> None:
        self.rank, self.size, self.local_size = rank, size, local_size or size
        self.has_averaged = False
        self.children: list[PythonProcess] = []
        self.process_group: distributed.ProcessGroup | None = None  # None means torch's default.

    def sum(self, numbers: _Numbers) -> _Numbers:
        """Add up a tensor or an array over the workers, in place."""
        if self.size > 1:
            with self._detecting_lost_workers():
                distributed.all_reduce(torch.as_tensor(numbers), group=self.process_group)
        return numbers

    def share(
        self, work: Callable[[_Job], ArrayLike], jobs: Sequence[_Job], width: int
    ) -> np.ndarray:
        """Split the jobs among the workers. Each gets back every job's row of `width` numbers."""
        rows = np.zeros((len(jobs), width))
        for place in range(self.rank, len(jobs), self.size):
            rows[place] = work(jobs[place])
        return self.sum(rows)

    def average(self, tensor: torch.Tensor) -> None:
        self.has_averaged = True
        if self.size > 1:
            # A copy is summed, so that the tensor is unchanged if a worker dies meanwhile.
            tensor.copy_(self.sum(tensor / self.size))

    def from_leader(self, value: _Value | None) -> _Value:
        """Return the leader's value on every worker. The other workers pass None."""
        if self.size > 1:
            box = [cloudpickle.dumps(value)]
            with self._detecting_lost_workers():
                distributed.broadcast_object_list(box, group=self.process_group)
            if self.rank:
                return cloudpickle.loads(box[0])
        return cast(_Value, value)

    @contextlib.contextmanager
    def _detecting_lost_workers(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError:
            for child in self.children:
                with contextlib.suppress(ProcessDied, Timeout):
                    raise WorkerLost(f"a worker stopped: {child.receive(Deadline(0))}") from None
            raise WorkerLost("a worker died") from None


@contextlib.contextmanager
def open_group(
    workers: int | str, run_follower: Callable[[WorkerGroup], object]
) -> Iterator[WorkerGroup]:
    """Form a group of `workers` processes, or join the one that torchrun started.

    In a local group this process leads, and each of the others runs `run_follower`.
    """
    with contextlib.ExitStack() as stack:
        if workers == TORCHRUN:
            if not distributed.is_torchelastic_launched():
                raise OspreyError("this process was not started by torchrun")
            group = WorkerGroup(
                *(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"))
            )
            with _explaining_gloo():
                distributed.init_process_group("gloo", timeout=_TIMEOUT)
            stack.callback(distributed.destroy_process_group)
        elif (group := WorkerGroup(0, int(workers))).size > 1:
            store_path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "store")
            stack.callback(kill_all, group.children)
            for rank in range(1, group.size):
                follower = WorkerGroup(rank, group.size)
                group.children.append(PythonProcess(_follow, run_follower, follower, store_path))
            _connect_children(group, store_path)
            stack.callback(distributed.destroy_process_group)
        yield group


def _connect_children(group: WorkerGroup, store_path: str) -> None:
    try:
        for child in group.children:
            child.receive(Deadline(None))
        for child in group.children:
            child.send("connect", Deadline(None))
        try:
            _rendezvous(group, store_path)
        except OspreyError:
            _forget_groups()
            for child in group.children:
                with contextlib.suppress(Timeout):
                    child.receive(Deadline(0))  # A worker that has died is the real cause.
            raise
    except ProcessDied:
        raise OspreyError("a worker died as it started") from None


def _forget_groups() -> None:
    """Let this process meet other workers after a meeting has failed.

    Torch names a group by a count that a failed one raises too. Only destroying a group resets it,
    so this process first forms a group of its own.
    """
    if not distributed.is_initialized():
        with _gloo_interface(_loopback_interface()), contextlib.suppress(RuntimeError):
            distributed.init_process_group(
                "gloo", store=distributed.HashStore(), rank=0, world_size=1
            )
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _rendezvous(group: WorkerGroup, store_path: str) -> None:
    """Join the process group. Workers find each other by a file, and listen only on loopback.

    Neither Ctrl-C nor a worker's death can interrupt this. All the workers are running by now, so
    it gets a short timeout of its own. Older releases of torch cannot change a Gloo group's
    timeout, so the connected workers then form a second group, with the long one.
    """
    timeout = datetime.timedelta(seconds=_RENDEZVOUS_SECONDS + group.size / 4)
    with _gloo_interface(_loopback_interface()), _explaining_gloo():
        store = distributed.FileStore(store_path, group.size)
        store.set_timeout(timeout)
        distributed.init_process_group(
            "gloo", store=store, rank=group.rank, world_size=group.size, timeout=timeout
        )
        group.process_group = distributed.new_group(timeout=_TIMEOUT)


@contextlib.contextmanager
def _gloo_interface(name: str) -> Iterator[None]:
    before, os.environ[_INTERFACE] = os.environ.get(_INTERFACE), name
    try:
        yield
    finally:
        del os.environ[_INTERFACE]
        if before is not None:
            os.environ[_INTERFACE] = before


def _loopback_interface() -> str:
    """Gloo wants the name that psutil gives. On Windows, `socket` gives another."""
    for name, addresses in psutil.net_if_addrs().items():
        if any(each.address == "127.0.0.1" for each in addresses):
            return name
    raise OspreyError("workers need a network interface with the address 127.0.0.1")


@contextlib.contextmanager
def _explaining_gloo() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        interface = os.environ.get(_INTERFACE, "not set")
        raise OspreyError(
            f"the workers cannot connect; GLOO_SOCKET_IFNAME, which names their network interface, "
            f"is {interface}: {one_line(error)}"
        ) from None


def _follow(
    parent: Parent,
    run_follower: Callable[[WorkerGroup], object],
    group: WorkerGroup,
    store_path: str,
) -> None:
    parent.send("ready")
    parent.receive()
    try:
        _rendezvous(group, store_path)
        run_follower(group)
    except BaseException as error:  # The leader reports the error to the person.
        parent.send(one_line(error, with_type=not isinstance(error, OspreyError)))
