"""The legal moves of many views as one flat list, never padded or cut short."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.engine.chance import derive, pick
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.jit.compiler import inline, kernel

_USUAL_MOVES = 8  # Room for each view. Where that is too little, the views come in several chunks.
UNVALUED = -np.inf  # A move that a search passed over.
TIE_BREAK = -1  # The child of a view's key that settles ties; agents use the others.


class Choices(NamedTuple):
    """View i has moves[starts[i]:starts[i + 1]]. An agent fills `values` for each i `asked`."""

    views: np.ndarray
    keys: np.ndarray
    moves: np.ndarray
    starts: np.ndarray
    asked: np.ndarray
    values: np.ndarray


def moves_in_chunks(views: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Runs of views, each with its flat list of moves and where each view's moves start."""
    done = 0
    while done < len(views):
        moves = np.empty(2 * MAX_MOVES + _USUAL_MOVES * len(views), np.int64)
        starts = np.empty(len(views) - done + 1, np.int64)
        count = list_choices(views[done:], moves, starts)
        yield slice(done, done + count), moves[: starts[count]], starts[: count + 1]
        done += count


def choices_in_chunks(views: Views, keys: np.ndarray) -> Iterator[tuple[slice, Choices]]:
    for part, moves, starts in moves_in_chunks(views.states):
        (asked,) = (starts[1:] - starts[:-1] > 1).nonzero()
        values = np.zeros(len(moves))
        yield part, Choices(views.states[part], keys[part], moves, starts, asked, values)


@kernel
def list_choices(views: np.ndarray, moves: np.ndarray, starts: np.ndarray) -> int:
    """List views' moves while `moves` surely has room. Return how many views that was."""
    starts[0] = 0
    for index, view in enumerate(views):
        if starts[index] + MAX_MOVES > len(moves):
            return index
        starts[index + 1] = starts[index] + list_moves(view, moves[starts[index] :])
    return len(views)


@inline
def span(choices: Choices, index: int) -> slice:
    return slice(choices.starts[index], choices.starts[index + 1])


@inline
def best_of(values: np.ndarray, key: int) -> int:
    """Where the highest value is, with ties settled uniformly."""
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
def pick_best(choices: Choices, chosen: np.ndarray) -> None:
    for index, key in enumerate(choices.keys):
        best = best_of(choices.values[span(choices, index)], derive(key, TIE_BREAK))
        chosen[index] = choices.moves[choices.starts[index] + best]


@inline
def shortlist(moves: np.ndarray, values: np.ndarray, listed: np.ndarray) -> int:
    """Fill `listed` with the moves of highest value, best first. Return how many that is."""
    count = min(len(moves), len(listed))
    for place in range(count):
        best = best_of(values[: len(moves)], 0)
        listed[place], values[best] = moves[best], -np.inf
    return count


@inline
def fill_from_shortlist(
    listed: np.ndarray, means: np.ndarray, moves: np.ndarray, values: np.ndarray
) -> None:
    """A move that is not listed gets UNVALUED."""
    for index, move in enumerate(moves):
        values[index] = UNVALUED
        for place in range(len(listed)):
            if listed[place] == move:
                values[index] = means[place]
