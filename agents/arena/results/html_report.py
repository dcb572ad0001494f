"""A tournament as one HTML file that needs no network and runs no script."""

import io
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from agents.arena.results.export import command_for
from agents.arena.results.summary import Results
from agents.players.loading import split_code
from osprey_env.core.explanation import label_of
from osprey_env.core.notation import NAMES, face_of
from osprey_env.support.checks import checked_path
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.files import write_bytes


class Scale:
    """Round ticks that span some values, and where a value lies between them, from 0 to 1."""

    def __init__(self, values: Iterable[float]) -> None:
        values = list(values)
        self.ticks = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(min(values), max(values)))

    def __call__(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def write_report(results: Results, path: str | os.PathLike[str]) -> None:
    if not isinstance(results, Results):
        raise OspreyError(f"a report is made of a tournament's Results, not {brief(results)}")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("agents.arena.results", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    order = results.ranking
    places = ["1 (leads)", *range(2, results.rules.sides), f"{results.rules.sides} (deals)"]
    score_ends = [end for row in results.standings for end in (row.score_low, row.score_high)]
    page = templates.get_template("report.html").render(
        results=results,
        command=command_for(results.plan),
        score_scale=Scale([results.par, *score_ends]),
        seat_scale=Scale([results.par, *(end for score in results.seat_scores for end in score)]),
        seats=zip(places, results.seat_scores, strict=True),
        gauntlet_scale=Scale(
            [results.par, *(end for score in results.gauntlet.values() for end in score)]
        ),
        matrix=[[_cell(results.head_to_head[row, column]) for column in order] for row in order],
        most_points=max(sum(filter(None, row.values())) for row in results.point_sources.values())
        or 1,
        items=[_label(*item) for item in results.rules.items.values()],
        charts=_charts(results),
    )
    write_bytes(checked_path("the report's file", path), page.encode(errors="backslashreplace"))


def _label(name: str, item: Any) -> str:
    return "".join(face_of(NAMES.index(name))) if name in NAMES else label_of(name, item)


def _cell(share: float) -> dict[str, str]:
    if math.isnan(share):
        return {"text": "", "colour": "transparent"}
    hue = "33 102 172" if share > 0.5 else "202 84 24"
    strength = min(abs(share - 0.5) * 2.4, 0.6)
    return {"text": f"{share:.3f}", "colour": f"rgb({hue} / {strength:.2f})"}


def _charts(results: Results) -> dict[Path, str]:
    """The ratings along each run that entered several checkpoints, as SVG."""
    by_run: dict[Path, list[tuple[float, ...]]] = {}
    for entrant in results.plan.entrants:
        if entrant.steps is not None and entrant.source:
            row, run = results[entrant.name], Path(split_code(entrant.source)[0]).parent.parent
            point = entrant.steps, row.rating, row.rating_high - row.rating
            by_run.setdefault(run, []).append(point)
    return {run: _chart(sorted(points)) for run, points in by_run.items() if len(points) > 1}


def _chart(points: list[tuple[float, ...]]) -> str:
    figure, picture = Figure(figsize=(7.6, 2.8), layout="constrained"), io.StringIO()
    axes = figure.add_subplot()
    steps, ratings, reaches = zip(*points, strict=True)
    axes.errorbar(steps, ratings, reaches, fmt="o-", color="#1b7f5c", markersize=4)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", color="#e2e7e3")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.hashsalt": "osprey"}):  # The same results give the same file.
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()[picture.getvalue().index("<svg") :]
