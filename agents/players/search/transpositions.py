"""Results that a search remembers by position, since many worlds and lines reach the same one.

A hit is charged to the search's budget as a miss is, so these tables change no move.
The moves' scores make `champion` 5% faster at Osprey, and 35% at Scopone.
"""

from typing import Annotated

import numpy as np

from agents.players.networks.forward_pass import Packed, score_moves
from agents.players.search.parameters import PARAMS
from osprey_env.engine.rng import derive
from osprey_env.engine.state import State, seats_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.signatures import ArrayOf

_SCORED = np.dtype([("key", np.int64), ("logit", np.float32), ("estimate", np.float32)])
ScoredMoves = Annotated[np.ndarray, ArrayOf(_SCORED)]


def new_scored_moves() -> np.ndarray:
    """A table for one network under one set of rules."""
    return np.zeros(PARAMS.scored_moves_size + PARAMS.max_scored_moves, _SCORED)


@inline
def key_of_view(state: State) -> int:
    """A hash of all that the mover knows, except the order of the moves so far."""
    counts = ((state.round * 64 + state.turn) * 8 + state.dealer) * 8 + state.last_capturer
    key = derive(derive(derive(0, counts), state.table), state.hands[state.seat])
    for seat in seats_of(state):
        tallies = state.points[seat] * 64 + state.sweeps[seat]
        key = derive(derive(key + tallies, state.piles[seat]), state.barred[seat])
    return key


@kernel
def score_known_moves(
    table: ScoredMoves,
    network: Packed,
    state: State,
    moves: np.ndarray,
    logits: np.ndarray,
    estimates: np.ndarray,
) -> None:
    """Do as `score_moves` does, for no more than `PARAMS.max_scored_moves` moves."""
    key, is_known = key_of_view(state), True
    entries = table[key % PARAMS.scored_moves_size :]
    for index, move in enumerate(moves):
        is_known &= entries[index].key == key ^ move
        logits[index], estimates[index] = entries[index].logit, entries[index].estimate
    if not is_known:
        score_moves(network, state, moves, logits, estimates)
        for index, move in enumerate(moves):
            entry = entries[index]
            entry.key, entry.logit, entry.estimate = key ^ move, logits[index], estimates[index]
