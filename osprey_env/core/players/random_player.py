"""The player that the environments seat when they are given none."""

import numpy as np

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import CompiledForm, GameNumbers, Player
from osprey_env.core.players.traits import Traits
from osprey_env.engine import batch


class RandomAgent(Player):
    """The player that draws uniformly from the legal moves."""

    traits = Traits(cost="quick", takes_batches=True, reads="position", has_policy=True)
    compiled = CompiledForm(strategy="uniform")

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        codes = np.empty(len(views), np.int64)
        batch.random_moves(views.states, seeds, codes)
        return Answers(codes, {})

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return moves.normalised(np.ones(len(moves)))
