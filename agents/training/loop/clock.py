"""The time that a run has trained for."""

import contextlib
import time
from collections.abc import Iterator

from numba.core import event


class TrainingClock(event.Listener):
    """A stopwatch that stands still while Numba is compiling or it is paused."""

    def __init__(self) -> None:
        self._seconds, self._since, self._depth = 0.0, time.monotonic(), 0

    def lap(self) -> float:
        """Return the seconds counted since the last call."""
        self._count()
        seconds, self._seconds = self._seconds, 0.0
        return seconds

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.on_start(None)
        yield
        self.on_end(None)

    def on_start(self, _: event.Event | None) -> None:
        self._count()
        self._depth += 1

    def on_end(self, _: event.Event | None) -> None:
        self._count()
        self._depth -= 1

    def _count(self) -> None:
        before, self._since = self._since, time.monotonic()
        self._seconds += 0 if self._depth else self._since - before
