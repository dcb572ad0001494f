"""Tables and progress bars. Names are printed as text, never as markup."""

import atexit
import contextlib
import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from agents.arena.statistics import Estimate
from agents.interactive.advice import Advice
from osprey_env.jit import building
from osprey_env.support.errors import printable

QUIET_SECONDS = 4
_REDRAW_SECONDS = 1 / 3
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


class Status:
    """What a long command is doing, on standard error. It also shows the progress of compiling.

    A terminal shows a progress bar. Anything else gets a line every few seconds.
    """

    def __init__(self, note: str | None = "loading") -> None:
        self._bar = progress.Progress(
            progress.SpinnerColumn("line"),
            progress.BarColumn(20),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True, quiet=not sys.stderr.isatty()),
            auto_refresh=False,
            transient=note is None,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
        self._work = self._bar.add_task(note or "", total=None, visible=note is not None)
        self._compiling = self._bar.add_task("", visible=False)
        self._is_done, self._ticker = threading.Event(), threading.Thread(target=self._tick)

    @classmethod
    def of_compiling(cls) -> "Status":
        """A status that shows only while kernels are compiling, and leaves no bar behind."""
        return cls(None)

    def __enter__(self) -> "Status":
        self._bar.start()
        self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_done.set()
        self._ticker.join()
        self._bar.update(self._compiling, visible=False)
        self._bar.stop()

    def update(self, share_done: float, note: str) -> None:
        self._bar.update(self._work, completed=share_done, total=1, description=note)

    def log(self) -> None:
        """Print the progress as a line, unless a terminal is showing it as a bar."""
        self._update_compiling()
        shown = [task for task in self._bar.tasks if task.visible]
        if self._bar.disable and shown:
            task = shown[-1]
            line = f"{task.elapsed:4.0f} s {task.percentage:3.0f}% {task.description}"
            print(line, file=sys.stderr)

    def _update_compiling(self) -> None:
        done, total = compiled = building.progress() or (0, 0)
        note = "compiling, which happens only once: {} of {} kernels".format(*compiled)
        self._bar.update(
            self._compiling, completed=done, total=total, description=note, visible=total > 0
        )

    def _tick(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            while not self._is_done.wait(QUIET_SECONDS if self._bar.disable else _REDRAW_SECONDS):
                self.log()
                self._bar.refresh()


@contextlib.contextmanager
def counting(things: str) -> Iterator[Callable[..., None]]:
    """Show a `Status`, and give a function `tell(done, total)` that updates it."""
    with Status() as status:

        def tell(done: int, total: int, things: str = things) -> None:
            status.update(done / max(total, 1), f"{done:,} {things}")

        yield tell


@contextlib.contextmanager
def working(note: str) -> Iterator[Callable[[int, int], None]]:
    """Like `counting`, for work whose units mean nothing to a person."""
    with Status() as status:
        yield lambda done, total: status.update(done / max(total, 1), note)
