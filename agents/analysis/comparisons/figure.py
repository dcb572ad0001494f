"""The learning curves of a comparison."""

import operator
from collections.abc import Callable, Sequence
from pathlib import Path

from agents.analysis.comparisons.measures import Score, measured
from agents.analysis.comparisons.methods import Method, Seed
from agents.analysis.comparisons.rows import GroupResult
from agents.arena.running.executors import Pool
from agents.training.curves import STRATEGY_STYLES, Curve, Panel, draw_overlay
from agents.training.progress import CheckpointScores
from osprey_env.core.ruleset.rules import Rules


def draw_curves(
    path: Path,
    methods: Sequence[Method],
    groups: Sequence[GroupResult],
    validation: Score,
    strategy: str,
    pool: Pool,
) -> None:
    """Draw each method's validation scores, and below them the exploitability of this strategy.

    A run has stored its scores. The checkpoints of any other seed play the `validation` match.
    """
    yardstick, seeds = str(validation.against), [s for method in methods for s in method.seeds]
    drawn = [method for method in methods if all(s.checks or s.checkpoints for s in method.seeds)]
    levels = {
        group.name: group.yardsticks[yardstick].mean.value
        for method, group in zip(methods, groups, strict=True)
        if method not in drawn
    }
    has_seconds = all(seed.run for method in drawn for seed in method.seeds)

    def row(measure: str, value: Callable[[CheckpointScores], float]) -> list[Panel]:
        def curve(seed: Seed, x_field: str) -> Curve:
            if not seed.run:
                return _played(seed, validation, pool)
            return [getattr(check, x_field) for check in seed.checks], [*map(value, seed.checks)]

        return [
            Panel(measure, {m.name: [curve(s, x) for s in m.seeds] for m in drawn}, levels, x)
            for x in ("steps", "seconds")[: 1 + has_seconds]
        ]

    rows = [row(f"validation score against {yardstick}", operator.attrgetter(f"{yardstick}.value"))]
    if all(_has_exact_curve(seed, validation.rules) for seed in seeds):
        label = f"exploitability of the {STRATEGY_STYLES[strategy][0]}"
        rows.append(row(label, lambda check: check.exact[strategy]))
    draw_overlay(path, rows)


def _played(seed: Seed, validation: Score, pool: Pool) -> Curve:
    steps = sorted(seed.checkpoints)
    samples = measured(pool, [(validation, seed.checkpoints[each]) for each in steps])
    return steps, [each.mean() for each in samples]


def _has_exact_curve(seed: Seed, rules: Rules) -> bool:
    """Under other rules than a run's own, its curve of exploitability would belie the table."""
    return bool(seed.run) and seed.trained_on[0] == rules and all(c.exact for c in seed.checks)
