"""How a seat's view, without its history, is encoded as a flat int8 array, and decoded again.

Seats are counted from the observer: 0 is the observer, and 1 is the seat after it. Sides are
counted from the observer's side in the same way.
"""

from typing import TypeAlias

import numpy as np

from osprey_env.engine.cards import CARD_IDS, RANKS, of_rank
from osprey_env.engine.definitions import definition_of
from osprey_env.engine.history import forget_moves
from osprey_env.engine.moves import set_table
from osprey_env.engine.scoring import MAX_TARGET
from osprey_env.engine.state import (
    CLASSIC_GAME,
    CLASSIC_HAND_SIZE,
    CLASSIC_TABLE_SIZE,
    DECK_END,
    MAX_HAND_SIZE,
    MAX_PLAYERS,
    MAX_ROUNDS,
    MAX_SWEEP,
    MAX_TABLE_SIZE,
    MAX_TURNS,
    MIN_PLAYERS,
    NOBODY,
    OPTIONAL,
    State,
    counted_from,
    full_deal,
    seat_after,
    seats_of,
    settle_rules,
    sides_of,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import as_record, clear, read_cards, size, write_cards, write_ranks
from osprey_env.jit.signatures import Record

BASE = 100  # A number that can pass 127 takes two entries: its hundreds, and what is left over.
_CLASSIC_TURNS = CARD_IDS - CLASSIC_TABLE_SIZE
_BYTE = 127
CODES = _BYTE + 1  # The entry `variant` can show this many games.
NO_ROW = -1

# Each field of a layout has a shape and a highest value.
Fields: TypeAlias = dict[str, tuple[tuple[int, ...], int | tuple[int, int]]]


def _up_to(most: int) -> tuple[int, int]:
    """The highest values of the two entries that encode a number of at most `most`."""
    return most // BASE, BASE - 1


def _fields(hand_size: int, pack: int, points: int) -> Fields:
    return {
        "hand": ((CARD_IDS,), 1),
        "table": ((CARD_IDS,), 1),
        "named": ((CARD_IDS,), 1),
        "piles": ((MAX_PLAYERS, CARD_IDS), 1),
        "barred": ((MAX_PLAYERS, RANKS), 1),
        "hand_sizes": ((MAX_PLAYERS,), hand_size),
        "to_move": ((MAX_PLAYERS,), 1),
        "dealer": ((MAX_PLAYERS,), 1),
        "last_capturer": ((MAX_PLAYERS,), 1),
        "pack": ((), pack),
        "players": ((), MAX_PLAYERS),
        "sides": ((), MAX_PLAYERS),
        "capture": ((OPTIONAL + 1,), 1),
        "rounds": ((2,), _up_to(MAX_ROUNDS)),
        "target": ((2,), _up_to(MAX_TARGET)),
        "round": ((2,), _up_to(MAX_ROUNDS)),
        "points": ((MAX_PLAYERS, 2), _up_to(points)),
    }


def _secret_fields(places: int) -> Fields:
    """The fields that an observation hides, and that the full state adds.

    `places` gives each card's place in the pack, from 1 at the top, or 0 if it is not in the pack.
    """
    flags = {"hands": ((MAX_PLAYERS, CARD_IDS), 1), "named": ((CARD_IDS,), 1)}
    return {**flags, "places": ((CARD_IDS,), places)}


def _record_of(fields: Fields) -> np.dtype:
    return np.dtype([(name, np.int8, shape) for name, (shape, _) in fields.items()])


def _highs_of(*parts: Fields) -> np.ndarray:
    fields = (field for part in parts for field in part.values())
    return np.concatenate([np.full(shape, high, np.int8) for shape, high in fields], None)


CLASSIC_FIELDS = _fields(
    CLASSIC_HAND_SIZE, _CLASSIC_TURNS - MIN_PLAYERS * CLASSIC_HAND_SIZE, MAX_TARGET
)
_GENERAL = _fields(MAX_HAND_SIZE, MAX_TURNS - MIN_PLAYERS, BASE**2 - 1)
APPENDED_FIELDS: Fields = {  # Every game but the classic one appends these fields.
    "cards": ((CARD_IDS,), 1),
    "variant": ((), _BYTE),
    "hand_size": ((), MAX_HAND_SIZE),
    "table_size": ((), MAX_TABLE_SIZE),
    "sweep": ((), MAX_SWEEP),
    "sweeps": ((MAX_PLAYERS,), MAX_TURNS),
    "ten_thousands": ((MAX_PLAYERS,), _BYTE),  # These are the highest digits of each side's points.
}
OBSERVATION, APPENDED, SECRETS = map(
    _record_of, (CLASSIC_FIELDS, APPENDED_FIELDS, _secret_fields(0))
)
EXTENDED_OBSERVATION = _record_of(_GENERAL | APPENDED_FIELDS)
OBSERVATION_SIZE = OBSERVATION.itemsize
# `encode` overwrites the sets of cards, clears only the entries after them, and writes the hands'
# sizes as one word. That makes a step at six players 10% faster.
_SETS_SIZE = dict(OBSERVATION.fields or {})["barred"][1]
_AFTER_SETS = np.dtype([("entries", np.int8, (OBSERVATION_SIZE - _SETS_SIZE,))])
_WORD = np.dtype([("word", "<i8")])
_FULL_STATE_SIZE = OBSERVATION_SIZE + SECRETS.itemsize

# These are the entries' upper bounds. The lower bound of every entry is 0.
OBSERVATION_HIGH = _highs_of(CLASSIC_FIELDS)
EXTENDED_OBSERVATION_HIGH = _highs_of(_GENERAL, APPENDED_FIELDS)
FULL_STATE_HIGH = _highs_of(CLASSIC_FIELDS, _secret_fields(_CLASSIC_TURNS))
EXTENDED_FULL_STATE_HIGH = _highs_of(_GENERAL, _secret_fields(MAX_TURNS), APPENDED_FIELDS)


@inline
def _write_number(entries: np.ndarray, number: int) -> None:
    if number < BASE:  # Most numbers are this small, and dividing is slow.
        entries[1] = number
    else:
        entries[0], entries[1] = number // BASE % BASE, number % BASE


@inline
def _read_number(entries: np.ndarray) -> int:
    return entries[0] * BASE + entries[1]


@kernel
def _append(state: State, viewer: int, entries: np.ndarray) -> None:
    seen = as_record(entries, APPENDED)
    clear(seen)
    write_cards(seen.cards, state.cards)
    seen.variant, seen.sweep = definition_of(state).code, state.sweep
    seen.hand_size, seen.table_size = state.hand_size, state.table_size
    side = viewer % state.sides
    for place in sides_of(state):
        seen.sweeps[place] = state.sweeps[side]
        seen.ten_thousands[place] = state.points[side] // BASE**2 if state.round else 0
        side = side + 1 if side + 1 < state.sides else 0


@inline
def encode(state: State, viewer: int, row: np.ndarray) -> None:
    """Write what `viewer` knows into a row as long as OBSERVATION or EXTENDED_OBSERVATION."""
    if len(row) > OBSERVATION_SIZE:
        _append(state, viewer, row[OBSERVATION_SIZE:])
    seen = as_record(row, OBSERVATION)
    write_cards(seen.hand, state.hands[viewer])
    write_cards(seen.table, state.table)
    write_cards(seen.named, state.named if viewer == state.seat else 0)
    for place in range(state.players, MAX_PLAYERS):
        write_cards(seen.piles[place], 0)
    clear(as_record(seen.barred, _AFTER_SETS))

    seat, hand_sizes = viewer, 0
    for place in seats_of(state):
        write_cards(seen.piles[place], state.piles[seat])
        write_ranks(seen.barred[place], state.barred[seat])
        hand_sizes |= state.hand_sizes[seat] << 8 * place
        seat = seat_after(state, seat)
    # The order matters: `write_ranks` spills zeros onto the sizes, and the sizes onto `to_move`.
    as_record(seen.hand_sizes, _WORD).word = hand_sizes
    seen.to_move[counted_from(viewer, state.seat, state)] = not state.is_over
    seen.dealer[counted_from(viewer, state.dealer, state)] = 1
    if state.last_capturer != NOBODY:
        seen.last_capturer[counted_from(viewer, state.last_capturer, state)] = 1

    seen.pack, seen.players, seen.sides = state.pack, state.players, state.sides
    seen.capture[state.capture] = 1
    if state.target:
        _write_number(seen.target, state.target)
    else:
        _write_number(seen.rounds, state.rounds)
    if state.round or state.is_over:
        _write_number(seen.round, state.round)
        for place in sides_of(state):
            _write_number(seen.points[place], state.points[(viewer + place) % state.sides])


@kernel
def encode_everything(state: State, viewer: int, row: np.ndarray) -> None:
    """Write the whole round, hidden cards included, for centralised critics."""
    encode(state, viewer, row[:OBSERVATION_SIZE])
    if len(row) > _FULL_STATE_SIZE:
        _append(state, viewer, row[_FULL_STATE_SIZE:])
    secrets = as_record(row[OBSERVATION_SIZE:], SECRETS)
    clear(secrets)
    for seat in seats_of(state):
        write_cards(secrets.hands[counted_from(viewer, seat, state)], state.hands[seat])
    write_cards(secrets.named, state.named)
    for place in range(state.pack):
        secrets.places[state.deck[DECK_END - state.pack + place]] = place + 1


@inline
def _marked(flags: np.ndarray) -> int:
    """The index of the first flag that is set, or NOBODY if none is."""
    for place in range(len(flags)):
        if flags[place]:
            return place
    return NOBODY


@kernel
def _is_within_bounds(row: np.ndarray) -> bool:
    outside = False
    highs = EXTENDED_OBSERVATION_HIGH if len(row) > OBSERVATION_SIZE else OBSERVATION_HIGH
    for index in range(len(row)):
        outside |= (row[index] < 0) | (row[index] > highs[index])
    return not outside


@inline
def _decode_game(row: np.ndarray, view: State) -> None:
    view.cards, view.variant, view.hand_size, view.table_size, view.sweep = CLASSIC_GAME
    if len(row) > OBSERVATION_SIZE:
        seen: Record = as_record(row[OBSERVATION_SIZE:], APPENDED)
        view.cards, view.variant, view.sweep = read_cards(seen.cards), seen.variant, seen.sweep
        view.hand_size, view.table_size = seen.hand_size, seen.table_size
        for side in range(MAX_PLAYERS):
            view.sweeps[side] = seen.sweeps[side]
            view.points[side] = seen.ten_thousands[side] * BASE**2


@kernel
def decode(row: np.ndarray, definitions: np.ndarray, view: State) -> bool:
    """Rebuild the observer's view, as seat 0, from `row`. Return whether it is safe for kernels.

    `definitions` has the row of DEFINITIONS for each of the CODES, or NO_ROW.
    """
    seen: Record = as_record(row, OBSERVATION)
    clear(view)
    forget_moves(view)
    _decode_game(row, view)
    view.players, view.sides, view.forfeiter = seen.players, seen.sides, NOBODY
    if not (_is_within_bounds(row) and definitions[view.variant] != NO_ROW and full_deal(view)):
        return False
    view.variant = definitions[view.variant]
    settle_rules(view)
    view.hands[0], view.named = read_cards(seen.hand), read_cards(seen.named)
    set_table(view, read_cards(seen.table))

    in_hands = 0
    for seat in range(MAX_PLAYERS):
        view.piles[seat] = read_cards(seen.piles[seat])
        for rank in range(RANKS):
            view.barred[seat] |= of_rank(rank) if seen.barred[seat, rank] else 0
        view.hand_sizes[seat] = seen.hand_sizes[seat]
        view.points[seat] += _read_number(seen.points[seat])
        in_hands += seen.hand_sizes[seat]
    view.is_over = _marked(seen.to_move) == NOBODY
    view.seat = max(_marked(seen.to_move), 0)
    view.dealer, view.last_capturer = _marked(seen.dealer), _marked(seen.last_capturer)

    view.pack, view.turn = seen.pack, view.turns - seen.pack - in_hands
    view.capture, view.target = _marked(seen.capture), _read_number(seen.target)
    view.rounds = MAX_ROUNDS if view.target else _read_number(seen.rounds)
    view.round = _read_number(seen.round)
    return (
        view.round < view.rounds
        and MIN_PLAYERS <= view.sides <= view.players <= MAX_PLAYERS
        and max(view.seat, view.dealer, view.last_capturer) < view.players
        and min(view.dealer, view.capture, view.turn) >= 0
        and view.turn + size(view.hands[0]) <= view.turns
        and size(view.hands[0]) == view.hand_sizes[0] <= view.hand_size
        and view.hands[0] & view.table == 0
        and (view.hands[0] | view.table) & ~view.cards == 0
        and view.cards & ~definition_of(view).known_cards == 0
    )
