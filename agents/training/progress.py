"""How far a run has come."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from agents import run_files
from agents.arena.statistics import Estimate
from agents.training.config import TrainConfig
from osprey_env.support.files import read_json, reading
from osprey_env.support.settings import validated

PROGRESS_VERSION = 1
YARDSTICKS = ("greedy", "expert")
_GAPS, _SB3_GAPS = (2**17, 2**20), (2**15, 2**18)  # The first, and the steady one.
_GAPS_IN_A_DOUBLING = 10
_MAX_BYTES = 100_000_000


@dataclasses.dataclass(frozen=True)
class Check:
    """A checkpoint's scores on the run's validation decks."""

    steps: int
    seconds: float
    greedy: Estimate
    expert: Estimate
    exploitability: float | None = None  # Exact, if the game is small enough.
    mixed_exploitability: float | None = None

    @property
    def exact(self) -> dict[str, float]:
        """The exploitabilities that are known, by the way of playing."""
        both = {"favourite": self.exploitability, "mixed": self.mixed_exploitability}
        return {name: figure for name, figure in both.items() if figure is not None}

    @property
    def merit(self) -> float:
        return self.greedy.value + self.expert.value


@dataclasses.dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    starts: int = 0  # Each start deals decks of its own.
    checks: list[Check] = dataclasses.field(default_factory=list)

    @property
    def last_checked(self) -> int:
        return self.checks[-1].steps if self.checks else 0

    def is_check_due(self, config: TrainConfig) -> bool:
        """By default checks start close together and spread out, so that any run has few."""
        if every := config.checkpoint_steps:
            return self.steps // every > self.last_checked // every
        first, steady = _SB3_GAPS if config.algorithm == "sb3" else _GAPS
        early_gap = min(max(self.last_checked, first), steady)
        return self.steps - self.last_checked >= max(early_gap, self.steps // _GAPS_IN_A_DOUBLING)


def read_progress(folder: Path) -> Progress:
    with reading(folder / run_files.PROGRESS):
        stored = read_json(folder / run_files.PROGRESS, "progress", PROGRESS_VERSION, _MAX_BYTES)
        return validated(Progress, {name: stored.get(name) for name in Progress.__match_args__})


Watcher = Callable[[Progress, float], None]  # Told the progress, and the share of the budget spent.
