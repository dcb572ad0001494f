"""A model of the other seats: each plays like the network, like `expert`, or as a stranger.

A *stranger* is any other player. All that is assumed of it is that it makes a move less often the
worse that move looks, which is a quantal response (McKelvey and Palfrey, 1995). A seat's moves so
far say which style is the likeliest, and which hands it is likely to hold.
"""

import math
from typing import NamedTuple

import numpy as np

from agents.players.base.choices import best_of
from agents.players.baselines import expert_values, narrow_down
from agents.players.networks.forward_pass import Packed, score_moves
from agents.players.search.parameters import PARAMS
from osprey_env.engine.course import make_move, play_in_round, reopen_round, rewind_deal
from osprey_env.engine.history import move_on
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.state import MAX_PLAYERS, STATE, State, full_deal, seats_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch
from osprey_env.jit.signatures import FloatRows, Floats, Ints

STYLES = 3
NETWORK, EXPERT, STRANGER = range(STYLES)
# `scratch` makes only flat arrays, so each of these tables is the one field of a record.
_POLICIES = np.dtype([("by_style", np.float64, (STYLES, PARAMS.max_scored_moves))])
_WEIGHTS = np.dtype([("by_seat", np.float64, (MAX_PLAYERS, STYLES))])


class Model(NamedTuple):
    """What a search believes about how each seat plays."""

    network: Packed
    styles: FloatRows  # Each seat has the probability of each style here.
    # This holds one uniform number, drawn for each world. In that world, a seat plays like `expert`
    # if that style's probability is above the number, and otherwise like the network.
    style_draw: Floats
    move_buffer: Ints  # Moves are listed here, since a list would take much of a small stack.


def new_model(network: Packed) -> Model:
    styles = np.tile(PARAMS.style_priors, (MAX_PLAYERS, 1))
    return Model(network, styles, np.ones(1), np.empty(MAX_MOVES, np.int64))


@inline
def plays_like_expert(model: Model, state: State) -> bool:
    return model.styles[state.seat, EXPERT] > model.style_draw[0]


@inline
def expert_move(state: State, moves: np.ndarray) -> tuple[int, int]:
    """The move that `expert` would make, and the work done. `moves` may be overwritten."""
    values = scratch(PARAMS.max_scored_moves, np.float64)
    count = narrow_down(state, moves, PARAMS.max_scored_moves)
    expert_values(state, moves[:count], values)
    return moves[best_of(values[:count], 0)], PARAMS.expert_work * count


@inline
def _softmax(logits: np.ndarray) -> None:
    peak = logits[best_of(logits, 0)]
    for index, logit in enumerate(logits):
        logits[index] = math.exp(logit - peak)
    _normalise(logits)


@inline
def _normalise(weights: np.ndarray) -> None:
    total = 0.0
    for weight in weights:
        total += weight
    for index in range(len(weights)):
        weights[index] /= total


@kernel
def _policies(network: Packed, state: State, moves: np.ndarray, by_style: np.ndarray) -> None:
    """Write each move's probability in each style's row."""
    count = len(moves)
    as_network, as_stranger = by_style[NETWORK][:count], by_style[STRANGER][:count]
    as_expert = by_style[EXPERT][:count]
    score_moves(network, state, moves, as_network, as_stranger)
    expert_values(state, moves, as_expert)
    best = as_expert[best_of(as_expert, 0)]
    for index, worth in enumerate(as_expert):
        as_stranger[index] *= PARAMS.stranger_estimate_gain
        as_stranger[index] += PARAMS.stranger_worth_gain * worth
        as_expert[index] = worth == best
    _softmax(as_network)
    _softmax(as_stranger)
    _normalise(as_expert)
    for style in range(STYLES):
        for index in range(count):
            by_style[style, index] += PARAMS.model_epsilon * (1 / count - by_style[style, index])


@inline
def move_probabilities(
    model: Model, state: State, moves: np.ndarray, probabilities: np.ndarray
) -> None:
    """Write the probability that the seat to move makes each of `moves`.

    There must be no more than `PARAMS.max_scored_moves` of them.
    """
    by_style = scratch(1, _POLICIES)[0].by_style
    _policies(model.network, state, moves, by_style)
    probabilities[:] = 0
    for style, weight in enumerate(model.styles[state.seat]):
        for index in range(len(moves)):
            probabilities[index] += weight * by_style[style, index]


@kernel
def _observe(model: Model, state: State, move: int, weights: np.ndarray) -> int:
    """Multiply each style's weight by its probability of `move`, and return the work done."""
    moves, by_style = model.move_buffer, scratch(1, _POLICIES)[0].by_style
    listed = list_moves(state, moves)
    if listed == 1:
        return 1
    count, place = narrow_down(state, moves[:listed], PARAMS.max_scored_moves), 0
    while place < count and moves[place] != move:
        place += 1
    _policies(model.network, state, moves[:count], by_style)
    for style in range(STYLES):
        weights[style] *= by_style[style, place] if place < count else PARAMS.model_epsilon / listed
    return listed + PARAMS.network_work * count


@kernel
def read_styles(model: Model, view: State) -> int:
    """Infer each seat's `styles` by Bayes's rule, and return the work done.

    The evidence is the moves of this round's finished deals. All the cards of a finished deal have
    been played, so its hands are public.
    """
    past, work = scratch(1, STATE)[0], 0
    for seat in seats_of(view):
        for style in range(STYLES):
            model.styles[seat, style] = PARAMS.style_priors[style]
    copy(past, view)
    for turn in range(view.turn - view.turn % full_deal(view) if reopen_round(past) else 0):
        move = move_on(view, turn)
        if past.seat != view.seat:
            work += _observe(model, past, move, model.styles[past.seat])
        play_in_round(past, move)
    for seat in seats_of(view):
        weights = model.styles[seat]
        _normalise(weights)
        for style, weight in enumerate(weights):
            weights[style] = max(weight, PARAMS.min_style_probability)
        _normalise(weights)
    model.styles[view.seat, EXPERT] = 0
    return work


@kernel
def likelihood_of(model: Model, world: State) -> tuple[float, int]:
    """The probability of the other seats' latest moves if `world` is true, and the work done."""
    past, joint, work = scratch(1, STATE)[0], scratch(1, _WEIGHTS)[0].by_seat, 0
    for seat in seats_of(world):
        for style in range(STYLES):
            joint[seat, style] = model.styles[seat, style]
    copy(past, world)
    rewind_deal(past)
    for turn in range(past.turn, world.turn):
        move = move_on(world, turn)
        is_recent = turn >= world.turn - PARAMS.likelihood_turns
        if past.seat != world.seat and world.hand_sizes[past.seat] and is_recent:
            work += _observe(model, past, move, joint[past.seat])
        make_move(past, move)
    likelihood = 1.0
    for seat in seats_of(world):
        if seat != world.seat:
            likelihood *= joint[seat, NETWORK] + joint[seat, EXPERT] + joint[seat, STRANGER]
    return likelihood, work
