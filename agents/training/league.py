"""Whom the learner plays: its present self, past selves and fixed agents."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from osprey_env.core.agent import Agent

MAX_PAST_SELVES = 5
# Learners are paid on the scale of a win, for which their settings were tuned.
REWARD_SCALES = {"win": 1.0, "margin": 0.1, "points": 0.2}
_MEMORY = 2000  # Games over which the learner's edge on an opponent is averaged.
_PICKINESS = 8.0  # An edge greater by 0.09 halves an opponent's odds.


@dataclasses.dataclass(eq=False)
class Member:
    name: str
    agent: Agent
    network: Any = None  # Of a past self.
    edge: float = 0.0  # The learner's score against it, less par.


class League:
    """The present self gets half the games. The rest are prioritised fictitious self-play."""

    def __init__(self, fixed: Mapping[str, Agent], *, has_self: bool) -> None:
        self.members = [Member(name, agent) for name, agent in fixed.items()]
        self.has_self = has_self

    def admit(self, newcomer: Member) -> None:
        """Add a past self, in place of the most beaten one if there are enough."""
        past = [place for place, member in enumerate(self.members) if member.network]
        if len(past) == MAX_PAST_SELVES:
            self.members[max(past, key=lambda place: self.members[place].edge)] = newcomer
        elif self.has_self:
            self.members.append(newcomer)

    def odds(self) -> np.ndarray:
        """Of meeting the present self, and then each member."""
        odds = np.exp(-_PICKINESS * np.array([member.edge for member in self.members]))
        own_odds = (odds.sum() or 1.0) if self.has_self else 0.0
        return np.concatenate([[own_odds], odds])

    def note(self, opponents: np.ndarray, edges: np.ndarray) -> None:
        """Take in finished games; `opponents` are places in `odds`."""
        places = len(self.members) + 1
        games, totals = np.bincount(opponents, None, places), np.bincount(opponents, edges, places)
        for member, count, total in zip(self.members, games[1:], totals[1:], strict=True):
            member.edge = float((member.edge * _MEMORY + total) / (_MEMORY + count))
