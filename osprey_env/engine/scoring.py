"""Points, winners and rewards (rules 14 to 20)."""

from typing import NamedTuple

import numpy as np

from osprey_env.engine.cards import ALL_CARDS, CLUBS, TEN_OF_DIAMONDS, TWO_OF_CLUBS, is_single
from osprey_env.engine.state import MAX_ROUNDS, State, side_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import size

MARGIN, POINTS, WIN = range(3)


class Item(NamedTuple):
    """What a side scores for having the most of a set of cards, alone or in a tie."""

    cards: int
    points: int
    points_in_a_tie: int = 0


# Rules 15 to 17.
ITEMS = {
    "cards": Item(ALL_CARDS, 2, 1),
    "clubs": Item(CLUBS, 1),
    "2c": Item(TWO_OF_CLUBS, 1),
    "10d": Item(TEN_OF_DIAMONDS, 1),
}
_ITEMS = tuple(ITEMS.values())
ROUND_POINTS = sum(item.points for item in _ITEMS)
MAX_POINTS = MAX_ROUNDS * ROUND_POINTS


@inline
def most_among_others(piles: np.ndarray, side: int, kind: int) -> int:
    """The most cards of the set `kind` in any other side's pile."""
    most = 0
    for other in range(len(piles)):
        if other != side:
            most = max(most, size(piles[other] & kind))
    return most


@inline
def item_points(piles: np.ndarray, side: int, number: int) -> int:
    """A side's points for one of ITEMS, given every side's pile. None of its cards scores none."""
    item = _ITEMS[number]
    own = size(piles[side] & item.cards)
    if not own or is_single(item.cards):
        return own * item.points
    most = most_among_others(piles, side, item.cards)
    return item.points if own > most else item.points_in_a_tie if own == most else 0


@inline
def round_points(piles: np.ndarray, side: int) -> int:
    points = 0
    for number in range(len(_ITEMS)):
        points += item_points(piles, side, number)
    return points


@inline
def best_points(state: State) -> tuple[int, int]:
    """The most points of any side that has not forfeited, and how many sides have them."""
    best, sharers = -1, 0
    for side in range(state.sides):
        if side != state.forfeiter:
            if state.points[side] > best:
                best, sharers = state.points[side], 0
            sharers += state.points[side] == best
    return best, sharers


@inline
def is_last_round(state: State) -> bool:
    """Rules 18 to 20, once the round's points are added."""
    best, sharers = best_points(state)
    return state.round + 1 == state.rounds or (0 < state.target <= best and sharers == 1)


@inline
def rounds_to_come(state: State) -> float:
    """How many rounds follow this one: exact under `rounds`, and a guess under `target`."""
    at_most = state.rounds - state.round - 1.0
    if not state.target:
        return at_most
    missing = state.target - best_points(state)[0]
    return min(max(missing * state.sides / ROUND_POINTS - 1, 0.0), at_most)


@kernel
def share_of_win(state: State, side: int) -> float:
    best, sharers = best_points(state)
    has_won = state.is_over and side != state.forfeiter and state.points[side] == best
    return 1 / sharers if has_won else 0.0


@inline
def margin(points: np.ndarray, side: int) -> float:
    """A side's points minus the mean of the others'."""
    total = 0
    for each_side in points:
        total += each_side
    return (points[side] * len(points) - total) / (len(points) - 1)


@kernel
def pay(state: State, reward: int, rewards: np.ndarray) -> None:
    """Write each seat's reward for the round that was just scored."""
    for seat in range(state.players):
        side = side_of(state, seat)
        if reward == MARGIN:
            rewards[seat] = margin(state.scored_points[: state.sides], side)
        elif reward == POINTS:
            rewards[seat] = state.scored_points[side]
        else:
            rewards[seat] = share_of_win(state, side)
