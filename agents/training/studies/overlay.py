"""The picture of several methods' learning curves."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from agents.training.progress import Check, read_progress
from agents.training.studies.groups import Group
from osprey_env.support.errors import printable
from osprey_env.support.files import replacing

FORMATS = ("png", "svg")
_COLOURS = ("#2166ac", "#ca5418", "#1b7f5c", "#7b4fa3", "#c28a0e", "#6b7570", "#c2378b", "#17a2b8")
_AXES = {"steps": "learner steps", "seconds": "seconds of training"}


def figure_paths(path: Path) -> list[Path]:
    stem = path.stem if path.suffix.lower()[1:] in FORMATS else path.name
    return [path.parent / f"{stem}.{kind}" for kind in FORMATS]


def draw_overlay(path: Path, groups: Sequence[Group], yardstick: str) -> None:
    """From each run's own checks, against one of the yardsticks that those have."""
    height = 3.8 + 0.11 * len(groups)
    figure = Figure(figsize=(9, height), dpi=110, layout="constrained")
    panels = dict(zip(_AXES, figure.subplots(1, len(_AXES), sharey=True), strict=True))
    styles = itertools.cycle(itertools.product(("-", "--", ":", "-."), _COLOURS))
    for group, style in zip(groups, styles, strict=False):
        runs = [read_progress(run).checks for run in group.runs]
        for measure, axes in panels.items():
            _draw_group(axes, runs, measure, yardstick, *style)
    for measure, axes in panels.items():
        axes.set(xlabel=_AXES[measure], xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#e2e7e3")
    panels["steps"].xaxis.set_major_formatter(EngFormatter(sep=""))
    panels["steps"].set_ylabel(f"validation score against {yardstick}")
    figure.suptitle("The mean of each method's seeds, with a band from the lowest to the highest")
    names = [printable(group.name).replace("$", r"\$") for group in groups]
    columns = 3 if max(map(len, names)) < 30 else 2 if max(map(len, names)) < 50 else 1
    figure.legend(
        panels["steps"].lines, names, loc="outside lower center", ncols=columns, frameon=False
    )
    for kind, target in zip(FORMATS, figure_paths(path), strict=True):
        with replacing(target) as file, matplotlib.rc_context({"svg.hashsalt": "osprey"}):
            figure.savefig(file, format=kind, metadata={"Date": None})


def _draw_group(
    axes: Any, runs: list[list[Check]], measure: str, yardstick: str, dashes: str, colour: str
) -> None:
    """Seeds are checked at different moments, so each is read off at the first one's."""
    moments = [[getattr(check, measure) for check in checks] for checks in runs]
    scores = [[getattr(check, yardstick).value for check in checks] for checks in runs]
    start, end = sorted([max(own[0] for own in moments), min(own[-1] for own in moments)])
    grid = np.unique(np.clip(moments[0], start, end))
    curves = np.array([np.interp(grid, *own) for own in zip(moments, scores, strict=True)])
    axes.plot(grid, curves.mean(axis=0), marker="o", markersize=3, color=colour, linestyle=dashes)
    edge = 0 if len(grid) > 1 else 4  # A band of no width shows as its edge.
    axes.fill_between(
        grid, *np.sort(curves, axis=0)[[0, -1]], color=colour, alpha=0.18, linewidth=edge
    )
