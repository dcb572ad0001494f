"""The *target* of a best response's run: its only opponent, by which its checkpoints are judged."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.players.networks.agent_file import read_network
from agents.players.wrappers.mixed import MixedStrategy
from agents.players.wrappers.wrapper import Wrapper
from agents.run_files import agent_of_run
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers, Player


class TargetUse(NamedTuple):
    """How far a run may use its target. Beyond that, it uses a network that imitates the target."""

    imitation: Path | None = (
        None  # This is that network's run folder. With None, nothing is limited.
    )
    questions: int = 0  # The games of training may ask the target for this many moves.
    checks: int = 0  # This many checks may play against the target.


def load_imitation(folder: Path) -> Player:
    """An imitation draws its moves, both where its target does and where it is unsure."""
    return MixedStrategy(read_network(agent_of_run(folder)).player())


class LimitedPlayer(Wrapper):
    """A player that is asked for only so many moves, after which a substitute makes them all."""

    def __init__(self, inner: Player, substitute: Player, questions: int) -> None:
        super().__init__(inner)
        self._substitute, self._questions_left = substitute, questions

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        self._questions_left -= len(views)
        player = self.inner if self._questions_left >= 0 else self._substitute
        return player.choose(views, seeds, games)
