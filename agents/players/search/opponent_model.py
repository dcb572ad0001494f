"""A model of the other seats: each plays like the network or like `expert`.

A seat's moves so far say which style is the likelier, and which hands it is likely to hold. If the
search has a target, the other sides play as that does, and its partners play like the network.
"""

import math
from typing import NamedTuple

import numpy as np

from agents.players.base.choices import best_of
from agents.players.baseline_kernels import expert_values, narrow_down
from agents.players.networks.forward_pass import Packed
from agents.players.search.parameters import PARAMS
from agents.players.search.target_model import NO_TARGET, Target, target_probabilities
from agents.players.search.transpositions import ScoredMoves, new_scored_moves, score_known_moves
from osprey_env.engine.game_flow import make_move, play_in_round, reopen_round, rewind_deal
from osprey_env.engine.history import move_on
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.state import MAX_PLAYERS, STATE, State, full_deal, seats_of, side_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch
from osprey_env.jit.signatures import Floats, Ints


class Model(NamedTuple):
    """What a search believes about how each seat plays."""

    network: Packed
    expert_weights: Floats  # Each seat plays like `expert` with this probability.
    # This holds one uniform number, drawn for each world. In that world, a seat plays like `expert`
    # if its weight is above the number.
    style_draw: Floats
    move_buffer: Ints  # Moves are listed here, since a list would take much of a small stack.
    target: Target
    own_side: Ints  # The searcher's side is this array's only entry.
    scored: ScoredMoves


def new_model(network: Packed, target: Target = NO_TARGET) -> Model:
    move_buffer, own_side = np.empty(MAX_MOVES, np.int64), np.zeros(1, np.int64)
    styles = np.zeros(MAX_PLAYERS), np.ones(1)
    return Model(network, *styles, move_buffer, target, own_side, new_scored_moves())


@inline
def has_target(model: Model) -> bool:
    return len(model.target.kinds) > 0


@inline
def is_target_to_move(model: Model, state: State) -> bool:
    return has_target(model) and side_of(state, state.seat) != model.own_side[0]


@inline
def plays_like_expert(model: Model, seat: int) -> bool:
    return model.expert_weights[seat] > model.style_draw[0]


@inline
def expert_move(state: State, moves: np.ndarray) -> tuple[int, int]:
    """The move that `expert` would make, and the work done. `moves` may be overwritten."""
    values = scratch(PARAMS.max_scored_moves, np.float64)
    count = narrow_down(state, moves, PARAMS.max_scored_moves)
    expert_values(state, moves[:count], values)
    return moves[best_of(values[:count], 0)], PARAMS.expert_work * count


@kernel
def _mixture_probabilities(
    model: Model,
    expert_weight: float,
    state: State,
    moves: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Write each move's probability under a mixture of the network, `expert` and random play."""
    values, epsilon = scratch(PARAMS.max_scored_moves, np.float64), PARAMS.model_epsilon
    score_known_moves(model.scored, model.network, state, moves, probabilities, values)
    peak, total = probabilities[best_of(probabilities, 0)], 0.0
    for index, logit in enumerate(probabilities):
        probabilities[index] = math.exp(logit - peak)
        total += probabilities[index]
    expert_values(state, moves, values)
    best, ties = values[best_of(values[: len(moves)], 0)], 0
    for value in values[: len(moves)]:
        ties += value == best
    for index, unnormalised in enumerate(probabilities):
        as_network = (1 - expert_weight) * unnormalised / total
        as_expert = expert_weight * (values[index] == best) / ties
        probabilities[index] = (1 - epsilon) * (as_network + as_expert) + epsilon / len(moves)


@inline
def move_probabilities(
    model: Model, state: State, moves: np.ndarray, probabilities: np.ndarray
) -> None:
    """Write the probability that the seat to move makes each of `moves`.

    There must be no more than `PARAMS.max_scored_moves` of them.
    """
    _mixture_probabilities(model, model.expert_weights[state.seat], state, moves, probabilities)


@kernel
def _probability_of(
    model: Model, expert_weight: float, state: State, move: int
) -> tuple[float, int]:
    """The probability that the target, or a seat with this `expert_weight`, makes `move`.

    It is never 0. The work done is returned with it.
    """
    moves, probabilities = model.move_buffer, scratch(PARAMS.max_scored_moves, np.float64)
    listed = list_moves(state, moves)
    if listed == 1:
        return 1.0, 1
    count = narrow_down(state, moves[:listed], PARAMS.max_scored_moves)
    if is_target_to_move(model, state):
        probability = PARAMS.target_epsilon / listed
        work = target_probabilities(model.target, state, moves[:count], probabilities)
    else:
        probability, work = PARAMS.model_epsilon / listed, PARAMS.network_work * count
        _mixture_probabilities(model, expert_weight, state, moves[:count], probabilities[:count])
    for index in range(count):
        if moves[index] == move:
            probability = max(probabilities[index], probability)
    return probability, listed + work


@kernel
def read_styles(model: Model, view: State) -> int:
    """Infer each seat's `expert_weights` entry by Bayes's rule, and return the work done.

    The evidence is the moves of this round's finished deals. All the cards of a finished deal have
    been played, so its hands are public.
    """
    past, odds, work = scratch(1, STATE)[0], model.expert_weights, 0
    odds[:] = PARAMS.expert_prior / (1 - PARAMS.expert_prior)
    copy(past, view)
    for turn in range(view.turn - view.turn % full_deal(view) if reopen_round(past) else 0):
        move = move_on(view, turn)
        if past.seat != view.seat:
            as_expert, move_work = _probability_of(model, 1.0, past, move)
            odds[past.seat] *= as_expert / _probability_of(model, 0.0, past, move)[0]
            work += 2 * move_work
        play_in_round(past, move)
    least = PARAMS.min_style_probability
    for seat in seats_of(view):
        expert_weight = min(max(odds[seat] / (1 + odds[seat]), least), 1 - least)
        model.expert_weights[seat] = expert_weight if seat != view.seat else 0
    return work


@kernel
def likelihood_of(model: Model, world: State) -> tuple[float, int]:
    """The probability of the other seats' latest moves if `world` is true, and the work done."""
    past, likelihood, work = scratch(1, STATE)[0], 1.0, 0
    copy(past, world)
    rewind_deal(past)
    for turn in range(past.turn, world.turn):
        move = move_on(world, turn)
        is_recent = turn >= world.turn - PARAMS.likelihood_turns
        if past.seat != world.seat and world.hand_sizes[past.seat] and is_recent:
            expert_weight = model.expert_weights[past.seat]
            probability, move_work = _probability_of(model, expert_weight, past, move)
            likelihood, work = likelihood * probability, work + move_work
        make_move(past, move)
    return likelihood, work
