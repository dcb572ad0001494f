"""How far a run has come."""

import dataclasses
from collections.abc import Callable

from agents.arena.statistics import Estimate

YARDSTICKS = ("greedy", "expert")
_FIRST_CHECK, _STEADY_GAP, _GAPS_IN_A_DOUBLING = 32_768, 262_144, 10


@dataclasses.dataclass(frozen=True)
class Check:
    """A checkpoint's scores on the run's validation decks."""

    steps: int
    seconds: float
    greedy: Estimate
    expert: Estimate

    @property
    def merit(self) -> float:
        return self.greedy.value + self.expert.value


@dataclasses.dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    starts: int = 0  # Each start draws on a range of deck numbers of its own.
    checks: list[Check] = dataclasses.field(default_factory=list)

    @property
    def last_checked(self) -> int:
        return self.checks[-1].steps if self.checks else 0

    @property
    def is_check_due(self) -> bool:
        """Checks start close together and spread out, so that a run of any length has few."""
        early_gap = min(max(self.last_checked, _FIRST_CHECK), _STEADY_GAP)
        return self.steps - self.last_checked >= max(early_gap, self.steps // _GAPS_IN_A_DOUBLING)


Watcher = Callable[[Progress, float], None]  # Told the progress, and the share of the budget spent.
