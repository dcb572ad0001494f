"""What an agent is, and how callers ask one for moves."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move, code_of, move_from
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import draw_key
from osprey_env.engine import batch
from osprey_env.support.checks import whole_numbers
from osprey_env.support.errors import IllegalMove, OspreyError, brief, one_line


@runtime_checkable
class Agent(Protocol):
    """What plays a seat: any object with `act`. See `docs/own-agents.md`.

    One object is asked about many games in turn, so it must keep no state. It may also have:

    - `new_game(rules, seat)`, which returns a player with `act` for that seat of one game. That
      player may remember, and is shown the game's end if it has `end_game(view)`.
    - `act_batch(views, seeds)`, which returns a move for each of `Views`. Move i must depend on
      `views[i]` and the integer `seeds[i]` alone.
    - `probabilities(view)`, which gives the chance that it makes each of `view.legal_moves()`.
    - `weights_hash`, a string that changes with its weights. Results record it.
    """

    def act(self, view: View, rng: np.random.Generator) -> Move:
        """One of `view.legal_moves()`. All randomness must come from `rng`."""


class BatchAgent:
    """An agent written once, for many views at a time."""

    is_quick: ClassVar[bool] = True  # Whether a move takes microseconds.
    repertoire: Any = None  # Of a trained one.

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        """The code of a move for each view."""
        raise NotImplementedError

    def fitted(self, views: Views) -> Views:
        """The views at the width that it was trained on, if it was trained."""
        return self.repertoire.fitted(views) if self.repertoire else views

    def act(self, view: View, rng: np.random.Generator) -> Move:
        return move_from(self.choose(views_to_move(view), np.array([draw_key(rng)])).item())

    def act_batch(self, views: Views, seeds: np.ndarray) -> list[Move]:
        if not isinstance(views, Views):
            raise OspreyError(f"expected Views, as from Views.of(...), not {brief(views)}")
        views.check_to_move()
        return [move_from(code) for code in choose_codes(self, views, seeds).tolist()]


class KnownPolicy(BatchAgent):
    """An agent that can tell how likely each of its moves is. By default it draws no lots."""

    @property
    def reads_history(self) -> bool:
        """Whether the order of the moves so far can change its play."""
        return False

    def chances(self, views: Views, moves: MoveBatch) -> np.ndarray:
        """One for each row of the views' legal moves."""
        return moves.certain(self.choose(views, np.zeros(len(views), np.int64)))

    def probabilities(self, view: View) -> np.ndarray:
        views = views_to_move(view)
        return self.chances(views, views.legal_moves())


class RandomAgent(KnownPolicy):
    """Uniform over the legal moves."""

    def chances(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return moves.normalised(np.ones(len(moves)))

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        codes = np.empty(len(views), np.int64)
        batch.random_moves(views.states, keys, codes)
        return codes


def choose_codes(agent: Agent, views: Views, seeds: np.ndarray) -> np.ndarray:
    """The agent's move in each view, as the engine's codes, by the fastest way that it has."""
    seeds = whole_numbers("seeds", seeds, len(views))
    if isinstance(agent, BatchAgent):
        return agent.choose(views, seeds)
    if hasattr(agent, "act_batch"):
        moves = list(agent.act_batch(views, seeds))
        if len(moves) != len(views):
            raise IllegalMove(f"act_batch gave {len(moves)} moves for {len(views)} views")
    else:
        pairs = zip(views, seeds.tolist(), strict=True)
        moves = [agent.act(view, np.random.default_rng(seed)) for view, seed in pairs]
    return np.array([code_of(move) for move in moves], np.int64)


def checked_codes(agent: Agent, views: Views, seeds: np.ndarray) -> np.ndarray:
    """The same, once they are known to be legal."""
    # A person's code gets copies, so that its moves are judged on what it cannot alter.
    is_ours = isinstance(agent, BatchAgent)
    codes = choose_codes(agent, *((views, seeds) if is_ours else (views[:], seeds.copy())))
    for _, refusal in views.refusals(codes):
        raise refusal
    return codes


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn whatever an agent's code raises, `SystemExit` included, into one line that names it."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        cause = one_line(error, with_type=not isinstance(error, OspreyError))
        raise OspreyError(f"{culprit}: {cause}") from None


@contextlib.contextmanager
def warning_of(culprit: str) -> Iterator[None]:
    """`blaming`, for a fault that comes too late to change a game."""
    try:
        with blaming(culprit):
            yield
    except OspreyError as error:
        warnings.warn(str(error), stacklevel=3)


def checked_agent(name: str, agent: Any) -> Agent:
    if isinstance(agent, str):
        raise OspreyError(f"{name} must be an agent, not a name: pass agents.load({agent!r})")
    methods = (getattr(agent, method, None) for method in ("act", "new_game"))
    if isinstance(agent, type) or not any(map(callable, methods)):
        fault = f"{name} must be an object with act(view, rng), not {brief(agent)}"
        advice = "; for a function of (observations, masks), use agents.from_policy"
        if hasattr(agent, "action_probabilities"):
            raise OspreyError(f"{fault}; for a policy of OpenSpiel, use agents.from_openspiel")
        raise OspreyError(fault + advice * (callable(agent) and not isinstance(agent, type)))
    return agent


def introduce(agent: Any, rules: Rules, name: str | None = None) -> None:
    """Before play begins, let a trained agent warn of these rules or refuse them."""
    if hasattr(getattr(agent, "repertoire", None), "meet"):
        agent.repertoire.meet(rules, name)


def views_to_move(view: View) -> Views:
    """A batch of this one view, once it is known that its seat has a move."""
    if not isinstance(view, View):
        raise OspreyError(f"an agent needs a View, as from game.view(), not {brief(view)}")
    if view.is_over or view.seat != view.to_move:
        raise OspreyError(f"seat {view.seat} has no move: it is not its turn")
    return Views.of([view])
