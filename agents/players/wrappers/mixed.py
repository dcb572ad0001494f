"""A trained network's mixed strategy."""

import dataclasses

import numpy as np

from agents.players.wrappers.wrapper import Wrapper
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.core.players.traits import Identity
from osprey_env.support.errors import OspreyError

SUFFIX = "@mixed"


class MixedStrategy(Wrapper):
    """A player that draws each move by its network's probability, as it did in training."""

    def __init__(self, inner: Player, name: str = "it") -> None:
        if not inner.traits.has_logits:
            raise OspreyError(f"{name} has no mixed strategy; {SUFFIX} needs ppo or an agent file")
        super().__init__(inner)
        self.traits = dataclasses.replace(self.traits, has_logits=False, unit=None)
        self.compiled = dataclasses.replace(self.compiled, network_for=None)
        digest = (inner.identity.weights_hash or "") + SUFFIX
        self.identity = Identity("Mixed", weights_hash=digest, rules=inner.identity.rules)

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        moves = views.legal_moves()
        return Answers(moves.drawn_codes(self.inner.logits(views, moves), seeds), {})

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return moves.softmax(self.inner.logits(views, moves))
