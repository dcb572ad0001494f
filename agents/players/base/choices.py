"""The legal moves of many views as one flat list, never padded or cut short."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.engine.listing import list_all
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.engine.rng import derive, pick
from osprey_env.engine.state import States
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.signatures import Floats, Ints

# A buffer allows this many moves for each view. If that is too few, the views come in chunks.
_USUAL_MOVES = 8
UNVALUED = -np.inf  # This is the value of a move that a search passed over.
TIE_BREAK = -1  # This child of a view's key settles ties, so agents must derive other children.


class Choices(NamedTuple):
    """The legal moves of some views, and an array for an agent to write their values into.

    View i has moves[starts[i]:starts[i + 1]]. The agent values those of each view in `asked`.
    `required` is empty, or has a move for each view that a search may not pass over.
    """

    views: States
    keys: Ints
    moves: Ints
    starts: Ints
    asked: Ints
    values: Floats
    required: Ints = np.empty(0, np.int64)


def moves_in_chunks(views: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield successive slices of `views`, each with its moves and where each view's moves start."""
    done = 0
    while done < len(views):
        moves = np.empty(2 * MAX_MOVES + _USUAL_MOVES * len(views), np.int64)
        starts = np.zeros(len(views) - done + 1, np.int64)
        count = list_all(views[done:], False, moves, starts)
        yield slice(done, done + count), moves[: starts[count]], starts[: count + 1]
        done += count


def choices_in_chunks(views: Views, keys: np.ndarray) -> Iterator[tuple[slice, Choices]]:
    for part, moves, starts in moves_in_chunks(views.states):
        (asked,) = (starts[1:] - starts[:-1] > 1).nonzero()
        values = np.zeros(len(moves))
        yield part, Choices(views.states[part], keys[part], moves, starts, asked, values)


@inline
def span(choices: Choices, index: int) -> slice:
    """The slice of `choices.moves` and `choices.values` that belongs to one view."""
    return slice(choices.starts[index], choices.starts[index + 1])


@inline
def best_of(values: np.ndarray, key: int) -> int:
    """The index of the highest value. Ties are settled uniformly, by the random `key`."""
    best, ties = 0, 1
    for index in range(1, len(values)):
        if values[index] > values[best]:
            best, ties = index, 1
        elif values[index] == values[best]:
            ties += 1
            if pick(derive(key, index), ties) == 0:
                best = index
    return best


@kernel
def pick_best(choices: Choices, chosen: Ints) -> None:
    for index, key in enumerate(choices.keys):
        best = best_of(choices.values[span(choices, index)], derive(key, TIE_BREAK))
        chosen[index] = choices.moves[choices.starts[index] + best]


@inline
def shortlist(moves: np.ndarray, values: np.ndarray, listed: np.ndarray) -> int:
    """Fill `listed` with the moves of highest value, best first, and return their number.

    The values of those moves are overwritten.
    """
    count = min(len(moves), len(listed))
    for place in range(count):
        best = best_of(values[: len(moves)], 0)
        listed[place], values[best] = moves[best], -np.inf
    return count


@inline
def include_required(choices: Choices, index: int, listed: np.ndarray) -> None:
    """Put a view's required move in the last place of its shortlist, unless it is listed."""
    if len(choices.required):
        place = 0
        while place < len(listed) - 1 and listed[place] != choices.required[index]:
            place += 1
        listed[place] = choices.required[index]


@inline
def fill_from_shortlist(
    listed: np.ndarray, means: np.ndarray, moves: np.ndarray, values: np.ndarray
) -> None:
    """Give each of `moves` its value from `means` if it is `listed`, and otherwise UNVALUED."""
    for index, move in enumerate(moves):
        values[index] = UNVALUED
        for place in range(len(listed)):
            if listed[place] == move:
                values[index] = means[place]


KERNELS = list_all, pick_best
