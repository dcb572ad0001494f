"""The kernels that Python calls often for one game.

`game` is an array of one state, because Numba passes an array faster than a lone record.
"""

import numpy as np

from osprey_env.engine import encoding, game_flow, sampling
from osprey_env.engine.actions import legal_actions, name_card
from osprey_env.engine.cards import only
from osprey_env.engine.history import list_history
from osprey_env.engine.listing import list_sorted
from osprey_env.engine.moves import MAX_MOVES, is_legal, set_table
from osprey_env.engine.rng import derive
from osprey_env.engine.scoring import pay
from osprey_env.engine.state import NO_MOVE, States, conceal
from osprey_env.jit.compiler import atomic
from osprey_env.jit.intrinsics import scratch, write_cards
from osprey_env.jit.signatures import Bytes, FloatRows, Floats, Ints

REFUSED, HALF_MADE, MOVED, SCORED = range(4)


@atomic
def start(game: States, key: int, deck_number: int) -> None:
    game_flow.start_game(game[0], derive(key, deck_number))


@atomic
def play(game: States, move: int) -> tuple[int, int]:
    """Make a move if it is legal. Return REFUSED, MOVED or SCORED, and the seat to move."""
    state = game[0]
    if state.is_over or not is_legal(state, move):
        return REFUSED, state.seat
    return SCORED if game_flow.play(state, move) else MOVED, state.seat


@atomic
def step(game: States, action: int) -> tuple[int, int, int]:
    """Take an action from 0 to 51 if it is legal.

    Return REFUSED, HALF_MADE, MOVED or SCORED; the seat to move; and the move made, or NO_MOVE.
    """
    state = game[0]
    if not legal_actions(state) & only(action):
        return REFUSED, state.seat, NO_MOVE
    move = name_card(state, action)
    if move == NO_MOVE:
        return HALF_MADE, state.seat, NO_MOVE
    return SCORED if game_flow.play(state, move) else MOVED, state.seat, move


@atomic
def rewards(game: States, reward: int, paid: Floats) -> None:
    pay(game[0], reward, paid)


@atomic
def legal_moves(game: States, found: Ints) -> int:
    """Write as many of the sorted moves as fit, and return how many there are."""
    moves = scratch(MAX_MOVES, np.int64)
    count = list_sorted(game[0], moves)
    for index in range(min(count, len(found))):
        found[index] = moves[index]
    return count


@atomic
def lay_out(game: States, table: int) -> None:
    set_table(game[0], table)


@atomic
def history(game: States, moves: Ints) -> int:
    return list_history(game[0], moves)


@atomic
def observe(game: States, seat: int, row: Bytes, mask: Bytes) -> None:
    state = game[0]
    encoding.encode(state, seat, row)
    write_cards(mask, legal_actions(state) if seat == state.seat else 0)


@atomic
def action_mask(game: States, mask: Bytes) -> None:
    write_cards(mask, legal_actions(game[0]))


@atomic
def take_view(game: States, seat: int, view: States) -> None:
    conceal(game[0], seat, view[0])


@atomic
def sample(view: States, world_counts: FloatRows, key: int, game: States) -> None:
    sampling.count_worlds(view[0], world_counts)
    sampling.sample_world(view[0], world_counts, key, game[0])
