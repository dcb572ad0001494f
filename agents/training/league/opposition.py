"""The league's side of a learner's games, which is the same for every learner."""

from collections.abc import Callable

import numpy as np

from agents.players.compiled_dispatcher import CompiledDispatcher
from agents.training.config import TrainConfig
from agents.training.league.members import League
from osprey_env.core.players.player import Player
from osprey_env.core.players.random_player import RandomAgent
from osprey_env.envs.opponents import Opposition

PRESENT_SELF = 0  # This is its place among the players. The league's members follow it.
# Learners are paid on the scale of a win, for which their settings were tuned.
_REWARD_SCALES = {"win": 1.0, "margin": 0.1, "points": 0.2}


class LeagueOpposition(Opposition):
    """The league's members as the opponents of a batch of games, with the reward shaping."""

    def __init__(self, config: TrainConfig, league: League) -> None:
        all_rules = config.all_rules()
        self.league = league
        self._present_self: Player = RandomAgent()
        super().__init__(CompiledDispatcher(self._players(), all_rules))
        self.partner, self._scale = PRESENT_SELF, _REWARD_SCALES[config.reward]
        self._is_shaped = config.reward == "win" and any(r.most_rounds > 1 for r in all_rules)
        self._potentials: np.ndarray | float = 0.0

    def seat_members(self, present_self: Player | None = None) -> None:
        """Seat today's members. A learner that moves for its present self need not give one."""
        self._present_self = present_self or self._present_self
        if not self.dispatcher.is_seated(players := self._players()):
            self.dispatcher.seat(players)

    def update_odds(self) -> None:
        self.odds = self.league.odds()

    def shaped(self, rewards: np.ndarray, lead_values: Callable[[], np.ndarray]) -> np.ndarray:
        """Scale the rewards. A win over several rounds also gets potential-based shaping.

        The potential is the lead in points, so the shaping adds up to 0 over a game.
        """
        if self._is_shaped:
            before, self._potentials = self._potentials, lead_values()
            rewards = rewards + (self._potentials - before).astype(rewards.dtype)
        return rewards * self._scale

    def _players(self) -> list[Player]:
        return [self._present_self, *(member.player for member in self.league.members)]
