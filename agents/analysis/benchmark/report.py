"""A benchmark's results beside the references, as tables and as curves."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from agents.analysis.benchmark.measures import heading_of
from agents.analysis.benchmark.results import MethodResult, TaskResult, references
from agents.analysis.benchmark.tasks import BENCHMARK_VERSION, task
from agents.arena.statistics import Estimate
from agents.display.summaries import HasSummary, Summary, Table, span
from agents.training.curves import Curve, Panel, draw_overlay

_STANDINGS = {
    "checked": "Training limits checked",
    "declared": "Training limits only declared",
    "unknown": "Training limits not known",
    "broken": "Training limits broken",
}
_LEVELS_DRAWN = ("expert", "ppo", "nash")  # The weaker ones would flatten the curves.
_PANELS_ACROSS = 2


@dataclasses.dataclass(frozen=True, repr=False)
class Benchmark(HasSummary, MethodResult):
    """What `benchmark` returns. `docs/benchmark.md` has the fields of its `tasks`."""

    @property
    def aggregate(self) -> Estimate:
        """The interquartile mean of the normalised scores, with its interval."""
        return self.aggregate_over([*self.tasks])

    def summary(self) -> Summary:
        rows = []
        for name, own in self.tasks.items():
            scores = _shown(name, own.score), _interval(name, own)
            steps = max((seed.steps or 0) for seed in own.seeds)
            counts = str(len(own.seeds)), f"{steps:,}" if steps else ""
            rows.append([name, *counts, *scores, f"{task(name).normalised(own.score):z.2f}"])
        value, low, high = self.aggregate
        return Summary(
            [
                f"{self.name} on version {BENCHMARK_VERSION} of the benchmark",
                Table(["task", "seeds", "steps", "score", "95% interval", "normalised"], rows),
                [
                    "Normalised scores are 0 for random and 1 for expert.",
                    f"Their aggregate is {value:z.2f} ({span(low, high, 2)}).",
                ],
                [*self._notes()],
                table_of([self, *references()], [*self.tasks]),
            ]
        )

    def _notes(self) -> Iterator[str]:
        for name, own in self.tasks.items():
            parts = ", ".join(f"{part} {value:.3f}" for part, value in own.parts.items())
            sentences = [f"The {heading_of(task(name))}{f'; {parts}' * bool(parts)}."]
            for standing, words in _STANDINGS.items():
                if limits := [limit for limit, each in own.limits.items() if each == standing]:
                    sentences.append(f"{words}: {', '.join(limits)}.")
            if own.limits.get("steps") == "broken":
                sentences.append(f"The budget is {task(name).budget:,} steps.")
            yield f"{name}: {' '.join(sentences)}"
        for name, reason in self.skipped.items():
            yield f"{name}: Not scored, because {reason}."
        if any(len(own.seeds) == 1 for own in self.tasks.values()):
            yield "With one seed, an interval covers only the luck of the decks."


def table_of(results: Sequence[MethodResult], names: Sequence[str]) -> Table:
    """Each method's scores in these tasks. One that has them all also gets their aggregate."""
    rows = []
    for result in (each for each in results if each.tasks.keys() & names):
        own = result.tasks
        scores = [_shown(name, own[name].score) if name in own else "" for name in names]
        has_all = own.keys() >= {*names}
        rows.append(
            [result.name, *scores, f"{result.aggregate_over(names).value:z.2f}" if has_all else ""]
        )
    return Table(["method", *names, "aggregate"], rows)


def draw(path: Path, own: Sequence[MethodResult], names: Sequence[str]) -> None:
    """Draw a panel for each of these tasks, with some methods' results and the references."""
    taken = {result.name for result in own}
    panels = []
    for name in names:
        curves, levels = {}, {}
        for result in (*own, *references()):
            is_own, found = any(result is each for each in own), result.tasks.get(name)
            label = result.name + " (reference)" * (not is_own and result.name in taken)
            if found and all(seed.curve for seed in found.seeds):
                curves[label] = [_columns(seed.curve) for seed in found.seeds]
            elif found and (is_own or (result.name in _LEVELS_DRAWN and result.name not in taken)):
                levels[label] = found.score
        panels.append(Panel(heading_of(task(name)), curves, levels, title=name))
    starts = range(0, len(panels), _PANELS_ACROSS)
    draw_overlay(path, [panels[start : start + _PANELS_ACROSS] for start in starts])


def _columns(points: list[tuple[int, float]]) -> Curve:
    return [steps for steps, _ in points], [score for _, score in points]


def _places(name: str) -> int:
    return 4 if name == "equilibrium" else 3


def _shown(name: str, score: float) -> str:
    return f"{score:.{_places(name)}f}"


def _interval(name: str, own: TaskResult) -> str:
    is_exact = own.score_low == own.score_high
    return "exact" if is_exact else span(own.score_low, own.score_high, _places(name))
