"""The kernels that Python calls for many games at once. Each array has a row for each game."""

from typing import Annotated

import numpy as np

from osprey_env.engine.actions import NO_ACTION, legal_actions, name_card
from osprey_env.engine.cards import CARD_IDS, nth, only
from osprey_env.engine.encoding import OBSERVATION_SIZE, decode, encode, encode_everything
from osprey_env.engine.game_flow import (
    forfeit,
    next_round,
    play_in_round,
    skip_forced_moves,
    start_game,
)
from osprey_env.engine.history import list_history
from osprey_env.engine.moves import MAX_MOVES, is_legal, list_moves, random_move
from osprey_env.engine.rng import derive, pick
from osprey_env.engine.sampling import count_worlds, sample_world
from osprey_env.engine.scoring import item_points, pay, share_of_win
from osprey_env.engine.state import NO_MOVE, NOBODY, State, States, conceal, sides_of, start_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, prefetch, scratch, size, write_cards
from osprey_env.jit.signatures import (
    ArrayOf,
    Bools,
    ByteRows,
    Bytes,
    FloatRows,
    IntRows,
    Ints,
    Record,
)

ALL_FINE = -1  # A kernel that looks for the first bad row returns this if it finds none.
FORFEIT = -2  # This code, given in place of a move, forfeits the game.

# Each table keeps a slot beside its game. The legal actions are here, away from the large state, so
# that checking or picking every table's action reads little memory.
SLOT = np.dtype([("legal", np.int64), ("deck_number", np.int64)])

# All the tables share one such record. A finished table starts again `deck_stride` decks later, or
# stays finished if that is 0.
SHARED = np.dtype([(name, np.int64) for name in ("key", "deck_stride", "reward", "skips_forced")])

Slots = Annotated[np.ndarray, ArrayOf(SLOT)]
Shared = Annotated[np.ndarray, ArrayOf(SHARED)]


_CACHE_LINE, _AHEAD = 64, 6
# An observation reads only the first _SEEN_BYTES of a state, and most moves touch only the first
# _BUSY_BYTES.
_SEEN_BYTES, _BUSY_BYTES = start_of("captured_on"), start_of("deck")


@inline
def fetch_ahead(array: np.ndarray, index: int, length: int) -> None:
    """Prefetch the start of a later table's row, or a large batch would wait on memory."""
    for offset in range(0, length + _CACHE_LINE - 1, _CACHE_LINE):
        prefetch(array, index + _AHEAD, offset)


@inline
def start(state: State, slot: Record, shared: Record, deck_number: int) -> None:
    start_game(state, derive(shared.key, deck_number))
    if shared.skips_forced:
        skip_forced_moves(state, False)
    slot.deck_number, slot.legal = deck_number, legal_actions(state)


@kernel
def restart(
    shared: Shared,
    states: States,
    slots: Slots,
    tables: Ints,
    deck_numbers: Ints,
) -> None:
    """Start a new game at each of `tables`, from its entry of `deck_numbers`."""
    for index, table in enumerate(tables):
        start(states[table], slots[table], shared[0], deck_numbers[index])


@kernel
def refresh(states: States, slots: Slots) -> None:
    """Bring each slot's legal actions up to date with its table's state."""
    for table, state in enumerate(states):
        slots[table].legal = legal_actions(state)


@inline
def allows(legal: int, action: int) -> bool:
    return 0 <= action < CARD_IDS and legal & only(action) != 0


@kernel
def first_illegal_action(slots: Slots, actions: Ints) -> int:
    for table, action in enumerate(actions):
        if not allows(slots[table].legal, action) and action != NO_ACTION:
            return table
    return ALL_FINE


@kernel
def first_illegal_move(states: States, tables: Ints, moves: Ints) -> int:
    """The index of the first of `moves` that is illegal at its entry of `tables`, or ALL_FINE."""
    for index, table in enumerate(tables):
        state, move = states[table], moves[index]
        if state.is_over or not (move == FORFEIT or is_legal(state, move)):
            return index
    return ALL_FINE


@inline
def take_turn(
    state: State,
    slot: Record,
    settings: Record,
    is_move: bool,
    choice: int,
    table: int,
    rewards: FloatRows,
    finished: Bools,
    is_new_round: Bools,
    last_rounds: IntRows,
) -> None:
    if choice == FORFEIT:
        forfeit(state)
        scored = True
    else:
        move = choice if is_move else name_card(state, choice)
        scored = move != NO_MOVE and play_in_round(state, move)
        if settings.skips_forced and not scored:
            scored = skip_forced_moves(state, True)
    if scored:
        pay(state, settings.reward, rewards[table])
        finished[table] = state.is_over
        if not state.is_over:
            is_new_round[table] = True
            _go_on(state, settings, last_rounds[table])
        elif settings.deck_stride:
            start(state, slot, settings, slot.deck_number + settings.deck_stride)
    slot.legal = legal_actions(state)


@inline
def _show(state: State, slot: Record, seat: int, row: np.ndarray, mask: np.ndarray) -> None:
    encode(state, seat, row)
    write_cards(mask, slot.legal if seat == state.seat else 0)


@kernel
def advance(
    shared: Shared,
    are_moves: bool,
    states: States,
    slots: Slots,
    choices: Ints,
    rewards: FloatRows,
    finished: Bools,
    is_new_round: Bools,
    last_rounds: IntRows,
) -> None:
    """Take a legal action at each table, or a whole move if `are_moves` is set.

    Where a game goes on to a new round, `is_new_round` is set, and `last_rounds` gets the moves of
    the round that ended.
    """
    rewards[:], finished[:] = 0, False
    settings = shared[0]
    for table, choice in enumerate(choices):
        fetch_ahead(states, table, _BUSY_BYTES)
        if choice != NO_ACTION:
            outputs = rewards, finished, is_new_round, last_rounds
            take_turn(states[table], slots[table], settings, are_moves, choice, table, *outputs)


@kernel
def advance_and_observe(
    shared: Shared,
    are_moves: bool,
    states: States,
    slots: Slots,
    choices: Ints,
    rewards: FloatRows,
    finished: Bools,
    is_new_round: Bools,
    last_rounds: IntRows,
    seats: Bytes,
    rows: ByteRows,
    masks: ByteRows,
    viewers: Ints,
) -> None:
    """Do as `advance` and then `observe` do, while each table is still in the cache."""
    rewards[:], finished[:] = 0, False
    settings = shared[0]
    for table, choice in enumerate(choices):
        fetch_ahead(states, table, _BUSY_BYTES)
        fetch_ahead(rows, table, OBSERVATION_SIZE)
        state, slot = states[table], slots[table]
        if choice != NO_ACTION:
            outputs = rewards, finished, is_new_round, last_rounds
            take_turn(state, slot, settings, are_moves, choice, table, *outputs)
        seat = viewers[table] = state.seat if seats[table] == NOBODY else seats[table]
        _show(state, slot, seat, rows[table], masks[table])


@kernel
def _go_on(state: State, shared: Record, last_round: np.ndarray) -> None:
    """Write the finished round's moves to `last_round`, and start the next round."""
    list_history(state, last_round)
    next_round(state)
    if shared.skips_forced:
        skip_forced_moves(state, False)


@kernel
def play_out_at_random(
    shared: Shared, states: States, slots: Slots, keys: Ints, rewards: FloatRows
) -> None:
    """Finish each game of one round, with uniformly random moves."""
    settings = shared[0]
    for table, key in enumerate(keys):
        state, slot = states[table], slots[table]
        if not state.is_over and state.rounds == 1:
            while not play_in_round(state, random_move(state, derive(key, state.turn))):
                pass
            _settle(state, slot, settings, rewards[table])


@kernel
def settle(shared: Shared, states: States, slots: Slots, rewards: FloatRows) -> None:
    """Pay for, and perhaps replace, each game of one round that another kernel has finished."""
    for table, slot in enumerate(slots):
        if slot.legal:
            _settle(states[table], slot, shared[0], rewards[table])


@inline
def _settle(state: State, slot: Record, settings: Record, rewards: np.ndarray) -> None:
    pay(state, settings.reward, rewards)
    slot.legal = 0
    if settings.deck_stride:
        start(state, slot, settings, slot.deck_number + settings.deck_stride)


@kernel
def observe_everything(states: States, seats: Bytes, rows: ByteRows) -> None:
    """Encode each whole state from its entry of `seats`, where NOBODY means the seat to move."""
    for table, state in enumerate(states):
        encode_everything(
            state, state.seat if seats[table] == NOBODY else seats[table], rows[table]
        )


@kernel
def observe(
    states: States,
    slots: Slots,
    seats: Bytes,
    rows: ByteRows,
    masks: ByteRows,
    viewers: Ints,
) -> None:
    """Write the observation and mask of each of `seats`, where NOBODY means the seat to move."""
    for table, state in enumerate(states):
        fetch_ahead(states, table, _SEEN_BYTES)
        fetch_ahead(rows, table, OBSERVATION_SIZE)
        seat = viewers[table] = state.seat if seats[table] == NOBODY else seats[table]
        _show(state, slots[table], seat, rows[table], masks[table])


@kernel
def random_actions(key: int, first_table: int, slots: Slots, actions: Ints) -> None:
    for table, slot in enumerate(slots):
        index = pick(derive(key, first_table + table), size(slot.legal))
        actions[table] = nth(slot.legal, index) if slot.legal else NO_ACTION


@kernel
def take_views(states: States, tables: Ints, seats: Ints, views: States) -> None:
    """Copy what each of `seats` knows at its table, where NOBODY means the seat to move."""
    for index, table in enumerate(tables):
        state = states[table]
        conceal(state, state.seat if seats[index] == NOBODY else seats[index], views[index])


@kernel
def gather(states: States, tables: Ints, copies: States) -> None:
    """Copy states[tables] into `copies`, many times faster than NumPy copies records."""
    for index, table in enumerate(tables):
        copy(copies[index], states[table])


@kernel
def sample_worlds(views: States, world_counts: FloatRows, keys: IntRows, worlds: States) -> None:
    """Draw a world from each of `keys`, which has a row for each view."""
    for index, view in enumerate(views):
        count_worlds(view, world_counts)
        for place, key in enumerate(keys[index]):
            sample_world(view, world_counts, key, worlds[index * keys.shape[1] + place])


@kernel
def branch(states: States, parents: Ints, moves: Ints, copies: States) -> None:
    """Copy states[parents] into `copies`, and make the matching legal move in each copy."""
    for index, parent in enumerate(parents):
        copy(copies[index], states[parent])
        play_in_round(copies[index], moves[index])


@kernel
def shares_of_win(states: States, shares: FloatRows) -> None:
    for table, state in enumerate(states):
        for side in sides_of(state):
            shares[table, side] = share_of_win(state, side)


@kernel
def derive_keys(keys: Ints, children: Ints) -> None:
    """Replace each entry of `children`, which is a child's number, by that child of its key."""
    for index, key in enumerate(keys):
        children[index] = derive(key, children[index])


@kernel
def random_moves(views: States, keys: Ints, moves: Ints) -> None:
    for index, view in enumerate(views):
        moves[index] = random_move(view, derive(keys[index], 0))


@kernel
def observe_views(views: States, rows: ByteRows, masks: ByteRows) -> None:
    for index, view in enumerate(views):
        encode(view, view.viewer, rows[index])
        write_cards(masks[index], legal_actions(view))


@kernel
def name_cards(views: States, actions: Ints, moves: Ints) -> int:
    """Take an action in each view, and write the move that it completes, or NO_MOVE.

    Stop at the first illegal action and return its row. Return ALL_FINE if there is none.
    """
    for index, view in enumerate(views):
        if not allows(legal_actions(view), actions[index]):
            return index
        moves[index] = name_card(view, actions[index])
    return ALL_FINE


@kernel
def decode_observations(rows: ByteRows, definitions: Ints, views: States) -> int:
    """Decode each row into a view. Return the first row that is no observation, or ALL_FINE."""
    for index, view in enumerate(views):
        if not decode(rows[index], definitions, view):
            return index
    return ALL_FINE


@kernel
def rank_moves(
    states: np.ndarray, tables: np.ndarray, moves: np.ndarray, ranks: np.ndarray
) -> None:
    """Add to `ranks`, at each of `tables`, the index of its move among the sorted legal moves."""
    legal = scratch(MAX_MOVES, np.int64)
    for index, table in enumerate(tables):
        for other in legal[: list_moves(states[table], legal)]:
            ranks[table] += other < moves[index]


@kernel
def add_point_sources(
    states: States, tables: Ints, items: Ints, sources: Annotated[np.ndarray, ArrayOf(np.int64, 3)]
) -> None:
    """Add each side's points for these `items` in the round just scored, at each of `tables`."""
    for table in tables:
        for side in sides_of(states[table]):
            for column, item in enumerate(items):
                sources[table, side, column] += item_points(states[table], side, item)
