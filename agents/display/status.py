"""Progress bars for long work."""

import contextlib
import html
import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import numpy as np
import rich.progress
from rich.console import Console

from osprey_env.jit import building
from osprey_env.support.errors import OspreyError, brief

QUIET_SECONDS = 4
_REDRAW_SECONDS = 1 / 3


class _NotebookOutput:
    """One output of the running cell, which is replaced each time. It needs no widgets."""

    def __init__(self) -> None:
        display = importlib.import_module("IPython.display").display
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, percentage: float, line: str) -> None:
        bar = f'<progress max="100" value="{percentage:.1f}"></progress> {html.escape(line)}'
        self._handle.update({"text/plain": line, "text/html": bar}, raw=True)


class Status:
    """A progress display on standard error, for long work and for compiling.

    A terminal and a notebook show a progress bar. Anything else gets a line every few seconds.
    """

    def __init__(self, note: str | None = "loading") -> None:
        self._bar = rich.progress.Progress(
            rich.progress.SpinnerColumn("line"),
            rich.progress.BarColumn(20),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True, quiet=not sys.stderr.isatty(), force_jupyter=False),
            auto_refresh=False,
            transient=note is None,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
        self._output = _NotebookOutput() if Console().is_jupyter else None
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

    def __exit__(self, failure: object, *_: object) -> None:
        self._is_done.set()
        self._ticker.join()
        if failure is None:  # Work may end early, as when a sequential test has its verdict.
            self._bar.update(self._work, completed=1, total=1)
        self._bar.update(self._compiling, visible=False)
        self._bar.stop()
        if self._output:
            self.log()

    def update(self, share_done: float, note: str) -> None:
        self._bar.update(self._work, completed=share_done, total=1, description=note)

    def say(self, line: str) -> None:
        """Print a line that stays, above any bar."""
        if self._bar.disable:
            print(line, file=sys.stderr)
        else:
            self._bar.console.print(line, markup=False, highlight=False, emoji=False)

    def log(self) -> None:
        """Print the progress as a line, unless a terminal is showing it as a bar."""
        self._update_compiling()
        shown = [task for task in self._bar.tasks if task.visible]
        if self._bar.disable and shown:
            task = shown[-1]
            line = f"{task.elapsed:4.0f} s {task.percentage:3.0f}% {task.description}"
            if self._output:
                self._output.show(task.percentage, line)
            else:
                print(line, file=sys.stderr)

    def _update_compiling(self) -> None:
        done, total = compiled = building.progress() or (0, 0)
        note = "compiling, which happens only once: {} of {} kernels".format(*compiled)
        self._bar.update(
            self._compiling, completed=done, total=total, description=note, visible=total > 0
        )

    def _tick(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            is_redrawn = self._output or not self._bar.disable
            while not self._is_done.wait(_REDRAW_SECONDS if is_redrawn else QUIET_SECONDS):
                self.log()
                self._bar.refresh()


@contextlib.contextmanager
def progress_bar(note: str) -> Iterator[Callable[..., None]]:
    """Show a `Status`, and give a callback that updates it. The work done fills any `{}`."""
    with Status() as status:
        yield lambda done, total, note=note: status.update(done / max(total, 1), note.format(done))


def reporting(progress: object, note: str) -> AbstractContextManager[Callable[[int, int], None]]:
    """Obey the argument `progress`: a person's own callback, True for a bar, or nothing."""
    if callable(progress):
        return contextlib.nullcontext(progress)
    if not isinstance(progress, bool | np.bool_ | None):
        raise OspreyError(f"progress must be True, False or a function, not {brief(progress)}")
    return progress_bar(note) if progress else contextlib.nullcontext(lambda *_: None)
