"""The clock by which every wait for a child is timed."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from osprey_env.core.players.answers import Failure

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0
_STALL = 0.05  # A pause that lasts this many seconds too long shows that the machine has stalled.
_MOST_EXCUSED = 600

# This thread or greenlet has waited so many seconds for children to start or to compile.
seconds_loading = ContextVar("seconds_loading", default=0.0)


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Add the block's whole time to `seconds_loading`."""
    before, start = seconds_loading.get(), time.monotonic()
    try:
        yield
    finally:
        seconds_loading.set(before + time.monotonic() - start)


class Timeout(Failure):
    """The fault of a child that has not answered by its deadline."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"no answer within {seconds:g} s", "timeout")


class Deadline:
    """A time limit that starts now. With None for `seconds`, it never ends.

    Time in which the whole machine stalls does not count. Nor does the growth of `excused`, which
    returns a running total of seconds.
    """

    def __init__(self, seconds: float | None, excused: Callable[[], float] = float) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self._start, self._excused, self._excused_before = time.monotonic(), excused, excused()

    def wait(self, poll: Callable[[float], bool]) -> bool:
        """Call `poll` until it returns True, and return whether it did so in time.

        It is told how many seconds it may block. It always gets a last call when the time is up.
        """
        while True:
            now = time.monotonic()
            spent = now - self._start - min(self._excused() - self._excused_before, _MOST_EXCUSED)
            if spent >= self.seconds:
                return poll(0)
            pause = min(self.seconds - spent, _SHORTEST_PAUSE + spent / 4, _LONGEST_PAUSE)
            if poll(pause):
                return True
            if (overshoot := time.monotonic() - now - pause) > _STALL:
                self._start += overshoot
