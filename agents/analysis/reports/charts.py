"""Where things stand in the report's charts, as shares of their width and height."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from matplotlib.ticker import EngFormatter, MaxNLocator

from agents.arena.results.standing import Standing
from agents.arena.results.summary import Results
from agents.arena.statistics import Estimate
from agents.players.loading import split_code

_LABEL_HEIGHT = 0.05


class Scale:
    """An axis with round ticks that span some values. Calling it maps a value into 0 to 1."""

    def __init__(self, values: Iterable[float], most_gaps: int = 4) -> None:
        values, locator = list(values), MaxNLocator(most_gaps, steps=[1, 2, 5, 10])
        self.ticks = list(locator.tick_values(min(values), max(values)))

    def __call__(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def scale_for(par: float, estimates: Iterable[Estimate]) -> Scale:
    return Scale([par, *(end for estimate in estimates for end in estimate)])


class Baseline(NamedTuple):
    """An entrant that the chart of ratings draws as a level line."""

    row: Standing
    label_height: float | None  # It is None if the label does not fit in the chart.


class RatingsChart:
    """A chart of rating against steps of training.

    Each run that entered several checkpoints is a curve. Every other entrant is a level line.
    """

    def __init__(self, results: Results) -> None:
        by_run: dict[Path, list[tuple[int, Standing]]] = {}
        for entrant in results.plan.entrants:
            if entrant.steps is not None and entrant.source:
                run = Path(split_code(entrant.source)[0]).parent.parent
                by_run.setdefault(run, []).append((entrant.steps, results[entrant.name]))
        self.runs = {
            str(run): sorted(points, key=lambda point: point[0])
            for run, points in by_run.items()
            if len(points) > 1
        }
        points = [point for run in self.runs.values() for point in run]
        self.steps = Scale([0, 1, *(steps for steps, _ in points)])
        self.steps_text = EngFormatter(sep="")
        ends = (end for row in results.standings for end in (row.rating_low, row.rating_high))
        self.ratings = Scale(ends, most_gaps=7)
        drawn = {row.name for _, row in points}
        self.baselines = self._labelled([row for row in results.standings if row.name not in drawn])

    def _labelled(self, rows: list[Standing]) -> list[Baseline]:
        """Place the labels from the top down, each by its line or else just below the last one."""
        baselines, ceiling = [], 1.0
        for row in sorted(rows, key=lambda row: -row.rating):
            height = min(self.ratings(row.rating), ceiling)
            baselines.append(Baseline(row, height if height >= 0 else None))
            ceiling = height - _LABEL_HEIGHT
        return baselines
