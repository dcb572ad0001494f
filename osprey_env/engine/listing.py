"""Legal moves in the order that people and networks see: sorted by their codes."""

import numpy as np

from osprey_env.engine.actions import NO_ACTION
from osprey_env.engine.batch import ALL_FINE, FORFEIT
from osprey_env.engine.moves import MAX_MOVES, captured_by, list_moves
from osprey_env.engine.state import NO_MOVE, State
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch, write_cards

PLACES = 8  # On a page. If more moves are left than that, the last place turns the page.


@inline
def list_sorted(state: State, moves: np.ndarray) -> int:
    """`list_moves`, and then Shell's sort. A finished game has no moves."""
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
def list_all(states: np.ndarray, moves: np.ndarray, offsets: np.ndarray) -> int:
    """List from moves[offsets[0]] on, while there surely is room. Return for how many states."""
    for index, state in enumerate(states):
        if offsets[index] + MAX_MOVES > len(moves):
            return index
        offsets[index + 1] = offsets[index] + list_sorted(state, moves[offsets[index] :])
    return len(states)


@kernel
def find_moves(states: np.ndarray, numbers: np.ndarray, found: np.ndarray) -> int:
    """Write each state's move of that number. Stop at the first state that has no such move."""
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
def find_best(scores: np.ndarray, offsets: np.ndarray, numbers: np.ndarray) -> None:
    """The number of each state's first move of highest score; NO_ACTION if it has no move."""
    for index in range(len(numbers)):
        own, best = scores[offsets[index] : offsets[index + 1]], NO_ACTION
        for number, score in enumerate(own):
            if best == NO_ACTION or score > own[best]:
                best = number
        numbers[index] = best


@kernel
def write_captured(moves: np.ndarray, flags: np.ndarray) -> None:
    for row, move in enumerate(moves):
        write_cards(flags[row], captured_by(move))


@inline
def list_page(state: State, page: int, moves: np.ndarray) -> tuple[int, int, int]:
    """Return where the page starts in `moves`, how many it shows, and how many come after it."""
    start = page * (PLACES - 1)
    left = max(list_sorted(state, moves) - start, 0)
    listed = left if left <= PLACES else PLACES - 1
    return start, listed, left - listed


@kernel
def read_places(
    views: np.ndarray, pages: np.ndarray, places: np.ndarray, found: np.ndarray
) -> None:
    """Write the move in each place: NO_MOVE if that turns the page, and FORFEIT if it is empty."""
    moves = scratch(MAX_MOVES, np.int64)
    for index, place in enumerate(places):
        start, listed, later = list_page(views[index], pages[index], moves)
        if 0 <= place < listed:
            found[index] = moves[start + place]
        else:
            found[index] = NO_MOVE if later and place == listed else FORFEIT
