"""Points, winners and rewards (rules 14 to 20)."""

import numpy as np

from osprey_env.engine.cards import ACES, CARD_IDS, SUITS, only
from osprey_env.engine.definitions import MOST, PRIME, RUN, SWEEPS, definition_of, item_of
from osprey_env.engine.state import MAX_PLAYERS, State, seats_of, side_of, sides_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import size
from osprey_env.jit.signatures import Record

MARGIN, POINTS, WIN = range(3)
MAX_TARGET = 5000
USUAL_SWEEPS = 2  # A round has roughly this many sweeps.

# Each pair is a card's value and what it counts in a prime, best first.
PRIME_VALUES = ((7, 21), (6, 18), (1, 16), (5, 15), (4, 14), (3, 13), (2, 12))
LEAST_IN_PRIME = 10  # Every other card counts this.


@inline
def most_round_points(state: State) -> int:
    """An upper bound on a side's points in one round. A sweep takes two cards or more."""
    return definition_of(state).item_points + state.sweep * ((size(state.cards) + 1) // 2)


@inline
def usual_points(state: State) -> int:
    """Roughly how many points all the sides together score in a round."""
    return max(definition_of(state).item_points + USUAL_SWEEPS * state.sweep, 1)


@inline
def suits_in(cards: int) -> int:
    """The suits that occur in the set, each marked by its ace."""
    for half in (32, 16, 8, 4):
        cards |= cards >> half
    return cards & ACES


@inline
def prime_sum(cards: int) -> int:
    """The prime of a set: the sum of what its best card of each suit counts."""
    total, suits = 0, suits_in(cards)
    for value, counts in PRIME_VALUES:
        found = cards >> SUITS * (value - 1) & suits
        total, suits = total + counts * size(found), suits ^ found
    return total + LEAST_IN_PRIME * size(suits)


@inline
def _run_length(item: Record, pile: int) -> int:
    length = 0
    while length < size(item.cards) and pile & only(item.order[length]):
        length += 1
    return length


@inline
def holding(state: State, side: int, number: int) -> int:
    """What a side had of an item in the last round scored: cards, a prime, a run or sweeps."""
    item, pile = item_of(state, number), state.scored_piles[side]
    if item.way == PRIME:
        return prime_sum(pile) if size(suits_in(pile)) >= item.least else 0
    if item.way == RUN:
        return _run_length(item, pile)
    return state.scored_sweeps[side] if item.way == SWEEPS else size(pile & item.cards)


@inline
def _standing(state: State, side: int, number: int) -> int:
    """A number that ranks the sides in a race, tie-break included. It is 0 if nothing is held."""
    held = holding(state, side, number)
    then = item_of(state, number).then
    return held * (CARD_IDS + 1) + size(state.scored_piles[side] & then) if then and held else held


@inline
def leaders_in(state: State, number: int) -> int:
    """The sides that lead the race for an item, with a bit for each (rules 15 and 16)."""
    best, leaders = 1, 0
    for side in sides_of(state):
        standing = _standing(state, side, number)
        leaders = leaders * (standing <= best) | (standing >= best) << side
        best = max(best, standing)
    return leaders


@inline
def _race_points(item: Record, leaders: int, side: int) -> int:
    return (leaders >> side & 1) * (item.points if size(leaders) == 1 else item.tie)


@inline
def _own_points(state: State, side: int, number: int) -> int:
    """A side's points for an item that is no race (rule 17)."""
    item, held = item_of(state, number), holding(state, side, number)
    return held * (held >= item.least) * (state.sweep if item.way == SWEEPS else item.points)


@inline
def item_points(state: State, side: int, number: int) -> int:
    """A side's points for one item in the last round scored."""
    item = item_of(state, number)
    if item.way in (MOST, PRIME):
        return _race_points(item, leaders_in(state, number), side)
    return _own_points(state, side, number)


@inline
def count_points(state: State) -> None:
    """Fill in `scored_points`, from the scored piles and sweeps."""
    state.scored_points[:] = 0
    starts = definition_of(state).way_starts
    for number in range(starts[RUN]):
        leaders = leaders_in(state, number)
        for side in sides_of(state):
            state.scored_points[side] += _race_points(item_of(state, number), leaders, side)
    # Sweeps are the last item, and are left out if they score nothing.
    for number in range(starts[RUN], starts[SWEEPS] + (state.sweep > 0)):
        for side in sides_of(state):
            state.scored_points[side] += _own_points(state, side, number)


@inline
def best_points(state: State) -> tuple[int, int]:
    """The most points of any side that has not forfeited, and how many sides have them."""
    best, sharers = -1, 0
    for side in sides_of(state):
        if side != state.forfeiter:
            if state.points[side] > best:
                best, sharers = state.points[side], 0
            sharers += state.points[side] == best
    return best, sharers


@inline
def is_last_round(state: State) -> bool:
    """Whether the game ends with this round, once its points are added (rules 18 to 20)."""
    best, sharers = best_points(state)
    return state.round + 1 == state.rounds or (0 < state.target <= best and sharers == 1)


@inline
def rounds_to_come(state: State) -> float:
    """How many rounds follow this one. In a game to a target, this is an estimate."""
    at_most = state.rounds - state.round - 1.0
    if not state.target:
        return at_most
    missing = state.target - best_points(state)[0]
    return min(max(missing * state.sides / usual_points(state) - 1, 0.0), at_most)


@inline
def share_of_win(state: State, side: int) -> float:
    best, sharers = best_points(state)
    has_won = state.is_over and side != state.forfeiter and state.points[side] == best
    return 1 / sharers if has_won else 0.0


@inline
def margin(points: np.ndarray, side: int) -> float:
    """A side's points minus the mean of the others'."""
    total = 0
    for other in range(min(len(points), MAX_PLAYERS)):
        total += points[other]
    return (points[side] * len(points) - total) / (len(points) - 1)


@kernel
def pay(state: State, reward: int, rewards: np.ndarray) -> None:
    """Write each seat's reward for the round that was just scored."""
    for seat in seats_of(state):
        side = side_of(state, seat)
        if reward == MARGIN:
            rewards[seat] = margin(state.scored_points[: state.sides], side)
        elif reward == POINTS:
            rewards[seat] = state.scored_points[side]
        else:
            rewards[seat] = share_of_win(state, side)
