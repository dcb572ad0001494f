"""What is known about whether a seed kept to a task's limits."""

from collections.abc import Sequence
from typing import Literal, get_args

from agents.analysis.benchmark.task_run import TaskRun
from agents.analysis.benchmark.tasks import Task
from agents.analysis.comparisons.methods import Seed
from agents.players.external.scorer_agent import FunctionScorer
from agents.players.loading import is_built_in
from agents.training.config import is_code

# Of these, a method gets the last that any of its seeds has.
Standing = Literal["checked", "declared", "unknown", "broken"]


def limits_of(task: Task, seeds: Sequence[Seed], steps: int | None) -> dict[str, Standing]:
    """The standing of each of the task's limits, given the steps that a person has declared."""
    if not task.budget:
        return {}
    by_seed = [_limits_of(task, seed, steps) for seed in seeds]
    names = ["steps", "games", "opponents", *["inputs"] * (task.name == "cards")]
    return {
        name: max((own[name] for own in by_seed), key=get_args(Standing).index) for name in names
    }


def steps_of(seed: Seed, declared: int | None) -> int | None:
    if seed.progress:
        return seed.progress.steps
    return int(max(seed.checkpoints)) if seed.checkpoints else declared


def kind_of_network(seed: Seed, task: Task) -> str | None:
    network_for = seed.player.compiled.network_for
    return getattr(network_for(task.test_rules[0]), "kind", None) if network_for else None


def _limits_of(task: Task, seed: Seed, declared: int | None) -> dict[str, Standing]:
    steps = steps_of(seed, declared)
    usual: Standing = "unknown" if steps is None else "declared"
    limits = dict.fromkeys(("steps", "games", "opponents", "inputs"), usual)
    if config := seed.config:
        # A learner of a person's own reports its steps itself, and could play any game.
        if not is_code(config.algorithm):
            limits = dict.fromkeys(limits, "checked")
        limits |= dict.fromkeys(task.breaches(config), "broken")
    elif isinstance(seed.checkpoints, TaskRun):
        limits["steps"] = "checked"
        limits["games"] = "checked" if seed.checkpoints.task.rules == task.rules else "broken"
    if not {*seed.trained_on} <= {*task.rules}:
        limits["games"] = "broken"
    if steps is not None and steps > task.budget + task.grace:
        limits["steps"] = "broken"
    if is_built_in(seed.agent) and seed.player.compiled.network_for:
        limits["steps"] = "broken"  # The shipped networks trained for far longer.
    if _reads_features(seed, task):
        limits["inputs"] = "broken"
    return limits


def _reads_features(seed: Seed, task: Task) -> bool:
    """Whether it is known to use something hand-made."""
    player = seed.player
    if isinstance(player, FunctionScorer):
        return player.inputs == "features"
    if layout := getattr(player, "layout", None):
        return layout.has_pages and layout.inputs != "cards"
    is_rule = is_built_in(seed.agent) and seed.agent != "random"
    return is_rule or kind_of_network(seed, task) in ("scorer", "module")
