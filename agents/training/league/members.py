"""The league of a learner's opponents: its present self, past selves and fixed agents."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from agents.players.networks.agent_file import AnyNetwork
from agents.training.config import MAX_PAST_SELVES
from osprey_env.core.players.player import Player

PAST_SELF = "self@"  # A past self is named by this and its steps of training.
_AVERAGING_GAMES = 2000  # The learner's edge on an opponent is averaged over about this many games.
_INVERSE_TEMPERATURE = 8.0  # An edge greater by 0.09 halves an opponent's odds.


@dataclasses.dataclass(eq=False)
class Member:
    """One opponent in the league: a fixed agent, or a past self of the learner."""

    name: str
    player: Player
    network: "AnyNetwork | None" = None  # Only a past self has one.
    edge: float = 0.0  # This is the learner's mean score against it, minus an equal share.


class League:
    """The learner's opponents, drawn by prioritised fictitious self-play.

    With `has_self`, the present self gets half the games, or all while there are no members.
    """

    def __init__(
        self, fixed: Mapping[str, Player], *, has_self: bool, past_selves: int = MAX_PAST_SELVES
    ) -> None:
        self.members = [Member(name, player) for name, player in fixed.items()]
        self.has_self, self.past_selves = has_self, past_selves * has_self

    @property
    def last_added_at(self) -> int:
        """The learner's steps when its newest past self joined, or 0 if none has."""
        past = (member.name for member in self.members if member.network)
        return max((int(name.removeprefix(PAST_SELF)) for name in past), default=0)

    def add_past_self(self, past_self: Member) -> None:
        """Add a past self. In a full league it replaces the one that the learner beats most."""
        past = [place for place, member in enumerate(self.members) if member.network]
        if len(past) == self.past_selves:
            self.members[max(past, key=lambda place: self.members[place].edge)] = past_self
        else:
            self.members.append(past_self)

    def odds(self) -> np.ndarray:
        """Return the unnormalised odds of drawing the present self, and then each member."""
        odds = np.exp(-_INVERSE_TEMPERATURE * np.array([member.edge for member in self.members]))
        own_odds = (odds.sum() or 1.0) if self.has_self else 0.0
        return np.concatenate([[own_odds], odds])

    def record_results(self, opponents: np.ndarray, edges: np.ndarray) -> None:
        """Update the edges from finished games. Each of `opponents` is a place in `odds`."""
        places = len(self.members) + 1
        games, totals = np.bincount(opponents, None, places), np.bincount(opponents, edges, places)
        for member, count, total in zip(self.members, games[1:], totals[1:], strict=True):
            member.edge = float(
                (member.edge * _AVERAGING_GAMES + total) / (_AVERAGING_GAMES + count)
            )
