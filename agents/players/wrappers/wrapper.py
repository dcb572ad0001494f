"""The base of players that change how one other player is asked."""

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import Rules
from osprey_env.jit.building import Kernels


class Wrapper(Player):
    """A subclass implements `choose`. No kernel may play for it, since that would bypass it."""

    def __init__(self, inner: Player) -> None:
        self.inner, self.weights_hash = inner, inner.weights_hash
        self.traits = dataclasses.replace(
            inner.traits, keeps_time=False, has_logits=False, compiled_as=None
        )

    @property
    def trained_rules(self) -> Sequence[Rules]:
        return self.inner.trained_rules

    @property
    def kernels(self) -> Kernels:
        return self.inner.kernels

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return self.inner.policy(views, moves)

    def values(
        self, views: Views, seeds: np.ndarray, required: np.ndarray | None = None
    ) -> np.ndarray:
        return self.inner.values(views, seeds, required)

    def meet(self, rules: Rules, name: str | None = None) -> None:
        self.inner.meet(rules, name)

    def caveat(self, rules: Rules, name: str | None = None) -> str | None:
        return self.inner.caveat(rules, name)

    def fresh(self) -> "Wrapper":
        twin = copy.copy(self)
        twin.inner = self.inner.fresh()
        return twin

    def start(self, rules: Rules) -> None:
        self.inner.start(rules)

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        self.inner.finish_game(game, views)

    def close(self) -> None:
        self.inner.close()
