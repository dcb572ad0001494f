"""Adapters that make players of people's agents. No other module reads an agent's attributes."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move, code_of
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import Answers, attempt
from osprey_env.core.players.player import GameNumbers, Player, choose_one_by_one
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.support.checks import finite_array
from osprey_env.support.errors import IllegalMove, OspreyError, brief

_AGENT_METHODS = {"act", "act_batch", "new_game", "probabilities"}
_TOLERANCE = 1e-4  # Probabilities in float32 may miss a sum of 1 by this much.


def as_player(role: str, agent: Any) -> Player:
    """Check an agent and adapt it. `role` says in a refusal what it was given as."""
    if isinstance(agent, Player):
        return agent
    # A person may have set a method of their own on a built-in agent, and then it must be called.
    if isinstance(agent, PlayerAgent) and not vars(agent).keys() & _AGENT_METHODS:
        return agent.player
    if isinstance(agent, str):
        raise OspreyError(f"{role} must be an agent, not a name: pass agents.load({agent!r})")
    if not is_agent(agent):
        fault = f"{role} must be an object with act(view, rng), not {brief(agent)}"
        advice = "; for a function of (observations, masks), use agents.from_policy"
        if hasattr(agent, "agent"):  # A solution has its player there.
            raise OspreyError(f"{fault}; pass its .agent")
        if hasattr(agent, "action_probabilities"):
            raise OspreyError(f"{fault}; for a policy of OpenSpiel, use agents.from_openspiel")
        raise OspreyError(fault + advice * (callable(agent) and not isinstance(agent, type)))
    if hasattr(agent, "new_game"):
        return RememberingAdapter(agent)
    return BatchAdapter(agent) if hasattr(agent, "act_batch") else Adapter(agent)


def is_agent(found: object) -> bool:
    methods = (getattr(found, method, None) for method in ("act", "new_game"))
    return not isinstance(found, type) and any(map(callable, methods))


def name_of(agent: object) -> str:
    """The name of an entrant that is given none. It need not have been checked yet."""
    player = agent.player if isinstance(agent, PlayerAgent) else agent
    return player.identity.name if isinstance(player, Player) else type(agent).__name__


class Adapter(Player):
    """The player for an agent with `act`, which is asked about one view at a time."""

    _takes_batches = _remembers = False

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        digest = getattr(agent, "weights_hash", None)
        self.identity = Identity(
            type(self).__name__, weights_hash=None if digest is None else str(digest)
        )
        reads_history = self._remembers or getattr(agent, "reads_history", True) is not False
        self.traits = Traits(
            runs_user_code=True,
            takes_batches=self._takes_batches,
            memory="turns" if self._remembers else None,
            reads="history" if reads_history else "deal",
            reads_seat_number=True,
            has_policy=hasattr(agent, "probabilities"),
        )

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        return choose_one_by_one(self, views, seeds, games)

    def choose_one(self, view: View, rng: np.random.Generator, game: int | None = None) -> Move:
        return self._agent.act(view, rng)

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        counts = np.diff(moves.offsets).tolist()
        pairs = zip(map(self._agent.probabilities, views), counts, strict=True)
        return np.concatenate([checked_probabilities(*pair) for pair in pairs])


class BatchAdapter(Adapter):
    """The player for an agent that also has `act_batch`."""

    _takes_batches = True

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        # The agent gets copies, so that its moves are judged on views that it cannot alter.
        moves = list(self._agent.act_batch(views[:], seeds.copy()))
        if len(moves) != len(views):
            raise IllegalMove(f"act_batch gave {len(moves)} moves for {len(views)} views")
        codes = (attempt(code_of, move) for move in moves)
        return Answers.judged(views, codes)


class RememberingAdapter(Adapter):
    """The player for an agent with `new_game`, which is called at each seat's first move."""

    _remembers = True

    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        self._games: dict[int, dict[int, Agent]] = {}  # The keys are the game and then the seat.

    def fresh(self) -> Player:
        twin = copy.copy(self)
        twin._games = {}
        return twin

    def choose_one(self, view: View, rng: np.random.Generator, game: int | None = None) -> Move:
        by_seat = {} if game is None else self._games.setdefault(game, {})
        if view.seat not in by_seat:
            made = self._agent.new_game(view.rules, view.seat)
            if not callable(getattr(made, "act", None)):
                raise OspreyError(
                    f"new_game must return a player with act(view, rng), not {brief(made)}"
                )
            by_seat[view.seat] = made
        return by_seat[view.seat].act(view, rng)

    def end_game(self, game: int, views: Sequence[View]) -> None:
        for seat, made in self._games.pop(game, {}).items():
            if hasattr(made, "end_game"):
                made.end_game(views[seat])


def checked_probabilities(given: Any, count: int) -> np.ndarray:
    shares = finite_array("probabilities", given, dimensions=1)
    if len(shares) != count or shares.min() < 0 or abs(shares.sum() - 1) > _TOLERANCE:
        raise OspreyError(
            f"{count} moves need as many probabilities, adding up to 1, not {brief(given)}"
        )
    return shares / shares.sum()
