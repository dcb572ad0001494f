"""What Python calls often for one game. `game` is an array of one state, which passes fastest."""

import numpy as np

from osprey_env.engine import course, encoding, sampling
from osprey_env.engine.actions import legal_actions, name_card
from osprey_env.engine.cards import only
from osprey_env.engine.chance import derive
from osprey_env.engine.history import list_history
from osprey_env.engine.listing import list_sorted
from osprey_env.engine.moves import MAX_MOVES, is_legal, set_table
from osprey_env.engine.scoring import pay
from osprey_env.engine.state import NO_MOVE, conceal
from osprey_env.jit.compiler import atomic
from osprey_env.jit.intrinsics import scratch, write_cards

REFUSED, HALF_MADE, MOVED, SCORED = range(4)


@atomic
def start(game: np.ndarray, key: int, deck_number: int) -> None:
    course.start_game(game[0], derive(key, deck_number))


@atomic
def play(game: np.ndarray, move: int) -> tuple[int, int]:
    """Return what came of the move, and the seat to move."""
    state = game[0]
    if state.is_over or not is_legal(state, move):
        return REFUSED, state.seat
    return SCORED if course.play(state, move) else MOVED, state.seat


@atomic
def step(game: np.ndarray, action: int) -> tuple[int, int, int]:
    """Return what came of an action from 0 to 51, the seat to move, and any move made."""
    state = game[0]
    if not legal_actions(state) & only(action):
        return REFUSED, state.seat, NO_MOVE
    move = name_card(state, action)
    if move == NO_MOVE:
        return HALF_MADE, state.seat, NO_MOVE
    return SCORED if course.play(state, move) else MOVED, state.seat, move


@atomic
def rewards(game: np.ndarray, reward: int, paid: np.ndarray) -> None:
    pay(game[0], reward, paid)


@atomic
def legal_moves(game: np.ndarray, found: np.ndarray) -> int:
    """Write as many of the sorted moves as fit, and return how many there are."""
    moves = scratch(MAX_MOVES, np.int64)
    count = list_sorted(game[0], moves)
    for index in range(min(count, len(found))):
        found[index] = moves[index]
    return count


@atomic
def lay_out(game: np.ndarray, table: int) -> None:
    set_table(game[0], table)


@atomic
def history(game: np.ndarray, moves: np.ndarray) -> int:
    return list_history(game[0], moves)


@atomic
def observe(game: np.ndarray, seat: int, row: np.ndarray, mask: np.ndarray) -> None:
    state = game[0]
    encoding.encode(state, seat, row)
    write_cards(mask, legal_actions(state) if seat == state.seat else 0)


@atomic
def action_mask(game: np.ndarray, mask: np.ndarray) -> None:
    write_cards(mask, legal_actions(game[0]))


@atomic
def take_view(game: np.ndarray, seat: int, view: np.ndarray) -> None:
    conceal(game[0], seat, view[0])


@atomic
def sample(view: np.ndarray, ways: np.ndarray, key: int, game: np.ndarray) -> None:
    sampling.count_ways(view[0], ways)
    sampling.sample_world(view[0], ways, key, game[0])
