"""How the other seats play: each like the network or like `expert`, as its moves so far suggest."""

import math
from typing import NamedTuple

import numpy as np

from agents.players.base.choices import best_of
from agents.players.baselines import expert_values, narrow_down
from agents.players.networks.forward_pass import Packed, score_moves
from osprey_env.engine.course import make_move, play_in_round, reopen_round, rewind_deal
from osprey_env.engine.history import move_on
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.state import MAX_PLAYERS, STATE, State, full_deal, seats_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch

# Work is counted in moves made or listed. These are the costs of rating one move.
SCORING_WORK, EXPERT_WORK = 24, 6
MOST_SCORED = 12  # In one position of a search.
_EPSILON = 0.1  # The share of uniform moves in the model.
_MEMORY = 12  # The turns that a world is judged by.
_USUAL_SHARE, _LEAST_SHARE = 0.25, 0.05  # Of `expert` in a seat's play: at first, and ever.


class Model(NamedTuple):
    network: Packed
    shares: np.ndarray  # By seat: the chance that it plays like `expert`.
    lot: np.ndarray  # One number, drawn for each world. A seat with a greater share does so there.
    room: np.ndarray  # For a list of moves, which would take much of a small stack.


def new_model(network: Packed) -> Model:
    return Model(network, np.zeros(MAX_PLAYERS), np.ones(1), np.empty(MAX_MOVES, np.int64))


@inline
def plays_like_expert(model: Model, state: State) -> bool:
    return model.shares[state.seat] > model.lot[0]


@kernel
def expert_move(state: State, moves: np.ndarray) -> tuple[int, int]:
    """And the work done. It may overwrite the moves."""
    values, count = scratch(MOST_SCORED, np.float64), narrow_down(state, moves, MOST_SCORED)
    expert_values(state, moves[:count], values)
    return moves[best_of(values[:count], 0)], EXPERT_WORK * count


@kernel
def _chances_at(
    network: Packed, share: float, state: State, moves: np.ndarray, chances: np.ndarray
) -> None:
    values = scratch(MOST_SCORED, np.float64)
    score_moves(network, state, moves, chances, values)
    peak, total = chances[best_of(chances, 0)], 0.0
    for index, logit in enumerate(chances):
        chances[index] = math.exp(logit - peak)
        total += chances[index]
    expert_values(state, moves, values)
    best, ties = values[best_of(values[: len(moves)], 0)], 0
    for value in values[: len(moves)]:
        ties += value == best
    for index, odds in enumerate(chances):
        chance = (1 - share) * odds / total + share * (values[index] == best) / ties
        chances[index] = (1 - _EPSILON) * chance + _EPSILON / len(moves)


@inline
def model_chances(model: Model, state: State, moves: np.ndarray, chances: np.ndarray) -> None:
    """Of at most MOST_SCORED moves."""
    _chances_at(model.network, model.shares[state.seat], state, moves, chances)


@kernel
def _chance_of(model: Model, share: float, state: State, move: int) -> tuple[float, int]:
    """And the work done."""
    moves, chances = model.room, scratch(MOST_SCORED, np.float64)
    listed = list_moves(state, moves)
    if listed == 1:
        return 1.0, 1
    count, chance = narrow_down(state, moves[:listed], MOST_SCORED), _EPSILON / listed
    _chances_at(model.network, share, state, moves[:count], chances[:count])
    for index in range(count):
        chance = chances[index] if moves[index] == move else chance
    return chance, listed + SCORING_WORK * count


@kernel
def read_styles(model: Model, view: State) -> int:
    """Fill in the shares by Bayes's rule, from this round's finished deals. Return the work done.

    All the cards of a finished deal have been played, so its hands are public.
    """
    past, odds, work = scratch(1, STATE)[0], model.shares, 0
    odds[:] = _USUAL_SHARE / (1 - _USUAL_SHARE)
    copy(past, view)
    for turn in range(view.turn - view.turn % full_deal(view) if reopen_round(past) else 0):
        move = move_on(view, turn)
        if past.seat != view.seat:
            as_expert, own_work = _chance_of(model, 1.0, past, move)
            odds[past.seat] *= as_expert / _chance_of(model, 0.0, past, move)[0]
            work += 2 * own_work
        play_in_round(past, move)
    for seat in seats_of(view):
        share = min(max(odds[seat] / (1 + odds[seat]), _LEAST_SHARE), 1 - _LEAST_SHARE)
        model.shares[seat] = share if seat != view.seat else 0
    return work


@kernel
def likelihood_of(model: Model, world: State) -> tuple[float, int]:
    """The chance that the other seats would have played as they lately did; and the work done."""
    past, likelihood, work = scratch(1, STATE)[0], 1.0, 0
    copy(past, world)
    rewind_deal(past)
    for turn in range(past.turn, world.turn):
        move = move_on(world, turn)
        if past.seat != world.seat and world.hand_sizes[past.seat] and turn >= world.turn - _MEMORY:
            chance, own_work = _chance_of(model, model.shares[past.seat], past, move)
            likelihood, work = likelihood * chance, work + own_work
        make_move(past, move)
    return likelihood, work
