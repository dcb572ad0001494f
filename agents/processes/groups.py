"""Process groups that end with all that they have started, even if Osprey is ended by kill -9."""

import collections
import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from subprocess import DEVNULL, PIPE
from typing import TypeAlias

import psutil

from agents.processes import reaper

Leader: TypeAlias = subprocess.Popen[bytes]

_lock = threading.RLock()
_leaders: set[Leader] = set()
_reaper: Leader | None = None  # It runs `reaper.py`, but only while there are groups to watch.


def start(
    words: Sequence[str], stderr: int | None, environment: Mapping[str, str] | None
) -> Leader:
    """Start a process in a group of its own, which Ctrl-C at the terminal does not reach."""
    global _reaper
    with _lock:
        if _reaper is None:
            _reaper = _popen([sys.executable, "-I", "-S", reaper.__file__], DEVNULL, DEVNULL, None)
        try:
            _leaders.add(leader := _popen(words, PIPE, stderr, environment))
            _tell_reaper(leader)
        finally:
            _end_idle_reaper()
    return leader


def kill(leaders: Iterable[Leader]) -> None:
    """Kill their groups, and any descendants that have left those. A second call does nothing."""
    with _lock:
        ours = _leaders.intersection(leaders)
        running = [each.pid for each in ours if each.poll() is None]
        for pid in running:  # Otherwise it could start a process after its descendants are listed.
            with contextlib.suppress(psutil.Error):
                psutil.Process(pid).suspend()
        kill_each(descendants_of(running))
        for leader in ours:
            reaper.kill_group(leader.pid)
            _leaders.remove(leader)
            _tell_reaper(leader)
        for leader in ours:
            leader.wait()
        _end_idle_reaper()


def descendants_of(pids: list[int]) -> list[psutil.Process]:
    """All processes are listed once, where `psutil.Process.children` would do so for each."""
    children = collections.defaultdict(list)
    for pid in psutil.pids() if pids else ():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            children[process.ppid()].append(process)
    found = [child for pid in pids for child in children.pop(pid, ())]
    for process in found:
        found += children.pop(process.pid, ())
    return found


def kill_each(processes: Iterable[psutil.Process]) -> None:
    """Kill each, and any group that it leads. One whose number has been reused is left alone."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
            reaper.kill_group(process.pid)


def is_watched(leader: Leader) -> bool:
    """Whether this process has started that group, and has not killed it."""
    return leader in _leaders


def _popen(
    words: Sequence[str], stdout: int, stderr: int | None, environment: Mapping[str, str] | None
) -> Leader:
    return subprocess.Popen(
        words,
        bufsize=0,
        stdin=PIPE,
        stdout=stdout,
        stderr=stderr,
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _tell_reaper(leader: Leader) -> None:
    if _reaper and _reaper.stdin:
        with contextlib.suppress(OSError):
            _reaper.stdin.write(b"%d\n" % leader.pid)


def _end_idle_reaper() -> None:
    global _reaper
    if _reaper and not _leaders:
        with _reaper as process:
            _reaper = None
            process.kill()


def _leave_parents_groups() -> None:
    """A fork's copy of the reaper's pipe would hide the parent's death, so it is closed."""
    global _lock, _reaper
    if _reaper and _reaper.stdin:
        _reaper.stdin.close()
    _lock, _reaper = threading.RLock(), None
    _leaders.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_parents_groups)
