"""A trained network's mixed strategy."""

from typing import Any

import numpy as np

from osprey_env.core.agent import KnownPolicy
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.seeds import MAX_KEY
from osprey_env.support.errors import OspreyError

SUFFIX = "@mixed"


class Mixed(KnownPolicy):
    """Draws each move by its probability, as the network did in training."""

    def __init__(self, agent: Any, name: str = "it") -> None:
        if not hasattr(agent, "logits"):
            raise OspreyError(f"{name} has no mixed strategy; {SUFFIX} needs ppo or an agent file")
        self._agent, self.repertoire = agent, agent.repertoire
        self.weights_hash = getattr(agent, "weights_hash", "") + SUFFIX

    def chances(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return moves.normalised(np.exp(moves.below_best(self._agent.logits(views, moves))))

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        moves = views.legal_moves()
        gumbel_noise = -np.log(-np.log((moves.row_seeds(keys) + 0.5) / (MAX_KEY + 2**11)))
        numbers = moves.best(self._agent.logits(views, moves) + gumbel_noise)
        return moves.codes[moves.offsets[:-1] + numbers]
