"""Processes that end with all that they have started, even if Osprey is ended by kill -9."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from subprocess import DEVNULL, PIPE

import psutil

from agents.players.programs import reaper


def start_process(
    words: Sequence[str],
    *,
    stdout: int = PIPE,
    stderr: int | None = None,
    environment: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Start a process in a group of its own, which Ctrl-C at the terminal does not reach."""
    return subprocess.Popen(
        words,
        stdin=PIPE,
        stdout=stdout,
        stderr=stderr,
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


class ProcessGroup:
    """The group that a child process leads. Any thread may kill it, any number of times."""

    def __init__(self, leader: int) -> None:
        self._leader, self._reaper = psutil.Process(leader), _reaper
        self._reaper.watch(leader)

    def kill(self) -> None:
        with self._reaper.lock:
            if self._reaper is not _reaper or self._leader.pid not in _reaper.leaders:
                return
            descendants = []  # Some may have left the group.
            with contextlib.suppress(psutil.Error):
                descendants = self._leader.children(recursive=True)
            reaper.kill_group(self._leader.pid)
            for process in (self._leader, *descendants):
                with contextlib.suppress(psutil.Error):
                    process.kill()
            self._reaper.forget(self._leader.pid)


class _Reaper:
    """The process of `reaper.py`. It runs only while there are groups to watch."""

    def __init__(self) -> None:
        self.lock, self.leaders = threading.RLock(), set[int]()
        self._process: subprocess.Popen[bytes] | None = None

    def watch(self, leader: int) -> None:
        with self.lock:
            if self._process is None:
                words = [sys.executable, "-I", "-S", reaper.__file__]
                self._process = start_process(words, stdout=DEVNULL, stderr=DEVNULL)
            self.leaders.add(leader)
            self._tell(leader)

    def forget(self, leader: int) -> None:
        self.leaders.remove(leader)
        self._tell(leader)
        if not self.leaders and (process := self._process):
            self._process = None
            with process:
                process.kill()

    def let_go(self) -> None:
        """Close a fork's copy of the pipe, which would hide the parent's death from the reaper."""
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def _tell(self, leader: int) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(OSError):
                os.write(self._process.stdin.fileno(), b"%d\n" % leader)


def _start_afresh() -> None:
    """A fork must leave its parent's groups alone."""
    global _reaper
    _reaper.let_go()
    _reaper.lock, _reaper = threading.RLock(), _Reaper()


_reaper = _Reaper()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_start_afresh)
