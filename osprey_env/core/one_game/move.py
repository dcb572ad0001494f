"""Moves as Python values, and why one is illegal."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from osprey_env.core.ruleset.notation import NAMES, distinct_ids, ids_in, names_of, set_of
from osprey_env.core.ruleset.packs import advising_on, check_in_pack
from osprey_env.core.ruleset.rules import blank_states, rules_from, rules_of
from osprey_env.engine import moves as engine
from osprey_env.engine import single
from osprey_env.engine.actions import legal_actions
from osprey_env.engine.cards import ALL_CARDS, CARD_IDS, FACE_CARDS, SET_BITS, total_value, value_of
from osprey_env.support.errors import IllegalMove, OspreyError, brief


@dataclasses.dataclass(frozen=True, order=True, slots=True, init=False)
class Move:
    """A card played, with what it captures. Give the cards as ids or as names.

    Moves sort by the card played, and then by the highest card that only one of them captures.
    """

    card: int = dataclasses.field(compare=False)
    """The id of the card played."""
    captured: tuple[int, ...] = dataclasses.field(compare=False)
    """The ids of the cards captured, in rising order. There are none if the card is laid."""
    _code: int = dataclasses.field(init=False, repr=False)

    def __init__(self, card: int | str, captured: Iterable[int | str] = ()) -> None:
        try:
            (played,) = distinct_ids("the move", [card])
            taken = sorted(distinct_ids("the capture", captured))
        except OspreyError as error:
            raise IllegalMove(str(error)) from None
        _set_fields(self, played << SET_BITS | set_of(taken))

    @classmethod
    def parse(cls, text: str) -> "Move":
        """Read a move as `str` writes it: `lay Jd`, or `10s takes 7d 2h As`. Case is ignored."""
        unnumbered = re.sub(r"^\s*\d+[.)]", "", text) if isinstance(text, str) else ""
        words = re.findall(r"[^\s,.!+&*`'\"]+", unnumbered.lower())
        words = [word for word in words if word not in ("and", "the")]
        match words:
            case ["lay", played]:
                return cls(played)
            case [played, "takes" | "take" | "captures", first, *others]:
                return cls(played, [first, *others])
        raise IllegalMove(f"{brief(text)} is not a move like 'lay Jd' or '10s takes 7d 2h As'")

    def __str__(self) -> str:
        if not self.captured:
            return f"lay {NAMES[self.card]}"
        return f"{NAMES[self.card]} takes {names_of(reversed(self.captured))}"


def legal_moves(
    hand: Iterable[int],
    table: Iterable[int],
    capture: str | None = None,
    *,
    variant: str | Mapping[str, Any] = "osprey",
) -> list[Move]:
    """The sorted moves of any hand on any table. By default, `capture` is the variant's."""
    rules = rules_from(None, {"variant": variant, "capture": capture})
    with advising_on(definition := rules.definition, definition.cards):
        held = set_of(distinct_ids("the hand", hand))
        lying = set_of(distinct_ids("the table", table))
    if held & lying:
        raise OspreyError(f"{names_of(ids_in(held & lying))} is in the hand and on the table")
    for where, cards in (("the hand", held), ("the table", lying)):
        check_in_pack(definition, rules.engine_form.cards, where, cards)
    game = blank_states(rules)
    game["hands"][0, 0] = held
    single.lay_out(game, lying)
    codes = np.empty(engine.MAX_MOVES_OF_CARD * held.bit_count(), np.int64)
    return sorted(map(move_from, codes[: engine.list_moves(game[0], codes)].tolist()))


def moves_in(game: np.ndarray, capacity: int = 16) -> list[Move]:
    """The legal moves of the one engine state in `game`.

    `capacity` is a guess at their number. If there are more, they are listed again.
    """
    codes = np.empty(capacity, np.int64)
    count = single.legal_moves(game, codes)
    return [*map(move_from, codes.tolist()[:count])] if count <= capacity else moves_in(game, count)


@functools.lru_cache(maxsize=1 << 15)
def move_from(code: int) -> Move:
    """The `Move` that one of the engine's move codes stands for."""
    return _set_fields(object.__new__(Move), code)


def captures(codes: np.ndarray) -> np.ndarray:
    """For each move's code, whether the move takes any card."""
    return codes % (1 << SET_BITS) > 0


def code_of(move: object) -> int:
    if not isinstance(move, Move):
        raise IllegalMove(f"expected a Move, not {brief(move)}")
    return move._code


def refuse_move(game: np.ndarray, code: int) -> IllegalMove:
    """Return an error that says why the engine refused this move."""
    if game[0]["is_over"]:
        return IllegalMove("the game is over")
    if not 0 <= code >> SET_BITS < CARD_IDS:
        return IllegalMove(f"{code} is not a move")
    move = move_from(code)
    return IllegalMove(f"{move} is illegal: {_why_illegal(game, move)}")


def refuse_action(game: np.ndarray, action: object) -> IllegalMove:
    """Return an error that says why the engine refused this action."""
    state = game[0]
    if state["is_over"]:
        return IllegalMove("the game is over")
    if not isinstance(action, int) or isinstance(action, bool) or not 0 <= action < CARD_IDS:
        return IllegalMove(f"an action is a card id from 0 to 51, not {brief(action)}")
    if state["named"]:
        named = ids_in(int(state["named"]))
        fault = f"it does not continue the move that began with {names_of(reversed(named))}"
    else:
        fault = _why_illegal(game, Move(action))
    choices = names_of(ids_in(legal_actions(state)))
    return IllegalMove(f"{NAMES[action]} is illegal: {fault}; the choices are {choices}")


def _why_illegal(game: np.ndarray, move: Move) -> str:
    state, name, captured = game[0], NAMES[move.card], set_of(move.captured)
    rules, fault = rules_of(game), engine.fault_of(state, move._code)
    try:
        rules.check_in_pack("it", {move.card, *move.captured})
    except OspreyError as error:
        return str(error)
    if fault in (engine.NO_LAYING, engine.EQUAL_FIRST, engine.NOT_FEWEST):
        captures = [other for other in moves_in(game) if other.captured]
        example = min(captures, key=lambda other: other.card != move.card)
        if fault == engine.EQUAL_FIRST:
            return f"an equal card comes before a sum, as in {example}"
        if fault == engine.NOT_FEWEST:
            return f"a card must take a group of the fewest cards, as in {example}"
        return f'under capture="{rules.capture}" {name} cannot be laid, because {example}'
    absent, faces = (names_of(ids_in(captured & c)) for c in (~int(state["table"]), FACE_CARDS))
    clearable = names_of(ids_in(engine.clearable(state, state["table"]))) or "nothing"
    value, total, found = value_of(move.card), rules.definition.total, total_value(captured)
    wanted = f"needs {total - value} to make {total}" if total else f"counts {value}"
    return {
        engine.NOT_HELD: f"seat {state['seat']} does not hold {name}",
        engine.NOT_ON_TABLE: f"the table does not hold {absent}",
        engine.NO_MATCH: f"{name} takes exactly one card of its own rank",
        engine.FACE_IN_SUM: f"{faces} cannot be part of a sum",
        engine.WRONG_SUM: f"the captured cards add up to {found}, and {name} {wanted}",
        engine.NOT_ALL: f"{name} takes all the number cards and those that clear, here {clearable}",
    }[fault]


def _set_fields(move: Move, code: int) -> Move:
    object.__setattr__(move, "card", code >> SET_BITS)
    object.__setattr__(move, "captured", ids_in(code & ALL_CARDS))
    object.__setattr__(move, "_code", code)
    return move
