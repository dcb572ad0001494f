"""Pictures of learning curves: those of one run, and those of several methods overlaid."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from agents.training.progress import OPPONENT_LABELS, CheckpointScores
from osprey_env.support.errors import printable
from osprey_env.support.files import read_bytes, replacing
from osprey_env.support.outputs import FileKind, starts_with, writing

_BLUE, _ORANGE, _GREEN, _PURPLE = "#2166ac", "#ca5418", "#1b7f5c", "#7b4fa3"
_COLOURS = (_BLUE, _ORANGE, _GREEN, _PURPLE, "#c28a0e", "#6b7570", "#c2378b", "#17a2b8")
_DASHES = ("-", "--", ":", "-.")
STRATEGY_STYLES = {"favourite": ("favourite move", _BLUE), "mixed": ("mixed strategy", _PURPLE)}
# The keys are the fields of `CheckpointScores` that can stand on the x axis.
_X_LABELS = {"steps": "learner steps", "seconds": "seconds of training"}
_OVERLAY_TITLE = "The mean of each method's seeds, with a band from the lowest to the highest"
_MAX_SVG_BYTES = 100_000_000

Checks = Sequence[CheckpointScores]
Curve = tuple[Sequence[float], Sequence[float]]  # It holds one seed's x values and its y values.


class Panel(NamedTuple):
    """One plot of an overlay."""

    measure: str
    curves: Mapping[str, Sequence[Curve]]  # Each method has a curve for each of its seeds.
    levels: Mapping[str, float]  # A method that has no checkpoints is a level line.
    x_field: str = "steps"
    title: str = ""


def draw_curve(path: Path, checks: Checks, par: float, title: str) -> None:
    """Draw one run's scores, and below them its exploitability if that was computed."""
    exact = [check for check in checks if check.exact]
    figure = _new_figure(7, 6 if exact else 3.8)
    panels = figure.subplots(2 if exact else 1, sharex=True, squeeze=False).ravel()
    _plot_scores(panels[0], checks, par)
    if exact:
        _plot_exploitability(panels[1], exact)
    panels[0].set_title(title.replace("$", r"\$"), wrap=True)  # A title is not mathematics.
    _label_x_axis(panels[-1], "steps")
    _add_legend(figure, [line for axes in panels for line in axes.lines], columns=3)
    with replacing(path) as file:
        _save(figure, file, path.suffix)


def draw_overlay(path: Path, rows: Sequence[Sequence[Panel]]) -> None:
    """Draw panels of several methods' curves, as a PNG and an SVG. A method keeps its colour."""
    panels = [panel for row in rows for panel in row]
    names = dict.fromkeys(name for panel in panels for name in (*panel.curves, *panel.levels))
    styles = dict(zip(names, itertools.cycle(itertools.product(_DASHES, _COLOURS))))
    figure = _new_figure(9, 0.6 + 3.2 * len(rows) + 0.11 * len(names))
    lines: dict[str, Line2D] = {}
    for row, places in zip(
        rows, figure.subplots(len(rows), len(rows[0]), squeeze=False), strict=True
    ):
        for axes in places[len(row) :]:
            axes.remove()
        for panel, axes in zip(row, places, strict=False):
            _plot_panel(axes, panel, styles)
            lines |= {line.get_label(): line for line in axes.lines}
    figure.suptitle(_OVERLAY_TITLE)
    longest = max(map(len, lines))
    _add_legend(figure, [*lines.values()], 3 if longest < 30 else 2 if longest < 50 else 1)
    for target, kind in figure_files(path).items():
        with writing(target, kind) as file:
            _save(figure, file, target.suffix, Description=_OVERLAY_TITLE)


def figure_files(path: Path) -> dict[Path, FileKind]:
    """The files that `draw_overlay` writes for this path, one in each format."""
    tests = {".png": _is_overlay_png, ".svg": _is_overlay_svg}
    stem = path.stem if path.suffix.lower() in tests else path.name
    return {
        path.parent / f"{stem}{suffix}": FileKind("Osprey's curves of a comparison", matches)
        for suffix, matches in tests.items()
    }


def _is_overlay_svg(path: Path) -> bool:
    """Matplotlib puts each text that it draws in a comment."""
    content = read_bytes(path, _MAX_SVG_BYTES)
    return content.startswith(b"<?xml") and f"<!-- {_OVERLAY_TITLE} -->".encode() in content


def _is_overlay_png(path: Path) -> bool:
    """One of release 0.3.0 has no description. It is 990 pixels wide, and has the SVG beside it."""
    if starts_with(b"\x89PNG.*Description\0" + _OVERLAY_TITLE.encode())(path):
        return True
    is_alike = starts_with(rb"\x89PNG.{8}IHDR\0\0\x03\xde.*Matplotlib")(path)
    return is_alike and _is_overlay_svg(path.with_suffix(".svg"))


def _plot_panel(axes: Axes, panel: Panel, styles: Mapping[str, tuple[str, str]]) -> None:
    for name, seeds in panel.curves.items():
        (x, scores), (dashes, colour) = _aligned(seeds), styles[name]
        _plot_line(axes, x, scores.mean(axis=0), _as_label(name), colour, dashes)
        _plot_band(axes, x, scores.min(axis=0), scores.max(axis=0), colour)
    for name, level in panel.levels.items():
        axes.axhline(level, color=styles[name][1], linestyle=":", label=_as_label(name))
    _label_x_axis(axes, panel.x_field)
    if not panel.curves:
        axes.set(xlabel="", xticks=[])
    axes.set(ylabel=_as_label(panel.measure), title=panel.title)
    if "exploitability" in panel.measure:
        axes.set_ylim(0, 1.08 * axes.dataLim.ymax)
    axes.grid(axis="y", color="#e2e7e3")


def _as_label(name: str) -> str:
    return printable(name).replace("$", r"\$")  # Matplotlib reads $ as mathematics.


def _plot_scores(axes: Axes, checks: Checks, par: float) -> None:
    axes.set_ylabel("score, with 95% interval")
    names = dict.fromkeys(name for check in checks for name in check.main_scores)
    for name, colour in zip(names, (_GREEN, _ORANGE, _BLUE, _PURPLE), strict=False):
        own = [check for check in checks if name in check.main_scores]
        steps = [check.steps for check in own]
        scores, lows, highs = zip(*(check.main_scores[name] for check in own), strict=True)
        _plot_line(axes, steps, scores, f"against {OPPONENT_LABELS[name]}", colour)
        _plot_band(axes, steps, lows, highs, colour)
    axes.axhline(par, color="grey", linestyle="--", linewidth=1, label="par")


def _plot_exploitability(axes: Axes, checks: Checks) -> None:
    steps = [check.steps for check in checks]
    for name, (label, colour) in STRATEGY_STYLES.items():
        _plot_line(axes, steps, [check.exact[name] for check in checks], label, colour)
    axes.set(ylabel="exact exploitability", ylim=(0, None))


def _aligned(seeds: Sequence[Curve]) -> tuple[np.ndarray, np.ndarray]:
    """The x values that the seeds share, and a row of scores at those values for each seed.

    Seeds are checked at different moments, so all are interpolated at those of the first.
    """
    start, end = sorted([max(x[0] for x, _ in seeds), min(x[-1] for x, _ in seeds)])
    shared = np.unique(np.clip(seeds[0][0], start, end))
    return shared, np.array([np.interp(shared, x, y) for x, y in seeds])


def _new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def _plot_line(
    axes: Axes, x: ArrayLike, y: ArrayLike, label: str, colour: str, dashes: str = "-"
) -> None:
    axes.plot(x, y, marker="o", markersize=3, color=colour, linestyle=dashes, label=label)


def _plot_band(axes: Axes, x: ArrayLike, lows: ArrayLike, highs: ArrayLike, colour: str) -> None:
    edge = 0 if np.size(x) > 1 else 4  # A band at one point has no width, so its edge must show it.
    axes.fill_between(x, lows, highs, color=colour, alpha=0.15, linewidth=edge)


def _label_x_axis(axes: Axes, x_field: str) -> None:
    axes.set(xlabel=_X_LABELS[x_field], xlim=(0, None))
    if x_field == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _add_legend(figure: Figure, lines: Sequence[Line2D], columns: int) -> None:
    labels = [str(line.get_label()) for line in lines]
    figure.legend(lines, labels, loc="outside lower center", ncols=columns, frameon=False)


def _save(figure: Figure, file: BinaryIO, suffix: str, **metadata: str) -> None:
    """Save in the format that the suffix names, with no date or random id, so files repeat."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.hashsalt": "osprey"}):
        figure.savefig(file, format=suffix[1:], metadata={"Date": None, **metadata})
