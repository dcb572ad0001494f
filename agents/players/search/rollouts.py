"""Determinized Monte Carlo search: each move is played out in worlds that fit the view."""

import dataclasses
import math
from typing import ClassVar

import numpy as np

from agents.players.baselines import expert_move, expert_values, greedy_move
from agents.players.choices import Choices, fill_from_shortlist, shortlist, span
from agents.players.search.solver import is_affordable, payoff, scaled_margin, solve
from agents.players.value_agent import ValueAgent
from osprey_env.engine.chance import derive
from osprey_env.engine.course import play_in_round
from osprey_env.engine.sampling import count_ways, room_for_ways, sample_world
from osprey_env.engine.state import STATE, State, full_deal, seats_of, side_of, unseen_by
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch, size
from osprey_env.support.checks import whole_number

MAX_EFFORT = 1_000_000  # Of worlds or iterations, in any search.
TREMBLE = 0.15  # The trembling hand: how often an opponent is taken to err in the last deal.
_MAX_CANDIDATES = 16  # The moves that `expert` likes best.
_POINTS_WEIGHT = 0.1  # In a long playout, points say more about a move than the win alone does.


@dataclasses.dataclass(frozen=True)
class Search(ValueAgent):
    """Plays each move out in `worlds` deals that fit its view, and solves the last deal."""

    is_quick: ClassVar[bool] = False
    unit: ClassVar[str] = "playout value"
    worlds: int = 128

    def __post_init__(self) -> None:
        whole_number("worlds", self.worlds, 1, MAX_EFFORT)

    def evaluate(self, choices: Choices) -> None:
        evaluate_by_rollouts(choices, room_for_ways(choices.views), self.worlds)


@inline
def is_deal_known(view: State) -> bool:
    """Whether one hand holds all the unseen cards, so that only one world fits."""
    for seat in seats_of(view):
        if seat != view.seat and view.hand_sizes[seat] == size(unseen_by(view, view.seat)):
            return True
    return False


@kernel
def _play_out(state: State, side: int, key: int, is_near_end: bool) -> float:
    """Finish the round: as `expert` would for the rest of this deal, and then greedily."""
    pack, may_solve = state.pack, is_near_end
    while True:
        if may_solve and is_affordable(state):
            value, may_solve = solve(state, side, TREMBLE), False
            if not math.isnan(value):
                return value
        turn_key = derive(key, state.turn)
        move = expert_move(state, turn_key) if state.pack == pack else greedy_move(state, turn_key)
        if play_in_round(state, move):
            lead = 0 if is_near_end else scaled_margin(state, side)
            return payoff(state, side) + _POINTS_WEIGHT * lead


@kernel
def add_playouts(
    world: State, moves: np.ndarray, key: int, weight: float, values: np.ndarray
) -> None:
    """Play each move out in one world, with the same luck."""
    state, side = scratch(1, STATE)[0], side_of(world, world.seat)
    is_near_end = world.pack <= full_deal(world)
    for index, move in enumerate(moves):
        copy(state, world)
        is_scored = play_in_round(state, move)
        value = payoff(state, side) if is_scored else _play_out(state, side, key, is_near_end)
        values[index] += weight * value


@kernel
def evaluate_by_rollouts(choices: Choices, ways: np.ndarray, worlds: int) -> None:
    world = scratch(1, STATE)[0]
    listed, means = scratch(_MAX_CANDIDATES, np.int64), scratch(_MAX_CANDIDATES, np.float64)
    for asked in choices.asked:
        view = choices.views[asked]
        moves, values = choices.moves[span(choices, asked)], choices.values[span(choices, asked)]
        expert_values(view, moves, values)
        count, draws = shortlist(moves, values, listed), 1 if is_deal_known(view) else worlds
        count_ways(view, ways)
        means[:] = 0
        for number in range(draws):
            key = derive(choices.keys[asked], number)
            sample_world(view, ways, derive(key, 0), world)
            add_playouts(world, listed[:count], derive(key, 1), 1 / draws, means)
        fill_from_shortlist(listed[:count], means[:count], moves, values)
