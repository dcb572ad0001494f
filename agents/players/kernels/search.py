"""Rating moves by playing them out in worlds that fit the view."""

import math

import numpy as np

from agents.players.kernels.baselines import expert_move, greedy_move
from agents.players.kernels.choices import Choices, span
from agents.players.kernels.solver import is_affordable, payoff, solve
from osprey_env.engine.chance import derive
from osprey_env.engine.compiler import inline, kernel
from osprey_env.engine.native import copy, scratch, size
from osprey_env.engine.play import play_in_round
from osprey_env.engine.sampling import count_ways, sample_world
from osprey_env.engine.scoring import margin
from osprey_env.engine.state import STATE, State, side_of, unseen_by

SLIP = 0.15  # How often an opponent is taken to go wrong in the last deal.
USUAL_MOVES = 8  # A position with more moves gets fewer worlds, so that no move takes long.
_POINTS_WEIGHT = 0.1  # In a long playout, points say more about a move than the win alone does.


@inline
def worlds_for(view: State, moves: int, worlds: int) -> int:
    """How many worlds to draw; 1 if a single hand holds all the unseen cards."""
    for seat in range(view.players):
        if seat != view.seat and view.hand_sizes[seat] == size(unseen_by(view, view.seat)):
            return 1
    return max(worlds * USUAL_MOVES // max(moves, USUAL_MOVES), 1)


@kernel
def play_out(state: State, side: int, key: int, is_near_end: bool) -> float:
    """Finish the round: as `expert` would for the rest of this deal, and then greedily."""
    pack, may_solve = state.pack, is_near_end
    while True:
        if may_solve and is_affordable(state):
            value, may_solve = solve(state, side, SLIP), False
            if not math.isnan(value):
                return value
        turn_key = derive(key, state.turn)
        move = expert_move(state, turn_key) if state.pack == pack else greedy_move(state, turn_key)
        if play_in_round(state, move):
            lead = 0 if is_near_end else margin(state.scored_points[: state.sides], side)
            return payoff(state, side) + _POINTS_WEIGHT * lead


@kernel
def add_playouts(
    world: State, moves: np.ndarray, key: int, weight: float, values: np.ndarray
) -> None:
    """Play each move out in one world, with the same luck."""
    state, side = scratch(1, STATE)[0], side_of(world, world.seat)
    is_near_end = world.pack <= 4 * world.players
    for index, move in enumerate(moves):
        copy(state, world)
        is_scored = play_in_round(state, move)
        values[index] += weight * (
            payoff(state, side) if is_scored else play_out(state, side, key, is_near_end)
        )


@kernel
def rate_by_search(choices: Choices, ways: np.ndarray, worlds: int) -> None:
    world = scratch(1, STATE)[0]
    for asked in choices.asked:
        view, moves = choices.views[asked], choices.moves[span(choices, asked)]
        count_ways(view, ways)
        count = worlds_for(view, len(moves), worlds)
        for number in range(count):
            key = derive(choices.keys[asked], number)
            sample_world(view, ways, derive(key, 0), world)
            add_playouts(
                world, moves, derive(key, 1), 1 / count, choices.values[span(choices, asked)]
            )
