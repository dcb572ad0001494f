"""Points, winners and rewards (rules 14 to 20)."""

import numpy as np

from osprey_env.engine.cards import CLUBS, TEN_OF_DIAMONDS, TWO_OF_CLUBS
from osprey_env.engine.state import ROUND_POINTS, State, side_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import size

MARGIN, POINTS, WIN = range(3)
SOURCES = ("cards", "clubs", "2c", "10d")


@inline
def most_among_others(piles: np.ndarray, side: int, kind: int) -> int:
    """The most cards of the set `kind` in any other side's pile."""
    most = 0
    for other in range(len(piles)):
        if other != side:
            most = max(most, size(piles[other] & kind))
    return most


@inline
def points_for_cards(piles: np.ndarray, side: int) -> int:
    """Rule 15, and rule 13's round without a capture."""
    lead = size(piles[side]) - most_among_others(piles, side, -1)
    if lead == 0 and piles[side]:
        return 1
    return 2 if lead > 0 else 0


@inline
def points_for_clubs(piles: np.ndarray, side: int) -> int:
    """Rule 16."""
    return 1 if size(piles[side] & CLUBS) > most_among_others(piles, side, CLUBS) else 0


@inline
def points_by_source(piles: np.ndarray, side: int) -> tuple[int, int, int, int]:
    """A side's points for each of SOURCES, given every side's pile (rules 15 to 17)."""
    two, ten = size(piles[side] & TWO_OF_CLUBS), size(piles[side] & TEN_OF_DIAMONDS)
    return points_for_cards(piles, side), points_for_clubs(piles, side), two, ten


@inline
def round_points(piles: np.ndarray, side: int) -> int:
    return sum(points_by_source(piles, side))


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
