"""Playouts that the network guides."""

import math
from typing import Any, NamedTuple

import numpy as np

from agents.players.base.choices import best_of
from agents.players.baselines import narrow_down
from agents.players.networks.forward_pass import Packed, score_moves
from agents.players.search.opponent_model import (
    MOST_SCORED,
    SCORING_WORK,
    Model,
    expert_move,
    likelihood_of,
    new_model,
    plays_like_expert,
    read_styles,
)
from agents.players.search.outlook import OUTLOOK
from agents.players.search.solver import is_affordable, payoff, solve
from osprey_env.engine.chance import derive
from osprey_env.engine.course import play_in_round
from osprey_env.engine.moves import list_moves
from osprey_env.engine.state import State, seats_of, side_of
from osprey_env.features.race import lead_value
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch

_OWN_TURNS = 3  # How many more a short playout gives the mover, at most.
_MEMO_SIZE = 2**14
_MEMO = np.dtype([("key", np.int64), ("move", np.int64), ("figure", np.float64)])


class Guide(NamedTuple):
    """The network, and what one move's search has worked out with it so far."""

    model: Model
    memo: np.ndarray
    outlook: np.ndarray  # One record.
    work: np.ndarray  # One number.


def new_guide(network: Packed) -> Guide:
    model = new_model(network)
    memo, outlook = np.empty(_MEMO_SIZE, _MEMO), np.empty(1, OUTLOOK)
    return Guide(model, memo, outlook, np.empty(1, np.int64))


@kernel
def begin(guide: Guide, view: State) -> None:
    """Forget the last search."""
    for entry in guide.memo:
        entry.key = 0
    guide.outlook[0].work = guide.outlook[0].is_used = 0
    guide.work[0] = read_styles(guide.model, view)


@inline
def work_done(guide: Guide) -> int:
    return guide.work[0] + guide.outlook[0].work


@kernel
def likelihood(guide: Guide, world: State) -> float:
    key = -1
    for seat in seats_of(world):
        key = derive(key, world.hands[seat])
    entry = guide.memo[key % _MEMO_SIZE]
    if entry.key != key:
        entry.key, (entry.figure, work) = key, likelihood_of(guide.model, world)
        guide.work[0] += work
    return entry.figure


@kernel
def _consult(guide: Guide, state: State, moves: np.ndarray, line: int) -> Any:
    """The network's move and its estimate. `line` stands for all moves since the search's root.

    Worlds often agree on the line and the mover's hand, and then on all that the mover knows.
    """
    key = derive(line, state.hands[state.seat])
    entry = guide.memo[key % _MEMO_SIZE]
    if entry.key != key:
        logits, estimates = scratch(MOST_SCORED, np.float64), scratch(MOST_SCORED, np.float64)
        count = narrow_down(state, moves, MOST_SCORED)
        score_moves(guide.model.network, state, moves[:count], logits, estimates)
        best = best_of(logits[:count], 0)
        entry.key, entry.move, entry.figure = key, moves[best], estimates[best]
        guide.work[0] += SCORING_WORK * count
    return entry


@inline
def _modelled_move(guide: Guide, state: State, moves: np.ndarray, line: int) -> int:
    if not plays_like_expert(guide.model, state):
        return _consult(guide, state, moves, line).move
    move, work = expert_move(state, moves)
    guide.work[0] += work
    return move


@kernel
def play_out(guide: Guide, state: State, move: int, to_the_end: bool, tremble: float) -> float:
    """Make the move, and play on for all. Return the mover's payoff.

    A playout to the end of the round finishes in the solver. A short one stops at the network's
    estimate, no later than the mover's last card of this deal.
    """
    room, outlook = guide.model.room, guide.outlook[0]
    seat, side = state.seat, side_of(state, state.seat)
    last_hand_size = 0 if to_the_end else max(state.hand_sizes[seat] - _OWN_TURNS, 1)
    room[0], line, may_solve = move, derive(0, move), to_the_end
    moves = room[:1]
    while state.seat != seat or state.hand_sizes[seat] > last_hand_size:
        move = _modelled_move(guide, state, moves, line) if len(moves) > 1 else moves[0]
        if play_in_round(state, move):
            return payoff(state, side, outlook)
        if may_solve and is_affordable(state):
            (value, work), may_solve = solve(state, side, tremble, guide.model, outlook), False
            guide.work[0] += work
            if not math.isnan(value):
                return value
        line, moves = derive(line, move), room[: list_moves(state, room)]
        guide.work[0] += 1 + len(moves)
    return _consult(guide, state, moves, line).figure + lead_value(state, side)
