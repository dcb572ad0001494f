"""Estimates of who is ahead, in the round and in the game, for the features and the searches.

A *race* is an item that only the best holding scores, such as the most cards. A card is *open*
while it is in no pile.
"""

import math

import numpy as np

from osprey_env.engine.cards import ACES, ALL_CARDS, SEVENS, SIXES, only
from osprey_env.engine.definitions import EACH, MOST, PRIME, RUN, definition_of, item_of, items_of
from osprey_env.engine.moves import is_sweep, won_by
from osprey_env.engine.scoring import prime_sum, rounds_to_come, usual_points
from osprey_env.engine.state import MAX_PLAYERS, State, side_of, side_pile, sides_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch, size
from osprey_env.jit.signatures import Record

# A lead is taken to gain this much variance from each open card in the race for cards, from each
# open card in the race for a suit, and from each round to come.
_CARDS_VARIANCE, _SUIT_VARIANCE, _ROUND_VARIANCE = 2, 1, 20.0
_OSPREY_POINTS = 5


@inline
def point_scale(state: State) -> float:
    """How many of this game's points count as much as one of Osprey's."""
    return usual_points(state) / _OSPREY_POINTS


@inline
def lead_value(state: State, side: int) -> float:
    """Roughly what a side's lead at the start of a round adds to its probability of winning."""
    rival = 0
    for other in sides_of(state):
        rival = max(rival, state.points[other] if other != side else 0)
    lead = (state.points[side] - rival) / point_scale(state)
    return lead / math.sqrt(lead * lead + _ROUND_VARIANCE * (rounds_to_come(state) + 1)) / 2


@kernel
def lead_values(states: np.ndarray, seats: np.ndarray, potentials: np.ndarray) -> None:
    for table, state in enumerate(states):
        potentials[table] = 0 if state.is_over else lead_value(state, side_of(state, seats[table]))


@inline
def sure_points(state: State, cards: int) -> int:
    """The points that these cards score for their holder, whatever the other sides take."""
    points = 0
    for number in items_of(state, EACH):
        item = item_of(state, number)
        points += item.points * size(cards & item.cards)
    return points


# In the functions below, sides are counted from the mover's, and `piles` has an entry for each.
OWN, NEXT = range(2)


@inline
def _lead_in(piles: np.ndarray, side: int, kind: int) -> int:
    """How many more cards of the set `kind` a side has than the other side that has the most."""
    most = 0
    for other in range(min(len(piles), MAX_PLAYERS)):
        most = max(most, size(piles[other] & kind) * (other != side))
    return size(piles[side] & kind) - most


@inline
def prime_lead(piles: np.ndarray, side: int, kind: int) -> int:
    """A side's lead over its best rival in the prime, counting only cards of the set `kind`."""
    most = 0
    for other in range(min(len(piles), MAX_PLAYERS)):
        most = max(most, prime_sum(piles[other] & kind) if other != side else 0)
    return prime_sum(piles[side] & kind) - most


@inline
def _expected_sign(lead: int, variance: float) -> float:
    """Roughly the probability of ending a race ahead, minus that of ending it behind."""
    return lead / math.sqrt(lead * lead + variance + 0.01)


@inline
def _variance_of(kind: int) -> int:
    return _CARDS_VARIANCE if kind == ALL_CARDS else _SUIT_VARIANCE


@inline
def _race(piles: np.ndarray, side: int, kind: int, open_cards: int) -> float:
    return _expected_sign(_lead_in(piles, side, kind), _variance_of(kind) * size(open_cards & kind))


@inline
def _most_race(piles: np.ndarray, side: int, item: Record, open_cards: int) -> float:
    """The race for the most of an item's cards. While that is level, its tie-break counts."""
    if item.then and not _lead_in(piles, side, item.cards):
        variance = _CARDS_VARIANCE * size(open_cards & (item.cards | item.then))
        return _expected_sign(_lead_in(piles, side, item.then), variance)
    return _race(piles, side, item.cards, open_cards)


@kernel
def _run_points(item: Record, pile: int, open_cards: int, sides: int) -> float:
    """What a pile can expect for a run, if each side is as likely to take each open card."""
    points, chance = 0.0, 1.0
    for place in range(size(item.cards)):
        card = only(item.order[place])
        chance *= 1 if pile & card else 1 / sides if open_cards & card else 0
        points += chance * (item.least if place + 1 == item.least else place + 1 > item.least)
    return points * item.points


@inline
def prime_race(piles: np.ndarray, side: int, open_cards: int) -> float:
    variance = 12 * size(open_cards & SEVENS) + 4 * size(open_cards & (SIXES | ACES))
    return _expected_sign(prime_lead(piles, side, ALL_CARDS), variance + size(open_cards))


@inline
def _prospect_lead(
    view: State, piles: np.ndarray, swept: np.ndarray, side: int, open_cards: int
) -> float:
    """Roughly a side's lead in the round's points, while `open_cards` are in no pile."""
    prospects, sides = scratch(MAX_PLAYERS, np.float64), range(min(len(piles), MAX_PLAYERS))
    for other in sides:
        prospects[other] = sure_points(view, piles[other]) + swept[other]
    for number in items_of(view, MOST):
        item, sign = item_of(view, number), 0.0
        for other in sides:
            # With two sides, the second side's prospect in a race is the negative of the first's.
            is_mirrored = len(piles) == 2 and other == NEXT
            sign = -sign if is_mirrored else _most_race(piles, other, item, open_cards)
            prospects[other] += sign * item.points / 2
    for number in items_of(view, PRIME):
        for other in sides:
            prospects[other] += (
                prime_race(piles, other, open_cards) * item_of(view, number).points / 2
            )
    for number in items_of(view, RUN):
        for other in sides:
            prospects[other] += _run_points(
                item_of(view, number), piles[other], open_cards, len(piles)
            )
    rival = -np.inf
    for other in sides:
        rival = rival if other == side else max(rival, prospects[other])
    return (prospects[side] - rival) / (2 * point_scale(view))


@inline
def has_prime(view: State) -> bool:
    return len(items_of(view, PRIME)) > 0


@inline
def _describe_one_race(piles: np.ndarray, kind: int, open_cards: int, race: Record) -> None:
    lead = _lead_in(piles, OWN, kind)
    race.lead = min(max(lead / (3 * _variance_of(kind)), -2), 2)
    race.chance = _race(piles, OWN, kind, open_cards)
    race.settled = math.copysign(abs(lead) > size(open_cards & kind), lead)


@inline
def find_piles_after(view: State, move: int, piles: np.ndarray, swept: np.ndarray) -> int:
    """Write each side's pile and its points for sweeps after `move`. Return the open cards."""
    side, open_cards = side_of(view, view.seat), view.cards & ~won_by(move)
    for place in range(min(len(piles), MAX_PLAYERS)):
        piles[place], swept[place] = side_pile(view, side), view.sweep * view.sweeps[side]
        open_cards &= ~piles[place]
        side = (side + 1) * (side + 1 < view.sides)
    piles[OWN] |= won_by(move)
    swept[OWN] += view.sweep * is_sweep(view, move)
    return open_cards


@inline
def _describe_race(view: State, sides: int, move: int, table: int, out: Record) -> None:
    piles, swept = scratch(MAX_PLAYERS, np.int64)[:sides], scratch(MAX_PLAYERS, np.int64)
    open_cards, scoring = find_piles_after(view, move, piles, swept), definition_of(view)
    _describe_one_race(piles, ALL_CARDS, open_cards, out.cards_race)
    _describe_one_race(piles, scoring.suit, open_cards, out.suit_race)
    bonuses = scoring.first_bonus | scoring.second_bonus
    out.own_bonuses = size(piles[OWN] & bonuses)
    out.rival_bonuses = size(piles[OWN] & bonuses) - _lead_in(piles, OWN, bonuses)
    out.prospect_lead = _prospect_lead(view, piles, swept, OWN, open_cards)
    if sides > 2:
        out.next_prospect_lead = _prospect_lead(view, piles, swept, NEXT, open_cards)
    piles[OWN] ^= table
    out.lead_if_we_sweep = _prospect_lead(view, piles, swept, OWN, open_cards ^ table)
    piles[OWN] ^= table
    piles[NEXT] ^= table
    out.lead_if_next_sweeps = _prospect_lead(view, piles, swept, OWN, open_cards ^ table)


@inline
def describe_race(view: State, move: int, table: int, out: Record) -> None:
    if view.sides == 2:  # A constant number of sides lets the compiler keep the piles in registers.
        _describe_race(view, 2, move, table, out)
    else:
        _describe_race(view, view.sides, move, table, out)
