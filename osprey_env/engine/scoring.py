"""Points, winners and rewards (rules 14 to 20)."""

import numpy as np

from osprey_env.engine.cards import ACES, SUITS
from osprey_env.engine.state import MAX_PLAYERS, State, seats_of, side_of, sides_of
from osprey_env.engine.variants import EACH, MOST, PRIME, SWEEPS, VARIANTS, items_of, tabulate_items
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import size
from osprey_env.jit.signatures import Record

MARGIN, POINTS, WIN = range(3)
MAX_TARGET = 5000
USUAL_SWEEPS = 2  # A round has roughly this many sweeps.

ITEMS = tabulate_items(MOST, EACH, PRIME, SWEEPS)
_ITEM_COUNTS = np.array([len(items_of(variant)) for variant in VARIANTS.values()])
_ITEMS_TOTALS = np.array([variant.scoring.total for variant in VARIANTS.values()])

# Each pair is a card's value and what it counts in a prime, best first. Other cards count 10.
_PRIME_VALUES = ((7, 21), (6, 18), (1, 16), (5, 15), (4, 14), (3, 13), (2, 12))


@inline
def most_round_points(state: State) -> int:
    """An upper bound on a side's points in one round. A sweep takes two cards or more."""
    return _ITEMS_TOTALS[state.variant] + state.sweep * ((size(state.cards) + 1) // 2)


@inline
def usual_points(state: State) -> int:
    """Roughly how many points all the sides together score in a round."""
    return _ITEMS_TOTALS[state.variant] + USUAL_SWEEPS * state.sweep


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
    for value, counts in _PRIME_VALUES:
        found = cards >> SUITS * (value - 1) & suits
        total, suits = total + counts * size(found), suits ^ found
    return total + 10 * size(suits)


@inline
def holding(state: State, side: int, number: int) -> int:
    """What a side had of item `number` in the last round scored: cards, a prime or sweeps."""
    item, pile = ITEMS[state.variant, number], state.scored_piles[side]
    if item.way == PRIME:
        return prime_sum(pile) if suits_in(pile) == ACES else 0
    return state.scored_sweeps[side] if item.way == SWEEPS else size(pile & item.cards)


@inline
def best_holding(state: State, number: int) -> tuple[int, int]:
    """The most that any side had of an item, and how many sides had that."""
    best, sharers = 0, 0
    for side in sides_of(state):
        held = holding(state, side, number)
        best, sharers = max(best, held), 1 if held > best else sharers + (held == best)
    return best, sharers


@inline
def _is_race(item: Record) -> bool:
    """Whether only the side with the best holding scores for this item."""
    return (item.way == MOST) | (item.way == PRIME)


@inline
def _points_for(state: State, number: int, held: int, best: int, sharers: int) -> int:
    """A side's points for an item, given its holding and the `best_holding` (rules 15 to 17)."""
    item = ITEMS[state.variant, number]
    if not _is_race(item):
        return held * (item.points if item.way == EACH else state.sweep)
    return ((held == best) & (held > 0)) * (item.points if sharers == 1 else item.points_in_a_tie)


@inline
def item_points(state: State, side: int, number: int) -> int:
    """A side's points for one of ITEMS in the last round scored."""
    best, sharers = best_holding(state, number)
    return _points_for(state, number, holding(state, side, number), best, sharers)


@inline
def count_points(state: State) -> None:
    """Fill in `scored_points`, from the scored piles and sweeps."""
    state.scored_points[:] = 0
    # Sweeps are the last item, and are left out if they score nothing.
    for number in range(_ITEM_COUNTS[state.variant] - (state.sweep == 0)):
        best, sharers = 0, 0
        if _is_race(ITEMS[state.variant, number]):
            best, sharers = best_holding(state, number)
        for side in sides_of(state):
            held = holding(state, side, number)
            state.scored_points[side] += _points_for(state, number, held, best, sharers)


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
