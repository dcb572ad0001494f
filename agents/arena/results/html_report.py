"""A tournament as one HTML file that needs no network and runs no script."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.ticker import EngFormatter, MaxNLocator

from agents.arena.results.export import command_for
from agents.arena.results.summary import Results
from osprey_env.support.files import write_bytes


class Scale:
    """Round ticks that span some values, and where a value lies between them, from 0 to 1."""

    def __init__(self, values: Iterable[float]) -> None:
        values = list(values)
        self.ticks = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(min(values), max(values)))

    def __call__(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def write_report(results: Results, path: str | os.PathLike[str]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("agents.arena.results", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["steps"] = EngFormatter(sep="")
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
        most_points=max(sum(points.values()) for points in results.point_sources.values()) or 1,
        runs=_runs(results),
    )
    write_bytes(Path(path), page.encode(errors="backslashreplace"))


def _cell(share: float) -> dict[str, str]:
    if math.isnan(share):
        return {"text": "", "colour": "transparent"}
    hue = "33 102 172" if share > 0.5 else "202 84 24"
    return {
        "text": f"{share:.3f}",
        "colour": f"rgb({hue} / {min(abs(share - 0.5) * 2.4, 0.6):.2f})",
    }


def _runs(results: Results) -> list[dict[str, Any]]:
    """The ratings of each run that entered several checkpoints, in order of training."""
    by_run: dict[Path, list[Any]] = {}
    for entrant in results.plan.entrants:
        if entrant.steps is not None and entrant.source:
            run = Path(entrant.source).parent.parent
            by_run.setdefault(run, []).append((entrant.steps, results[entrant.name]))
    return [
        {
            "name": str(run),
            "points": sorted(points, key=lambda point: point[0]),
            "across": Scale([0, *(steps for steps, _ in points)]),
            "up": Scale(end for _, row in points for end in (row.rating_low, row.rating_high)),
        }
        for run, points in by_run.items()
        if len(points) > 1
    ]
