"""Whom the learner plays: its present self, past selves and fixed agents."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from agents.players.networks.network import Network
from agents.training.vec_env import OspreyVecEnv
from osprey_env.core.agent import Agent
from osprey_env.core.rules import Rules

MAX_PAST_SELVES = 5
_MEMORY = 2000  # Games over which the learner's edge on an opponent is averaged.
_PICKINESS = 8.0  # An edge greater by 0.09 halves an opponent's odds.


@dataclasses.dataclass
class Member:
    name: str
    agent: Agent
    network: Network | None = None  # Of a past self.
    edge: float = 0.0  # The learner's score against it, less par.


class League:
    """The present self gets half the games; the rest go mostly to the hardest opponents."""

    def __init__(self, fixed: Mapping[str, Agent], *, has_self: bool) -> None:
        self.members = [Member(name, agent) for name, agent in fixed.items()]
        self.has_self = has_self

    def admit(self, name: str, network: Network) -> None:
        """Add a past self, in place of the most beaten one if there are enough."""
        newcomer = Member(name, network.agent(), network)
        past = [place for place, member in enumerate(self.members) if member.network]
        if len(past) == MAX_PAST_SELVES:
            self.members[max(past, key=lambda place: self.members[place].edge)] = newcomer
        elif self.has_self:
            self.members.append(newcomer)

    def draw_up(self, learner: Agent) -> tuple[list[Agent], np.ndarray]:
        """The present self and then each member, with their odds."""
        odds = np.exp(-_PICKINESS * np.array([member.edge for member in self.members]))
        own_odds = (odds.sum() or 1.0) if self.has_self else 0.0
        return [learner, *(member.agent for member in self.members)], np.r_[own_odds, odds]

    def note(self, opponents: np.ndarray, edges: np.ndarray) -> None:
        """Take in finished games; `opponents` are places in `draw_up`."""
        places = len(self.members) + 1
        games, totals = np.bincount(opponents, None, places), np.bincount(opponents, edges, places)
        for member, count, total in zip(self.members, games[1:], totals[1:], strict=True):
            member.edge = float((member.edge * _MEMORY + total) / (_MEMORY + count))


class LeagueEnv(OspreyVecEnv):
    """Pays the win, with potential-based shaping on the lead in points."""

    def __init__(self, rules: Sequence[Rules], count: int, league: League) -> None:
        super().__init__(rules, count, reward="win", on_illegal="raise")
        self._league = league
        self._potentials = np.zeros(count)

    def deal_from(self, seed: int, first_deck: int) -> None:
        self._tables.seed(seed, first_deck)

    def seat_league(self, learner: Agent) -> None:
        self._tables.opponents, self._tables.odds = self._league.draw_up(learner)
        self._tables.partner = learner if self._tables.has_partners else None

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, finished, infos = super().step_wait()
        before, self._potentials = self._potentials, self._tables.lead_values
        return observations, rewards + np.float32(self._potentials - before), finished, infos

    def _finish(
        self, games: np.ndarray, forfeited: np.ndarray, infos: list[dict[str, Any]]
    ) -> None:
        tables = self._tables
        self._league.note(tables.opponent_at[games], (tables.scores - tables.par)[games])
        super()._finish(games, forfeited, infos)
