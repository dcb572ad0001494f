"""A seat's view, less its history, as flat int8, and back.

Seats are counted from the observer: 0 is the observer, 1 the seat after it. Sides are likewise.
"""

from typing import Any

import numpy as np

from osprey_env.engine.cards import CARD_IDS, RANKS, of_rank
from osprey_env.engine.history import forget_moves
from osprey_env.engine.moves import capturers_of
from osprey_env.engine.scoring import MAX_POINTS
from osprey_env.engine.state import (
    DECK_END,
    HAND_SIZE,
    MAX_PLAYERS,
    MAX_ROUNDS,
    MIN_PLAYERS,
    NOBODY,
    OPTIONAL,
    TABLE_SIZE,
    TURNS,
    State,
    seat_after,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import as_record, clear, read_cards, size, write_cards, write_ranks

BASE = 100  # A number that can pass 127 takes two entries: hundreds, then the rest.
_UP_TO_MAX_ROUNDS = (MAX_ROUNDS // BASE, BASE - 1)
_UP_TO_MAX_POINTS = (MAX_POINTS // BASE, BASE - 1)

# Name, shape and highest value. Every entry is at least 0.
FIELDS: tuple[tuple[str, tuple[int, ...], int | tuple[int, int]], ...] = (
    ("hand", (CARD_IDS,), 1),
    ("table", (CARD_IDS,), 1),
    ("named", (CARD_IDS,), 1),
    ("piles", (MAX_PLAYERS, CARD_IDS), 1),
    ("barred", (MAX_PLAYERS, RANKS), 1),
    ("hand_sizes", (MAX_PLAYERS,), HAND_SIZE),
    ("to_move", (MAX_PLAYERS,), 1),
    ("dealer", (MAX_PLAYERS,), 1),
    ("last_capturer", (MAX_PLAYERS,), 1),
    ("pack", (), CARD_IDS - TABLE_SIZE - MIN_PLAYERS * HAND_SIZE),
    ("players", (), MAX_PLAYERS),
    ("sides", (), MAX_PLAYERS),
    ("capture", (OPTIONAL + 1,), 1),
    ("rounds", (2,), _UP_TO_MAX_ROUNDS),
    ("target", (2,), _UP_TO_MAX_POINTS),
    ("round", (2,), _UP_TO_MAX_ROUNDS),
    ("points", (MAX_PLAYERS, 2), _UP_TO_MAX_POINTS),
)
OBSERVATION = np.dtype([(name, np.int8, shape) for name, shape, _ in FIELDS])
OBSERVATION_SIZE = OBSERVATION.itemsize
OBSERVATION_HIGH = np.concatenate(
    [np.broadcast_to(np.int8(high), shape).ravel() for _, shape, high in FIELDS]  # type: ignore[arg-type]
)

# The state for centralised critics: one seat's observation, then what it hides.
SECRETS = np.dtype(
    [
        ("hands", np.int8, (MAX_PLAYERS, CARD_IDS)),
        ("named", np.int8, (CARD_IDS,)),
        ("places", np.int8, (CARD_IDS,)),  # For each card, 1 at the top of the pack; 0 if dealt.
    ]
)
FULL_STATE_HIGH = np.concatenate(
    [OBSERVATION_HIGH, np.ones(SECRETS.itemsize - CARD_IDS), np.full(CARD_IDS, TURNS)]
).astype(np.int8)


@inline
def _write_number(entries: np.ndarray, number: int) -> None:
    entries[0], entries[1] = number // BASE, number % BASE


@inline
def _read_number(entries: np.ndarray) -> int:
    return entries[0] * BASE + entries[1]


@inline
def _counted_from(viewer: int, seat: int, state: State) -> int:
    return seat - viewer + (state.players if seat < viewer else 0)


@inline
def encode(state: State, viewer: int, row: np.ndarray) -> None:
    """Write what `viewer` knows into a row of OBSERVATION_SIZE."""
    seen = as_record(row, OBSERVATION)
    clear(seen)
    write_cards(seen.hand, state.hands[viewer])
    write_cards(seen.table, state.table)
    if state.named and viewer == state.seat:
        write_cards(seen.named, state.named)

    seat = viewer
    for place in range(state.players):
        write_cards(seen.piles[place], state.piles[seat])
        write_ranks(seen.barred[place], state.barred[seat])
        seen.hand_sizes[place] = state.hand_sizes[seat]
        seat = seat_after(state, seat)
    seen.to_move[_counted_from(viewer, state.seat, state)] = not state.is_over
    seen.dealer[_counted_from(viewer, state.dealer, state)] = 1
    if state.last_capturer != NOBODY:
        seen.last_capturer[_counted_from(viewer, state.last_capturer, state)] = 1

    seen.pack, seen.players, seen.sides = state.pack, state.players, state.sides
    seen.capture[state.capture] = 1
    if state.target:
        _write_number(seen.target, state.target)
    else:
        _write_number(seen.rounds, state.rounds)
    if state.round or state.is_over:
        _write_number(seen.round, state.round)
        for place in range(state.sides):
            _write_number(seen.points[place], state.points[(viewer + place) % state.sides])


@kernel
def encode_everything(state: State, viewer: int, row: np.ndarray) -> None:
    """Write the whole round, hidden cards included, into a row as long as FULL_STATE_HIGH."""
    encode(state, viewer, row)
    secrets = as_record(row[OBSERVATION_SIZE:], SECRETS)
    clear(secrets)
    for seat in range(state.players):
        write_cards(secrets.hands[_counted_from(viewer, seat, state)], state.hands[seat])
    write_cards(secrets.named, state.named)
    for place in range(state.pack):
        secrets.places[state.deck[DECK_END - state.pack + place]] = place + 1


@inline
def _marked(flags: np.ndarray) -> int:
    for place in range(len(flags)):
        if flags[place]:
            return place
    return NOBODY


@inline
def _is_within_bounds(row: np.ndarray) -> bool:
    outside = False
    for index in range(OBSERVATION_SIZE):
        outside |= (row[index] < 0) | (row[index] > OBSERVATION_HIGH[index])
    return not outside


@kernel
def decode(row: np.ndarray, view: State) -> bool:
    """Make `view` the observer's view, as seat 0. Return whether kernels can safely use it."""
    seen: Any = as_record(row, OBSERVATION)
    clear(view)
    forget_moves(view)
    view.forfeiter = NOBODY
    view.hands[0], view.table = read_cards(seen.hand), read_cards(seen.table)
    view.capturers, view.named = capturers_of(view.table), read_cards(seen.named)

    in_hands = 0
    for seat in range(MAX_PLAYERS):
        view.piles[seat] = read_cards(seen.piles[seat])
        for rank in range(RANKS):
            view.barred[seat] |= of_rank(rank) if seen.barred[seat, rank] else 0
        view.hand_sizes[seat] = seen.hand_sizes[seat]
        view.points[seat] = _read_number(seen.points[seat])
        in_hands += seen.hand_sizes[seat]
    view.is_over = _marked(seen.to_move) == NOBODY
    view.seat = max(_marked(seen.to_move), 0)
    view.dealer, view.last_capturer = _marked(seen.dealer), _marked(seen.last_capturer)

    view.pack, view.players, view.sides = seen.pack, seen.players, seen.sides
    view.turn = TURNS - view.pack - in_hands
    view.capture, view.target = _marked(seen.capture), _read_number(seen.target)
    view.rounds = MAX_ROUNDS if view.target else _read_number(seen.rounds)
    view.round = _read_number(seen.round)
    return (
        _is_within_bounds(row)
        and view.round < view.rounds
        and MIN_PLAYERS <= view.sides <= view.players <= MAX_PLAYERS
        and max(view.seat, view.dealer, view.last_capturer) < view.players
        and min(view.dealer, view.capture, view.turn) >= 0
        and view.turn + size(view.hands[0]) <= TURNS
        and size(view.hands[0]) == view.hand_sizes[0] <= HAND_SIZE
        and view.hands[0] & view.table == 0
    )
