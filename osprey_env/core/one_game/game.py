"""One game, and a seat's view of it. They share a file because each makes the other."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import orjson

from osprey_env.core.one_game import placement
from osprey_env.core.one_game.json_text import views_as_json
from osprey_env.core.one_game.move import Move, code_of, move_from, refuse_action, refuse_move
from osprey_env.core.one_game.observation import FULL_STATE_HIGHS, Observation, observation_of
from osprey_env.core.one_game.public_state import Past, PublicState, copy_states
from osprey_env.core.one_game.tally import (
    ItemScore,
    Tally,
    has_classic_items,
    score_sheet,
    tie_breaks,
)
from osprey_env.core.one_game.view_reader import read_view
from osprey_env.core.one_game.view_text import tell_view
from osprey_env.core.ruleset.notation import ids_in, names_of, set_of
from osprey_env.core.ruleset.rules import (
    RULES_BYTES,
    Rules,
    blank_states,
    checked_rules,
    reward_number,
)
from osprey_env.core.seeds import MAX_DECK_NUMBER, draw_key, key_of
from osprey_env.core.unpickling import with_own_dtype
from osprey_env.engine import game_flow, single
from osprey_env.engine.actions import action_towards
from osprey_env.engine.cards import CARD_IDS
from osprey_env.engine.encoding import encode_everything
from osprey_env.engine.sampling import empty_world_counts
from osprey_env.engine.single import HALF_MADE, REFUSED, SCORED
from osprey_env.engine.state import DECK_END, STATE, empty_states, start_of
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import IllegalMove, OspreyError
from osprey_env.support.files import parse_json

Cards = Iterable[int | str]
_SHEET_START, _SHEET_END = start_of("scored_sweeps"), start_of("points")
_NUMPY_NUMBERS = np.integer, np.ndarray


class Game(PublicState):
    """A whole game, hidden cards included. Give an agent its `view`, never the game itself.

    It also has all that `PublicState` has.

    Args:
        rules: By default, two-player Osprey.
        seed: Seeds the dealer and every round's deck. None draws a fresh seed.
        deck: The whole pack for the first round, top card first, as ids or names.
        dealer: The first round's dealer. With a `deck`, it is seat 0 by default.
        deck_number: Which of the seed's games this is, numbered as in `Tables`.
    """

    __slots__ = ("_decks", "_has_extended_encoding", "_moves", "_players", "_seat", "just_scored")
    _seat: int

    def __init__(
        self,
        rules: Rules | None = None,
        seed: int | None = None,
        *,
        deck: Cards | None = None,
        dealer: int | None = None,
        deck_number: int = 0,
    ) -> None:
        state = blank_states(checked_rules(rules))
        number = whole_number("deck_number", deck_number, 0, MAX_DECK_NUMBER)
        single.start(state, key_of(seed), number)
        self._set_up(state, ())
        self._decks: tuple[bytes, ...] = (self._deck(),)
        if deck is not None or dealer is not None:
            state["dealer"] = self._checked_seat("dealer", 0 if dealer is None else dealer)
            self.deal_again(self._deck() if deck is None else deck)

    @classmethod
    def from_position(
        cls,
        rules: Rules,
        hands: Sequence[Cards],
        table: Cards,
        *,
        piles: Sequence[Cards] | None = None,
        pack: Cards | None = None,
        dealer: int = 0,
        last_capturer: int | None = None,
        round: int = 0,
        points: Sequence[int] | None = None,
        seed: int | None = None,
        sweeps: Sequence[int] | None = None,
    ) -> "Game":
        """A game in mid-round, with no history. The hand sizes say whose turn it is.

        `hands` and `piles` are by seat, and `points` and `sweeps` by side. `pack` is the undealt
        cards, top first. By default it is the cards not placed, shuffled by `seed`.
        """
        game = cls(rules, seed)
        state, dealer = game._state, game._checked_seat("dealer", dealer)
        placement.place_cards(state, game.rules, hands, table, piles, pack, dealer)
        placement.set_last_capturer(state, last_capturer)
        placement.set_points(state, game.rules, round, points)
        placement.set_sweeps(state, game.rules, sweeps)
        return cls._resume(state, (b"",) * game.round)

    @property
    def seat(self) -> int:
        """The seat to move."""
        return self._seat

    @property
    def hands(self) -> tuple[tuple[int, ...], ...]:
        """By seat, the ids of the cards that it holds."""
        return tuple(ids_in(hand) for hand in self._by_seat("hands"))

    @property
    def undealt(self) -> tuple[int, ...]:
        """The ids of the cards that are not dealt yet, top card first."""
        return tuple(self._state["deck"][0, DECK_END - self.pack_size :].tolist())

    @property
    def tallies(self) -> tuple[Tally, ...]:
        """`score_sheets` as one tuple for each side. It is for Osprey's four items only."""
        if self.score_sheets and not has_classic_items(self.rules):
            raise OspreyError("tallies hold Osprey's four items only; use score_sheets here")
        return tuple(map(Tally.of, self.score_sheets))

    @property
    def score_sheets(self) -> list[list[ItemScore]]:
        """By side and item, the round that the last move ended. Empty if it ended none."""
        if not self.just_scored or self.forfeiter is not None:
            return []
        return [score_sheet(self._state, side) for side in range(self.rules.sides)]

    def tie_breaks(self, side: int) -> dict[str, int]:
        """By item of the last score sheet, the side's cards of the set that breaks a tie."""
        return tie_breaks(self._state, side)

    @property
    def decks(self) -> tuple[tuple[int, ...], ...]:
        """The deck of each round begun. A game that began from a position or a sample has none."""
        return tuple(map(tuple, self._decks))

    @property
    def first_dealer(self) -> int:
        """The seat that dealt the first round."""
        return (self.dealer - self.round) % self._players

    @property
    def all_moves(self) -> tuple[Move, ...]:
        """The moves of every round. They are complete only if the game has its `decks`."""
        return (*itertools.chain(*self.earlier_rounds), *self.history)

    def view(self, seat: int | None = None) -> "View":
        """What a seat knows. By default it is the seat to move."""
        state = empty_states(1)
        single.take_view(self._state, self._seat_or_mover(seat), state)
        return View(state, self._past)

    def play(self, move: Move) -> None:
        """Make a whole move, in place of any half-made one. An illegal one changes nothing."""
        code = code_of(move)
        outcome, self._seat = single.play(self._state, code)
        if outcome == REFUSED:
            raise refuse_move(self._state, code)
        self._record_move(outcome, code)

    def step(self, action: int) -> Move | None:
        """Name one card. Return the move if that settled it, or None if the seat must go on."""
        if type(action) is np.int64:
            action = int(action)
        elif isinstance(action, _NUMPY_NUMBERS):
            action = action.item() if action.size == 1 else action
        if type(action) is int and 0 <= action < CARD_IDS:
            outcome, self._seat, code = single.step(self._state, action)
            if outcome == HALF_MADE:
                self.just_scored = False
                return None
            if outcome != REFUSED:
                self._record_move(outcome, code)
                return move_from(code)
        raise refuse_action(self._state, action)

    def spell(self, move: Move) -> list[int]:
        """The actions that make a legal move, from the start of the turn."""
        trial, actions = self.at_start_of_turn(), []
        trial.clone().play(move)
        while True:
            actions.append(action_towards(trial._state[0], code_of(move)))
            if trial.step(actions[-1]):
                return actions

    def at_start_of_turn(self) -> "Game":
        """A copy without any half-made move."""
        copy = self.clone()
        copy._state["named"] = 0
        return copy

    def forfeit(self) -> None:
        """End the game against the side to move.

        Its side gets 0 points for this round and, with `rounds`, for each that remains. For each of
        those, every other side gets the most that a round can score. That is 5 in Osprey. In other
        games it is all the points on the score sheet, plus a sweep for every two cards in the pack.
        """
        if self.is_over:
            raise IllegalMove("the game is over")
        game_flow.forfeit(self._state[0])
        self.just_scored = True

    def observe(self, seat: int | None = None) -> Observation:
        """A seat's observation and action mask. By default it is the seat to move."""
        return observation_of(self._state, self._seat_or_mover(seat), self._has_extended_encoding)

    def action_mask(self) -> np.ndarray:
        """int8[52]: 1 for each action of the seat to move."""
        mask = np.empty(CARD_IDS, np.int8)
        single.action_mask(self._state, mask)
        return mask

    def full_state(self) -> np.ndarray:
        """int8[1010], or [1078] in other games: the round with its hidden cards, for critics."""
        row = np.empty(len(FULL_STATE_HIGHS[self._has_extended_encoding]), np.int8)
        encode_everything(self._state[0], 0, row)
        return row

    def rewards(self, reward: str = "margin") -> np.ndarray:
        """float64[players]: what the last move, action or forfeit paid each seat."""
        paid, kind = np.zeros(self._players), reward_number(reward)
        if self.just_scored:
            single.rewards(self._state, kind, paid)
        return paid

    def deal_again(self, deck: Cards) -> None:
        """Replace the deck of a round in which nobody has moved."""
        order = placement.checked_deck(self.rules, deck)
        self._state["deck"][0, -len(order) :] = order
        game_flow.open_round(self._state[0])
        self._seat = self._state["seat"].item()
        self._decks = (*self._decks[:-1], self._deck())

    def replace_hands(self, hands: Sequence[Sequence[int]]) -> None:
        """Give the seats these hands, in a deal in which nobody has moved yet.

        The cards must come from the present hands and the pack. The others become the pack.
        """
        held = {card for hand in hands for card in hand}
        rest = sorted({*self.undealt, *itertools.chain(*self.hands)} - held)
        self._state["hands"][0, : self._players] = [set_of(hand) for hand in hands]
        self._state["deck"][0, DECK_END - len(rest) :] = rest
        self._decks = ()

    def run_kernel(self, kernel: Callable[..., Any], *arguments: object) -> Any:
        """Return `kernel(game, *arguments)`, which must not change the game."""
        return kernel(self._state, *arguments)

    def run_step(self, kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> float | None:
        """Run a `step_game` of `learner_steps.py`. Return the reward, or None for a refusal."""
        outcome, self._seat, count, reward = kernel(self._state, arguments)
        if outcome == REFUSED:
            return None
        self._moves += arguments[2][:count].tolist()
        self._end_turn(outcome)
        return reward

    def clone(self) -> "Game":
        """An independent copy."""
        copy = object.__new__(type(self))
        copy._set_up(copy_states(self._state), self._past)
        copy._decks = self._decks
        copy._moves, copy.just_scored = self._moves.copy(), self.just_scored
        return copy

    __copy__ = clone

    def __repr__(self) -> str:
        stage = "over" if self.is_over else f"seat {self.seat} to move"
        table = names_of(self.table)
        return f"<Game of {self.rules}: {stage}, table [{table}], points {self.points}>"

    @classmethod
    def _resume(cls, state: np.ndarray, past: Past) -> "Game":
        """Make a game that takes over `state` without copying it. Its `decks` are unknown."""
        game = object.__new__(cls)
        game._set_up(state, past)
        game._moves = game._history_codes()
        return game

    def _set_up(self, state: np.ndarray, past: Past) -> None:
        self._state, self._past = state, past
        self._seat = state["seat"].item()
        self._players: int = state["players"].item()
        self._has_extended_encoding: bool = state["has_extended_encoding"].item()
        # This says whether the last move, action or forfeit ended a round.
        self.just_scored = False
        # Clones share the tuples, so that cloning stays quick in a long game.
        self._decks = ()  # It holds each round's deck, or nothing if the first is unknown.
        # The engine's state drops a round's moves as soon as the round ends, so their codes are
        # kept here for `earlier_rounds`.
        self._moves: list[int] = []

    def _record_move(self, outcome: int, code: int) -> None:
        self._moves.append(code)
        self._end_turn(outcome)

    def _end_turn(self, outcome: int) -> None:
        self.just_scored = outcome == SCORED
        if self.just_scored and not self.is_over:
            self._decks += (self._deck(),) if self._decks else ()
            self._past, self._moves = (*self._past, np.array(self._moves).tobytes()), []

    def _deck(self) -> bytes:
        return self._state["deck"][0, -self._state["cards"].item().bit_count() :].tobytes()

    def _seat_or_mover(self, seat: int | None) -> int:
        if type(seat) is int and 0 <= seat < self._players:
            return seat
        return self._seat if seat is None else self._checked_seat("seat", seat)

    def _checked_seat(self, name: str, seat: int) -> int:
        return whole_number(name, seat, 0, self._players - 1)


class View(PublicState):
    """What one seat with perfect memory knows. It comes from `Game.view`.

    It is immutable and hashable, and holds no hidden card. It also has all that `PublicState` has.
    """

    __slots__ = ()

    def __init__(self, state: np.ndarray, past: Past = ()) -> None:
        # Pickles of 0.1.0 and 0.2.0 call this with states of their own layout.
        _set_state(self, state if state.dtype is STATE else with_own_dtype(state))
        _set_past(self, past)

    @property
    def seat(self) -> int:
        """The seat whose view this is."""
        return self._state["viewer"].item()

    @property
    def to_move(self) -> int:
        """The seat to move."""
        return self._state["seat"].item()

    @property
    def hand(self) -> tuple[int, ...]:
        """The ids of this seat's cards, in rising order."""
        return ids_in(self._state["hands"].item(0, self.seat))

    @property
    def named(self) -> tuple[int, ...]:
        """The cards that this seat has named in a half-made move."""
        return ids_in(self._state["named"].item())

    def observe(self) -> Observation:
        """The seat's observation and action mask."""
        return observation_of(self._state, self.seat, self._state["has_extended_encoding"].item())

    def text(self) -> str:
        """All that the seat knows, and its numbered moves, as plain lines for a prompt."""
        return tell_view(self)

    def as_dict(self) -> dict[str, Any]:
        """All that the seat knows, as JSON values, with cards by name. See `docs/programs.md`."""
        return orjson.loads(next(views_as_json(self._state, [self._past], self.rules)))

    @staticmethod
    def from_dict(fields: Mapping[str, Any] | str) -> "View":
        """The view with this `as_dict`, or its JSON text. An impossible position is refused."""
        return read_view(parse_json(fields) if isinstance(fields, str) else fields, Game)

    def sample(self, rng: np.random.Generator) -> Game:
        """A determinization: a game drawn uniformly from the deals that fit this view."""
        state = empty_states(1)
        single.sample(self._state, empty_world_counts(self._state), draw_key(rng), state)
        return Game._resume(state, self._past)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a View cannot be changed")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and self._key() == other._key() and self.rules == other.rules

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"<View of seat {self.seat}: [{names_of(self.hand)}] on [{names_of(self.table)}]>"

    def _key(self) -> tuple[bytes, Past]:
        """It leaves out the rules, whose bytes may differ, and the last round's score sheet."""
        state = self._state.tobytes()
        return state[RULES_BYTES:_SHEET_START] + state[_SHEET_END:], self._past


# `View.__setattr__` refuses every change, so `__init__` uses the slots' own setters, which are the
# quickest way round it.
_set_state, _set_past = (vars(PublicState)[name].__set__ for name in ("_state", "_past"))
