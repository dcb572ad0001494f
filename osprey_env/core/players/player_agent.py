"""`PlayerAgent`, the `Agent` that people are given for one of Osprey's own players."""

import copy
import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move, move_from
from osprey_env.core.players.player import Player, views_to_move
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.checks import whole_numbers
from osprey_env.support.errors import OspreyError, brief

_OPTIONAL = "act_batch", "new_game", "probabilities"


class PlayerAgent:
    """A player as an `Agent`. It has only the optional methods that the player's traits allow."""

    def __init__(self, player: Player) -> None:
        self.player = player
        # For a player with memory, each seat has its agent here, and the moves that that has seen.
        self._followed: dict[int, tuple[_SeatAgent, tuple[Move, ...]]] = {}

    def __repr__(self) -> str:
        return f"<Agent {self.player.identity.source or self.player.identity.name}>"

    @property
    def weights_hash(self) -> str | None:
        return self.player.identity.weights_hash

    @weights_hash.setter
    def weights_hash(self, digest: object) -> None:
        identity = dataclasses.replace(self.player.identity, weights_hash=str(digest))
        self.player = copy.copy(self.player)  # Other agents may share the player.
        vars(self.player)["identity"] = identity

    def act(self, view: View, rng: np.random.Generator) -> Move:
        """A player with memory follows one game in each seat, until a view does not continue it."""
        if self.player.traits.memory != "turns":
            return self.player.choose_one(view, rng)
        views_to_move(view)
        moves = (*itertools.chain(*view.earlier_rounds), *view.history)
        agent, earlier = self._followed.get(view.seat, (None, ()))
        if agent is None or moves[: len(earlier)] != earlier:
            agent = _SeatAgent(self.player)
        move = agent.act(view, rng)
        self._followed[view.seat] = agent, (*moves, move)
        return move

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in _OPTIONAL:
            remembers = self.player.traits.memory == "turns"
            offered = {"act_batch": not remembers, "new_game": remembers}
            if offered.get(name, self.player.traits.has_policy):
                return getattr(self, f"_{name}")
        raise AttributeError(f"this agent has no {name}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in _OPTIONAL if hasattr(self, name))]

    def _act_batch(self, views: Views, seeds: np.ndarray) -> list[Move]:
        if not isinstance(views, Views):
            raise OspreyError(f"expected Views, as from Views.of(...), not {brief(views)}")
        views.check_to_move()
        codes = self.player.choose(views, whole_numbers("seeds", seeds, len(views))).checked()
        return [move_from(code) for code in codes.tolist()]

    def _new_game(self, rules: Rules, seat: int) -> "_SeatAgent":
        self.player.check_rules(rules)
        return _SeatAgent(self.player)

    def _probabilities(self, view: View) -> np.ndarray:
        views = views_to_move(view)
        return self.player.policy(views, views.legal_moves())


class _SeatAgent:
    """The agent of one seat in one game, with a memory of its own."""

    def __init__(self, player: Player) -> None:
        self._player = player.fresh()

    def act(self, view: View, rng: np.random.Generator) -> Move:
        return self._player.choose_one(view, rng, 0)

    def end_game(self, view: View) -> None:
        self._player.end_game(0, [view] * view.rules.players)
