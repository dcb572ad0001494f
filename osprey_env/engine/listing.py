"""Legal moves in the order that people and networks see: sorted by their codes."""

import numpy as np

from osprey_env.engine.actions import NO_ACTION
from osprey_env.engine.batch import ALL_FINE, FORFEIT
from osprey_env.engine.moves import MAX_MOVES, captured_by, list_moves
from osprey_env.engine.state import NO_MOVE, State, States
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch, write_cards
from osprey_env.jit.signatures import Floats, Ints, ReadOnlyInts

# A page of moves has this many places. If more moves are left, the last place turns the page.
PLACES = 8


@inline
def list_sorted(state: State, moves: np.ndarray) -> int:
    """Write the legal moves, sorted by Shellsort. Return their number, or 0 if the game is over."""
    count = 0 if state.is_over else list_moves(state, moves)
    gap = count // 8 + 1
    while gap:
        for index in range(gap, count):
            move, place = moves[index], index
            while place >= gap and moves[place - gap] > move:
                moves[place] = moves[place - gap]
                place -= gap
            moves[place] = move
        gap = max(gap // 3, 1) if gap > 1 else 0
    return count


@kernel
def list_all(states: States, are_sorted: bool, moves: Ints, offsets: Ints) -> int:
    """List each state's moves, from moves[offsets[0]] on, until `moves` might overflow.

    Fill in the later `offsets`, and return how many states were listed. The built-in players take
    the moves unsorted, and break ties in that order.
    """
    for index, state in enumerate(states):
        if offsets[index] + MAX_MOVES > len(moves):
            return index
        own = moves[offsets[index] :]
        count = list_sorted(state, own) if are_sorted else list_moves(state, own)
        offsets[index + 1] = offsets[index] + count
    return len(states)


@kernel
def find_moves(states: np.ndarray, numbers: np.ndarray, found: np.ndarray) -> int:
    """For each state, write the move whose index among its sorted moves is given in `numbers`.

    Stop at the first state that has no such move and return its index, or else return ALL_FINE.
    """
    moves = scratch(MAX_MOVES, np.int64)
    for index, number in enumerate(numbers):
        if number == NO_ACTION:
            found[index] = NO_MOVE
        elif 0 <= number < list_sorted(states[index], moves):
            found[index] = moves[number]
        else:
            return index
    return ALL_FINE


@kernel
def find_best(scores: Floats, offsets: ReadOnlyInts, numbers: Ints) -> None:
    """Write the number of each state's first move of highest score; NO_ACTION if it has no move."""
    for index in range(len(numbers)):
        move_scores, best = scores[offsets[index] : offsets[index + 1]], NO_ACTION
        for number, score in enumerate(move_scores):
            if best == NO_ACTION or score > move_scores[best]:
                best = number
        numbers[index] = best


@kernel
def write_captured(moves: np.ndarray, flags: np.ndarray) -> None:
    for row, move in enumerate(moves):
        write_cards(flags[row], captured_by(move))


@inline
def list_page(state: State, page: int, moves: np.ndarray) -> tuple[int, int, int]:
    """List the sorted moves, and locate one page of them.

    Return where the page starts in `moves`, how many moves it shows, and how many come after it.
    """
    start = page * (PLACES - 1)
    left = max(list_sorted(state, moves) - start, 0)
    listed = left if left <= PLACES else PLACES - 1
    return start, listed, left - listed


@kernel
def move_at(state: State, page: int, place: int) -> int:
    """The move at a place on a page, NO_MOVE if that place turns the page, or else FORFEIT."""
    moves = scratch(MAX_MOVES, np.int64)
    start, listed, later = list_page(state, page, moves)
    if 0 <= place < listed:
        return moves[start + place]
    return NO_MOVE if later and place == listed else FORFEIT


@kernel
def read_places(
    views: np.ndarray, pages: np.ndarray, places: np.ndarray, found: np.ndarray
) -> None:
    """Turn actions of the layout "moves" into moves, and write those to `found`.

    A view's legal moves are shown a page at a time, and an action is a place on that page.
    """
    for index, place in enumerate(places):
        found[index] = move_at(views[index], pages[index], place)
