"""The one contract behind everything that plays."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move, code_of, move_from
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import Answers, attempt
from osprey_env.core.players.repertoire import Repertoire
from osprey_env.core.players.traits import Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import draw_key
from osprey_env.jit.building import Kernels
from osprey_env.support.checks import whole_numbers
from osprey_env.support.errors import OspreyError, brief

# Each view has the number of its game here. With None, each view is a question on its own.
GameNumbers = np.ndarray | None
# It plays the round of each of the states to its end, given a key for each. It must make the moves
# that `Tables.play_out` would get by asking.
Finisher = Callable[[np.ndarray, np.ndarray], None]


class Weights(Protocol):
    """A trained network. Its kinds are in the package `agents`, which this one cannot import."""

    def tensors(self) -> dict[str, np.ndarray]: ...


class Partner(NamedTuple):
    """A member of a team, and the name or path that it was loaded from, if any."""

    player: "Player"
    source: str | None


class _OptionalMethod(NamedTuple):
    """A method that a player has only if its traits allow it, so that `hasattr` tells the truth."""

    implementation: str
    applies: Callable[[Traits], bool]

    def __get__(self, player: "Player | None", owner: type) -> object:
        if player is None:
            return self
        if not self.applies(player.traits):
            raise AttributeError(f"{player.default_name} does not have that optional method")
        return getattr(player, self.implementation)


class Player:
    """A subclass declares its `traits`, and implements `choose` and whatever those promise.

    A player is also an `Agent`, so people can use a built-in one as they would their own.
    """

    traits = Traits()
    repertoire: Repertoire | None = None  # A trained player has the games that it knows here.
    weights_hash: str | None = None
    program: str | None = None  # Once an outside program has met the rules, this is its name.
    version: str | None = None  # This is that program's version, if it has given one.
    partners: tuple[Partner, ...] = ()  # A team has its members here, in the order of the seats.

    @property
    def default_name(self) -> str:
        """Results store this for an entrant that is given no name, so it must not change."""
        return type(self).__name__

    @property
    def trained_rules(self) -> Sequence[Rules]:
        """The rules that a person trained or solved it under, if those are known."""
        return self.repertoire.given if self.repertoire else ()

    @property
    def effort(self) -> int | None:
        """How hard it searches, if that changes its expected scores but not its hash."""
        return None

    @property
    def kernels(self) -> Kernels:
        """The kernels that its moves call, so that they can be compiled ahead."""
        return ()

    def network_for(self, rules: Rules) -> Weights | None:
        """The network with which it plays under these rules, if it has one."""
        return None

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        """A legal move or a fault for each view, from that view and its seed alone.

        It raises if the batch fails as a whole, so that no one view can be blamed.
        """
        raise NotImplementedError

    def act_in(self, game: int | None, view: View, rng: np.random.Generator) -> Move:
        """One move, for a caller that has a generator in place of seeds. A fault is raised."""
        if not self.traits.follows_games:
            return self.act(view, rng)
        return self._one_move(None if game is None else np.array([game]), view, rng)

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

    def finisher(self, lineup: Sequence["Player"], rules: Sequence[Rules]) -> Finisher | None:
        """A quicker way to play whole rounds with this lineup, which it is in, if it knows one."""
        return None

    def meet(self, rules: Rules, name: str | None = None) -> None:
        """Before play begins, warn of rules that it was not trained for, or refuse them."""
        if self.repertoire:
            self.repertoire.meet(rules, name)

    def caveat(self, rules: Rules, name: str | None = None) -> str | None:
        """What `meet` warns of, however often it has done so. It raises what `meet` refuses."""
        return self.repertoire.caveat(rules, name) if self.repertoire else None

    def fitted(self, views: Views) -> Views:
        """The views at the width that it was trained on, if it was trained."""
        return self.repertoire.fitted(views) if self.repertoire else views

    def fresh(self) -> "Player":
        """The player for a new caller. It shares no memory of games and no process with another."""
        return self

    def limited(self, seconds: float | None, concurrency: int) -> "Player":
        """A fresh player that has this long for a move, and takes that many calls at once.

        Only a player that declares `keeps_time` has this.
        """
        raise NotImplementedError

    def start(self, rules: Rules) -> None:
        """Start its processes now, so that a failure comes before any game."""

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        """Forget a game that has ended or been left. `views` has the last view of each seat."""

    def close(self) -> None:
        """End its processes, if it has started any."""

    def for_seat(self, rules: Rules, seat: int) -> Agent:
        """An agent that plays one seat of one game, for `new_game`."""
        return self

    # The rest is the `Agent` protocol.

    def act(self, view: View, rng: np.random.Generator) -> Move:
        return self._one_move(None, view, rng)

    def _act_batch(self, views: Views, seeds: np.ndarray) -> list[Move]:
        if not isinstance(views, Views):
            raise OspreyError(f"expected Views, as from Views.of(...), not {brief(views)}")
        views.check_to_move()
        codes = self.choose(views, whole_numbers("seeds", seeds, len(views))).checked()
        return [move_from(code) for code in codes.tolist()]

    def _probabilities(self, view: View) -> np.ndarray:
        views = views_to_move(view)
        return self.policy(views, views.legal_moves())

    act_batch = _OptionalMethod("_act_batch", lambda traits: not traits.remembers)
    new_game = _OptionalMethod("for_seat", lambda traits: traits.remembers)
    probabilities = _OptionalMethod("_probabilities", lambda traits: traits.has_policy)

    def _one_move(self, games: GameNumbers, view: View, rng: np.random.Generator) -> Move:
        answers = self.choose(views_to_move(view), np.array([draw_key(rng)]), games)
        return move_from(answers.checked().item())


def act_in_each(player: Player, views: Views, seeds: np.ndarray, games: GameNumbers) -> Answers:
    """`Player.choose` for a player that takes one view and a generator. Each seed makes one."""

    def ask(game: int | None, view: View, seed: int) -> int:
        return code_of(player.act_in(game, view, np.random.default_rng(seed)))

    turns = zip(listed_games(games), views, seeds.tolist(), strict=False)
    return Answers.judged(views, (attempt(ask, *turn) for turn in turns))


def listed_games(games: GameNumbers) -> Iterable[int | None]:
    return itertools.repeat(None) if games is None else games.tolist()


def views_to_move(view: View) -> Views:
    """A batch of this one view, once it is known that its seat has a move."""
    if not isinstance(view, View):
        raise OspreyError(f"an agent needs a View, as from game.view(), not {brief(view)}")
    if view.is_over or view.seat != view.to_move:
        raise OspreyError(f"seat {view.seat} has no move: it is not its turn")
    return Views.of([view])
