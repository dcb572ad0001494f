"""Who is ahead, in the round and in the game. These are features too."""

import math
from typing import Any

import numpy as np

from osprey_env.engine.cards import ACES, ALL_CARDS, SEVENS, SIXES
from osprey_env.engine.moves import is_sweep, won_by
from osprey_env.engine.scoring import ITEMS, prime_sum, rounds_to_come, usual_points
from osprey_env.engine.state import MAX_PLAYERS, State, seat_after, side_of, side_pile
from osprey_env.engine.variants import EACH, OSPREY, PRIME
from osprey_env.features.worth import scoring_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch, size

# How far a race can swing: its variance for each open card, and for each round to come.
_CARDS_SPREAD, _SUIT_SPREAD, _ROUND_SPREAD = 2.0, 1.0, 20.0
_OSPREY_POINTS = OSPREY.scoring.total


@inline
def point_scale(state: State) -> float:
    """How many of this game's points count as much as one of Osprey's."""
    return usual_points(state) / _OSPREY_POINTS


@inline
def lead_value(state: State, side: int) -> float:
    """Roughly what a side's points at the start of a round add to its chance of the win."""
    rival = 0
    for other in range(state.sides):
        rival = max(rival, state.points[other] if other != side else 0)
    lead = (state.points[side] - rival) / point_scale(state)
    return lead / math.sqrt(lead * lead + _ROUND_SPREAD * (rounds_to_come(state) + 1)) / 2


@kernel
def lead_values(states: np.ndarray, seats: np.ndarray, potentials: np.ndarray) -> None:
    for table, state in enumerate(states):
        potentials[table] = 0 if state.is_over else lead_value(state, side_of(state, seats[table]))


@inline
def sure_points(state: State, cards: int) -> int:
    """What these cards score, whatever the other sides take."""
    points = 0
    for item in ITEMS[state.variant]:
        points += item.points * size(cards & item.cards) if item.way == EACH else 0
    return points


@inline
def _lead_in(piles: np.ndarray, side: int, kind: int) -> int:
    """A side's cards of the set `kind`, less the most that another side has."""
    most = size(piles[1 - min(side, 1)] & kind)
    for other in range(1, len(piles) if len(piles) > 2 else 0):
        most = max(most, size(piles[other] & kind) if other != side else 0)
    return size(piles[side] & kind) - most


@inline
def prime_lead(piles: np.ndarray, side: int, kind: int) -> int:
    """The same for what the best cards of that set count in a prime."""
    most = 0
    for other in range(len(piles)):
        most = max(most, prime_sum(piles[other] & kind) if other != side else 0)
    return prime_sum(piles[side] & kind) - most


@inline
def _chance(lead: int, variance: float) -> float:
    """Roughly the chance, from -1 to 1, of ending a race ahead."""
    return lead / math.sqrt(lead * lead + variance + 0.01)


@inline
def _spread_of(kind: int) -> float:
    return _CARDS_SPREAD if kind == ALL_CARDS else _SUIT_SPREAD


@inline
def _race(piles: np.ndarray, side: int, kind: int, open_cards: int) -> float:
    return _chance(_lead_in(piles, side, kind), _spread_of(kind) * size(open_cards & kind))


@kernel
def prime_race(piles: np.ndarray, side: int, open_cards: int) -> float:
    variance = 12 * size(open_cards & SEVENS) + 4 * size(open_cards & (SIXES | ACES))
    return _chance(prime_lead(piles, side, ALL_CARDS), variance + size(open_cards))


@kernel
def _find_prospects(
    view: State, piles: np.ndarray, sweeps: np.ndarray, open_cards: int, prospects: np.ndarray
) -> None:
    """Roughly each side's points in the round, while `open_cards` are in no pile."""
    for side in range(len(piles)):
        prospects[side] = sure_points(view, piles[side]) + view.sweep * sweeps[side]
    for item in ITEMS[view.variant]:
        if item.cards and item.way != EACH:
            chance = 0.0
            for side in range(len(piles)):
                if side == 1 and len(piles) == 2:
                    chance = -chance
                elif item.way == PRIME:
                    chance = prime_race(piles, side, open_cards)
                else:
                    chance = _race(piles, side, item.cards, open_cards)
                prospects[side] += chance * item.points / 2


@inline
def _prospect_lead(view: State, prospects: np.ndarray, side: int) -> float:
    rival = -np.inf
    for other in range(view.sides):
        rival = max(rival, prospects[other] if other != side else -np.inf)
    return (prospects[side] - rival) / (2 * point_scale(view))


@inline
def _describe_one_race(piles: np.ndarray, side: int, kind: int, open_cards: int, race: Any) -> None:
    lead = _lead_in(piles, side, kind)
    race.lead = min(max(lead / (3 * _spread_of(kind)), -2), 2)
    race.chance = _race(piles, side, kind, open_cards)
    race.settled = math.copysign(abs(lead) > size(open_cards & kind), lead)


@inline
def find_piles_after(view: State, move: int, piles: np.ndarray, sweeps: np.ndarray) -> int:
    """Write each side's pile and sweeps. Return the cards that are in no pile."""
    open_cards = view.cards & ~won_by(move)
    for side in range(view.sides):
        piles[side], sweeps[side] = side_pile(view, side), view.sweeps[side]
        open_cards &= ~piles[side]
    piles[side_of(view, view.seat)] |= won_by(move)
    sweeps[side_of(view, view.seat)] += is_sweep(view, move)
    return open_cards


@inline
def describe_race(view: State, move: int, table: int, out: Any) -> None:
    piles, sweeps = scratch(MAX_PLAYERS, np.int64)[: view.sides], scratch(MAX_PLAYERS, np.int64)
    open_cards, prospects = (
        find_piles_after(view, move, piles, sweeps),
        scratch(MAX_PLAYERS, np.float64),
    )
    side, next_side = side_of(view, view.seat), side_of(view, seat_after(view, view.seat))
    _describe_one_race(piles, side, ALL_CARDS, open_cards, out.cards_race)
    _describe_one_race(piles, side, scoring_of(view).suit, open_cards, out.suit_race)
    bonuses = scoring_of(view).first_bonus | scoring_of(view).second_bonus
    out.own_bonuses = size(piles[side] & bonuses)
    out.rival_bonuses = out.own_bonuses - _lead_in(piles, side, bonuses)

    _find_prospects(view, piles, sweeps, open_cards, prospects)
    out.prospect_lead = _prospect_lead(view, prospects, side)
    if view.sides > 2:
        out.next_prospect_lead = _prospect_lead(view, prospects, next_side)
    piles[side] ^= table
    _find_prospects(view, piles, sweeps, open_cards ^ table, prospects)
    out.lead_if_we_sweep = _prospect_lead(view, prospects, side)
    piles[side] ^= table
    piles[next_side] ^= table
    _find_prospects(view, piles, sweeps, open_cards ^ table, prospects)
    out.lead_if_next_sweeps = _prospect_lead(view, prospects, side)
