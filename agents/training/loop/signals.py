"""Stopping a run between updates."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

STOP_SIGNALS: dict[int, Callable[[int, FrameType | None], object] | signal.Handlers] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Add the first Ctrl-C or SIGTERM to the yielded list, so that no update is left half made.

    A second signal of the same kind has its usual effect.
    """
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    usual = {
        each: STOP_SIGNALS[each]
        for each in STOP_SIGNALS
        if is_main and signal.getsignal(each) == STOP_SIGNALS[each]
    }

    def defer(number: int, _: FrameType | None) -> None:
        received.append(number)
        signal.signal(number, usual[number])

    for number in usual:
        signal.signal(number, defer)
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
