"""`Player`, the one contract behind everything that plays."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move, code_of, move_from
from osprey_env.core.players.answers import Answers, attempt
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import draw_key
from osprey_env.jit.building import Kernels
from osprey_env.support.errors import OspreyError, brief

# Each view has the number of its game here. With None, each view is a question on its own.
GameNumbers = np.ndarray | None


class CompiledSteps(NamedTuple):
    """The two kernels of `learner_steps.py`, with certain players in the other seats."""

    tables: Callable[..., Any]
    game: Callable[..., Any]


class CompiledLineup(Protocol):
    """Kernels that move for several players. They make the moves that asking would give."""

    @property
    def steps(self) -> CompiledSteps: ...

    def finish_rounds(self, states: np.ndarray, keys: np.ndarray) -> None:
        """Play each state's round to its end, as `Tables.play_out` does, given a key for each."""


_LineupMaker = Callable[[Sequence["Player"], Sequence[Rules]], CompiledLineup | None]


class Weights(Protocol):
    """A trained network. Its kinds are in the package `agents`, which this one cannot import."""

    def tensors(self) -> dict[str, np.ndarray]: ...


@dataclasses.dataclass(frozen=True)
class CompiledForm:
    """A player's kernels and network, by which a caller may compile ahead or bypass `choose`."""

    kernels: Kernels = ()
    """The kernels that its moves call."""
    strategy: Literal["uniform", "greedy", "expert", "network"] | None = None
    """A kernel can make its moves by this strategy."""
    network_for: Callable[[Rules], Weights] | None = None
    """It gives the network with which the player plays under some rules."""
    lineup_for: _LineupMaker | None = None
    """It gives the kernels for a list of players that this one is in, if all are compiled."""


class Player:
    """Whatever chooses moves. A subclass implements `choose`, and whatever its `traits` promise.

    People never handle one: `as_player` adapts their agents, and they are given a `PlayerAgent`.
    """

    traits = Traits()

    @functools.cached_property
    def identity(self) -> Identity:
        return Identity(type(self).__name__)

    @functools.cached_property
    def compiled(self) -> CompiledForm:
        return CompiledForm()

    @property
    def members(self) -> Sequence["Player"]:
        """The single players that take a side's seats in order. A lone player takes them all."""
        return (self,)

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        """A legal move or a fault for each view, from that view and its seed alone.

        It raises if the batch fails as a whole, so that no one view can be blamed.
        """
        raise NotImplementedError

    def choose_one(self, view: View, rng: np.random.Generator, game: int | None = None) -> Move:
        """One move, for a caller that has a generator in place of seeds. A fault is raised."""
        games = None if game is None or not self.traits.memory else np.array([game])
        answers = self.choose(views_to_move(view), np.array([draw_key(rng)]), games)
        return move_from(answers.checked().item())

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        """The probability of each row of the views' legal moves. By default it is deterministic."""
        return moves.certain(self.choose(views, np.zeros(len(views), np.int64)).checked())

    def logits(self, views: Views, moves: MoveBatch) -> np.ndarray:
        """Its network's logit for each row of the views' legal moves."""
        raise NotImplementedError

    def values(
        self, views: Views, seeds: np.ndarray, required: np.ndarray | None = None
    ) -> np.ndarray:
        """A value in its unit for each row of `views.legal_moves()`, or NaN for one passed over.

        `required` has the code of a legal move for each view, which is never passed over.
        """
        raise NotImplementedError

    def check_rules(
        self, rules: Rules, name: str | None = None, *, dry_run: bool = False
    ) -> str | None:
        """Refuse rules that it cannot play, and warn once of those that it was not trained for.

        It returns that warning each time. A dry run gives no warning, and starts no process.
        """
        return None

    def fresh(self) -> "Player":
        """The player for a new caller. It shares no memory of games and no process with another."""
        return self

    def start(self, rules: Rules) -> None:
        """Start its processes now, so that a failure comes before any game."""

    def end_game(self, game: int, views: Sequence[View]) -> None:
        """Forget a game that has ended or been left. `views` has the last view of each seat."""

    def close(self) -> None:
        """End its processes, if it has started any."""


def compiled_lineup(players: Sequence[Player], rules: Sequence[Rules]) -> CompiledLineup | None:
    singles = [member.compiled for player in players for member in player.members]
    make = next(filter(None, (each.lineup_for for each in singles)), None)
    return make(players, rules) if make and all(each.strategy for each in singles) else None


def choose_one_by_one(
    player: Player, views: Views, seeds: np.ndarray, games: GameNumbers
) -> Answers:
    """`Player.choose` by way of `choose_one`. Each seed makes a generator."""

    def ask(game: int | None, view: View, seed: int) -> int:
        return code_of(player.choose_one(view, np.random.default_rng(seed), game))

    turns = zip(listed_games(games), views, seeds.tolist(), strict=False)
    return Answers.judged(views, (attempt(ask, *turn) for turn in turns))


def member_at(player: Player, rules: Rules, seat: int) -> Player:
    """The single player that takes this seat of the player's side."""
    return player.members[seat // rules.sides % len(player.members)]


def listed_games(games: GameNumbers) -> Iterable[int | None]:
    return itertools.repeat(None) if games is None else games.tolist()


def views_to_move(view: View) -> Views:
    """A batch of this one view, once it is known that its seat has a move."""
    check_to_move(view)
    return Views.of([view])


def check_to_move(view: View) -> None:
    if not isinstance(view, View):
        raise OspreyError(f"an agent needs a View, as from game.view(), not {brief(view)}")
    if view.is_over or view.seat != view.to_move:
        raise OspreyError(f"seat {view.seat} has no move: it is not its turn")
