"""What the commands share in writing to standard output."""

import atexit
import contextlib
import functools
import math
import os
import sys
from collections.abc import Iterator

from agents.display.summaries import Table, console
from agents.interactive.advice import Advice


@functools.cache
def has_colour() -> bool:
    return console().is_terminal and not console().no_color


def print_advice(advice: Advice, most: int | None = None) -> None:
    shares, rows = advice.probabilities, []
    for move, value in advice.ranking[:most]:
        rows.append([str(move), "not searched" if math.isnan(value) else f"{value:.3f}"])
        rows[-1] += [f"{shares[move]:.3f}"] if shares else []
    heading = advice.unit + " (exact)" * advice.is_exact
    Table(["move", heading, *["probability"] * bool(shares)], rows).print()


@contextlib.contextmanager
def results_only() -> Iterator[None]:
    """Send standard output to standard error, even from native code, while agents run.

    Standard output then holds only the command's results, whatever the agents print.
    """
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
        # Exit handlers run in reverse order, so this runs before any that an agent registered.
        atexit.register(_redirect_stdout_at_exit)


def _redirect_stdout_at_exit() -> None:
    """Keep what exit handlers and C libraries write at exit from following the results."""
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        os.dup2(2, 1)
