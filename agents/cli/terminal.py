"""Tables on standard output. Names are printed as text, never as markup."""

import atexit
import contextlib
import functools
import math
import os
import sys
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from agents.arena.statistics import Estimate
from agents.interactive.advice import Advice
from osprey_env.support.errors import printable

_UNLIMITED_WIDTH = 10_000


def console() -> Console:
    width = None if sys.stdout.isatty() else _UNLIMITED_WIDTH
    return Console(width=width, markup=False, highlight=False, emoji=False)


@functools.cache
def has_colour() -> bool:
    return console().is_terminal and not console().no_color


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table whose first column holds names, and whose other columns hold numbers."""
    names, *numbers = (Text(printable(heading)) for heading in headings)
    columns = [Column(each, justify="right", no_wrap=True) for each in numbers]
    columns.insert(0, Column(names, overflow="fold"))
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console().print(table)


def print_scores(heading: str, scores: Iterable[tuple[str, Estimate]]) -> None:
    rows = [(name, f"{score.value:.3f}", span(score.low, score.high)) for name, score in scores]
    print_table([heading, "score", "95% interval"], rows)


def print_advice(advice: Advice, most: int | None = None) -> None:
    shares, rows = advice.probabilities, []
    for move, figure in advice.ranking[:most]:
        rows.append([str(move), "not searched" if math.isnan(figure) else f"{figure:.3f}"])
        rows[-1] += [f"{shares[move]:.3f}"] if shares else []
    print_table(["move", advice.unit, *["probability"] * bool(shares)], rows)


def span(low: float, high: float, places: int = 3) -> str:
    return f"{low:.{places}f} to {high:.{places}f}"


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
