"""Version 1 of the benchmark's tasks. Published results rest on them, so none may ever change."""

import dataclasses
import functools
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.training.config import SELF, TrainConfig
from osprey_env.core.ruleset.rules import CLASSIC, Rules
from osprey_env.core.seeds import seed_for
from osprey_env.support.checks import one_of
from osprey_env.support.errors import OspreyError
from osprey_env.support.settings import overridden

if TYPE_CHECKING:
    from agents.analysis.benchmark.task_run import TaskRun

BENCHMARK_VERSION = 1
DATA = Path(__file__).parent / "data"
TEST_SEED = seed_for(BENCHMARK_VERSION, "benchmark")  # Only the benchmark deals these decks.
YARDSTICK = "expert"
CHECKPOINTS = 10  # A task has this many, at even steps.
_GRACE = 100  # A learner may pass a budget by one part in this many, to finish its last rollout.


@dataclasses.dataclass(frozen=True)
class Task:
    """One task of the benchmark. It comes from `agents.task`."""

    name: str
    """Its name, such as `"duel"`."""
    budget: int
    """How many steps a learner may take. A step is one choice among two or more moves."""
    rules: tuple[Rules, ...]
    """The games that a learner may train on."""
    test_rules: tuple[Rules, ...] = dataclasses.field(repr=False)
    decks: int = dataclasses.field(repr=False)  # Each match has this many.
    # The normalised score is 0 at the score of `random`, and 1 at that of `expert`.
    anchors: tuple[float, float] = dataclasses.field(repr=False)
    # `osprey train --task` starts from these settings.
    settings: Mapping[str, Any] = dataclasses.field(repr=False, compare=False)

    @property
    def grace(self) -> int:
        return self.budget // _GRACE

    def normalised(self, score: Any) -> Any:
        return (score - self.anchors[0]) / (self.anchors[1] - self.anchors[0])

    def config(self, **settings: Any) -> TrainConfig:
        """The settings of `osprey train --task`, with your changes, for `agents.train`."""
        return self.checked(TrainConfig(**overridden(self.defaults(), settings)))

    def start(self, seed: int = 0) -> "TaskRun":
        """Start one training in a loop of your own. `seed` seeds all its decks."""
        from agents.analysis.benchmark.task_run import TaskRun  # noqa: PLC0415 (it imports this)

        self.defaults()  # This refuses a task that has no games.
        return TaskRun(self, seed)

    def defaults(self) -> dict[str, Any]:
        if not self.budget:
            raise OspreyError(
                f"the task {self.name} has no games to train on; see graded_positions"
            )
        first, *others = self.rules
        games = (
            {"mix": [each.variant for each in self.rules]} if others else {"variant": first.variant}
        )
        every = self.budget // CHECKPOINTS
        return {"steps": self.budget, "checkpoint_steps": every, **games, **self.settings}

    def checked(self, config: TrainConfig, workers: int = 1) -> TrainConfig:
        """Refuse settings that leave the task's limits."""
        steps, rollout = config.steps, config.rollout * workers
        if steps is None or steps > self.budget:
            raise OspreyError(f"the task {self.name} allows {self.budget:,} steps, and no minutes")
        if config.checkpoint_steps != self.budget // CHECKPOINTS:
            raise OspreyError(f"the task {self.name} sets the checkpoints")
        if -(-steps // rollout) * rollout > self.budget + self.grace:
            raise OspreyError(f"rollouts of {rollout:,} steps would pass the task's budget")
        if config.mix and config.variant != CLASSIC.variant:
            raise OspreyError(f"the task {self.name} sets the games, so it takes no variant")
        for cause in self.breaches(config).values():
            raise OspreyError(f"in the task {self.name}, a learner may not have {cause}")
        return config

    def breaches(self, config: TrainConfig) -> dict[str, str]:
        """What a run's settings have against each limit but the steps, by the limit's name."""
        found = {}
        if not {*config.all_rules()} <= {*self.rules}:
            found["games"] = "other rules"
        if config.init or (config.teacher and not config.searches_over_self):
            found["opponents"] = "init or a teacher"
        if not {*config.opponents} <= {SELF, YARDSTICK}:
            found["opponents"] = f"other opponents than {SELF} and {YARDSTICK}"
        if self.name == "cards" and config.policy not in ("cards", "mlp"):
            found["inputs"] = f"the policy {config.policy}, which is given hand-made features"
        return found


@functools.cache
def all_tasks() -> dict[str, Task]:
    definitions = tomllib.loads((DATA / "transfer.toml").read_text())
    seen, unseen = (
        tuple(Rules(variant=each) for each in definitions[split]) for split in ("train", "test")
    )
    osprey, scopone, mini = ((Rules(variant=name),) for name in ("osprey", "scopone", "mini"))
    league, alone = {"opponents": (SELF, YARDSTICK)}, {"opponents": (SELF,)}
    tasks = (
        Task("duel", 5_000_000, osprey, osprey, 10_000, (0.291, 0.5), league),
        Task(
            "cards", 20_000_000, osprey, osprey, 10_000, (0.291, 0.5), league | {"policy": "cards"}
        ),
        Task("teams", 5_000_000, scopone, scopone, 4_000, (0.113, 0.492), league),
        Task("equilibrium", 20_000_000, mini, mini, 0, (0.1788, 0.0622), alone),
        Task("transfer", 10_000_000, seen, unseen, 2_000, (0.187, 0.501), league),
        Task("text", 0, (), osprey + mini, 0, (0.517, 0.698), {}),
    )
    return {each.name: each for each in tasks}


def task(name: str) -> Task:
    """A task of the benchmark, by its name. See `docs/benchmark.md`."""
    return all_tasks()[one_of("the task", name, all_tasks())]
