"""The statistics of a comparison, as pure functions. `docs/tournaments.md` gives the methods."""

from agents.arena.statistics.intervals import Estimate, mean_interval
from agents.arena.statistics.nash import nash_average
from agents.arena.statistics.ratings import bradley_terry, head_to_head
from agents.arena.statistics.sequential import Evidence, verdict, weigh

__all__ = [
    "Estimate",
    "Evidence",
    "bradley_terry",
    "head_to_head",
    "mean_interval",
    "nash_average",
    "verdict",
    "weigh",
]
