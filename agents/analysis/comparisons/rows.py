"""The rows of a comparison: one for each method, and one for each pair of methods."""

import dataclasses

from agents.arena.statistics import Estimate

SCORE = "score"


@dataclasses.dataclass(frozen=True)
class Scores:
    """A group's scores against one yardstick, or its exploitabilities."""

    by_seed: list[float]
    mean: Estimate


@dataclasses.dataclass(frozen=True)
class GroupResult:
    """One method's results: its mean score with an interval, and each seed's scores."""

    name: str
    seeds: list[int]
    score: float
    score_low: float
    score_high: float
    yardsticks: dict[str, Scores]
    exploitability: dict[str, Scores] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Pair:
    """The comparison of two methods.

    `difference` is the first's figure less the second's, `by` the measure that was asked for.
    `head_to_head` is the first's score when the two play each other.
    """

    first: str
    second: str
    difference: float
    difference_low: float
    difference_high: float
    probability_of_improvement: float
    head_to_head: float
    head_to_head_low: float
    head_to_head_high: float
    by: str = SCORE

    @property
    def verdict(self) -> str:
        """Whether the interval shows the first method to be better or worse, or is undecided."""
        if self.difference_low <= 0 <= self.difference_high:
            return "undecided"
        return "better" if (self.difference > 0) == (self.by == SCORE) else "worse"
