"""Who is ahead, in the round and in the game. These are features too, under FEATURES_VERSION."""

import math
from typing import Any

import numpy as np

from osprey_env.engine.cards import ALL_CARDS, BONUS_CARDS, CLUBS
from osprey_env.engine.moves import won_by
from osprey_env.engine.scoring import most_among_others, rounds_to_come
from osprey_env.engine.state import MAX_PLAYERS, State, seat_after, side_of, side_pile
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch, size

# How far a race can swing: its variance for each open card, and for each round to come.
_CARDS_SPREAD, _CLUBS_SPREAD, _ROUND_SPREAD = 2.0, 1.0, 20.0


@inline
def lead_value(state: State, side: int) -> float:
    """Roughly what a side's points at the start of a round add to its chance of the win."""
    rival = 0
    for other in range(state.sides):
        rival = max(rival, state.points[other] if other != side else 0)
    lead = state.points[side] - rival
    return lead / math.sqrt(lead * lead + _ROUND_SPREAD * (rounds_to_come(state) + 1)) / 2


@kernel
def lead_values(states: np.ndarray, seats: np.ndarray, potentials: np.ndarray) -> None:
    for table, state in enumerate(states):
        potentials[table] = 0 if state.is_over else lead_value(state, side_of(state, seats[table]))


@inline
def _race(piles: np.ndarray, side: int, kind: int, open_cards: int, spread: float) -> float:
    """Roughly the chance, from -1 to 1, of ending with the most cards of a kind."""
    lead = size(piles[side] & kind) - most_among_others(piles, side, kind)
    return lead / math.sqrt(lead * lead + spread * size(open_cards & kind) + 0.01)


@inline
def _prospect_lead(piles: np.ndarray, side: int, open_cards: int) -> float:
    """Roughly by how many points a side will lead the round, while `open_cards` are in no pile."""
    own, rival = 0.0, -2.0
    for each_side in range(len(piles)):
        prospect = size(piles[each_side] & BONUS_CARDS) + 0.0
        prospect += _race(piles, each_side, ALL_CARDS, open_cards, _CARDS_SPREAD)
        prospect += _race(piles, each_side, CLUBS, open_cards, _CLUBS_SPREAD) / 2
        if each_side == side:
            own = prospect
        else:
            rival = max(rival, prospect)
    return own - rival


@inline
def _describe_one_race(
    piles: np.ndarray, side: int, kind: int, open_cards: int, spread: float, race: Any
) -> None:
    lead = size(piles[side] & kind) - most_among_others(piles, side, kind)
    race.lead = min(max(lead / (3 * spread), -2), 2)
    race.chance = _race(piles, side, kind, open_cards, spread)
    race.settled = math.copysign(abs(lead) > size(open_cards & kind), lead)


@inline
def describe_race(view: State, move: int, table: int, out: Any) -> None:
    piles, open_cards = scratch(MAX_PLAYERS, np.int64)[: view.sides], ALL_CARDS & ~won_by(move)
    for side in range(view.sides):
        piles[side] = side_pile(view, side)
        open_cards &= ~piles[side]
    side, next_side = side_of(view, view.seat), side_of(view, seat_after(view, view.seat))
    piles[side] |= won_by(move)
    _describe_one_race(piles, side, ALL_CARDS, open_cards, _CARDS_SPREAD, out.cards_race)
    _describe_one_race(piles, side, CLUBS, open_cards, _CLUBS_SPREAD, out.clubs_race)
    out.own_bonuses = size(piles[side] & BONUS_CARDS)
    out.rival_bonuses = most_among_others(piles, side, BONUS_CARDS)
    out.prospect_lead = _prospect_lead(piles, side, open_cards) / 2
    if view.sides > 2:
        out.next_prospect_lead = _prospect_lead(piles, next_side, open_cards) / 2
    piles[side] ^= table
    out.lead_if_we_sweep = _prospect_lead(piles, side, open_cards ^ table) / 2
    piles[side] ^= table
    piles[next_side] ^= table
    out.lead_if_next_sweeps = _prospect_lead(piles, side, open_cards ^ table) / 2
