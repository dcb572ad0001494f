"""The base of players that change how one other player is asked."""

import copy
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.core.players.traits import Identity
from osprey_env.core.ruleset.rules import Rules


class Wrapper(Player):
    """A player that forwards the whole contract to another, except what would bypass its `choose`.

    So it is its own only member, it has no compiled strategy, and `choose_one` calls `choose`.
    """

    def __init__(self, inner: Player) -> None:
        self.inner, self.traits = inner, inner.traits
        self.compiled = dataclasses.replace(inner.compiled, strategy=None, lineup_for=None)

    @functools.cached_property
    def identity(self) -> Identity:
        return self.inner.identity

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        return self.inner.choose(views, seeds, games)

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return self.inner.policy(views, moves)

    def logits(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return self.inner.logits(views, moves)

    def values(
        self, views: Views, seeds: np.ndarray, required: np.ndarray | None = None
    ) -> np.ndarray:
        return self.inner.values(views, seeds, required)

    def check_rules(
        self, rules: Rules, name: str | None = None, *, dry_run: bool = False
    ) -> str | None:
        return self.inner.check_rules(rules, name, dry_run=dry_run)

    def fresh(self) -> "Wrapper":
        twin = copy.copy(self)
        twin.inner = self.inner.fresh()
        return twin

    def start(self, rules: Rules) -> None:
        self.inner.start(rules)

    def end_game(self, game: int, views: Sequence[View]) -> None:
        self.inner.end_game(game, views)

    def close(self) -> None:
        self.inner.close()
