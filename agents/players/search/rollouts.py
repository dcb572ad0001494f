"""Determinized Monte Carlo search: each move is played out in worlds that fit the view."""

import dataclasses
import math
from typing import ClassVar

import numpy as np

from agents.players.base.choices import Choices, best_of, fill_from_shortlist, shortlist, span
from agents.players.baselines import expert_values, greedy_values, narrow_down
from agents.players.search.opponent_model import EXPERT_WORK
from agents.players.search.solver import is_affordable, payoff, scaled_margin, solve
from agents.players.value_agent import ValueAgent
from osprey_env.engine.chance import derive
from osprey_env.engine.course import play_in_round
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.sampling import count_ways, room_for_ways, sample_world
from osprey_env.engine.state import STATE, State, full_deal, seats_of, side_of, unseen_by
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch, size
from osprey_env.support.checks import whole_number

MAX_EFFORT = 1_000_000  # Of worlds or iterations, in any search.
TREMBLE = 0.15  # The trembling hand: how often an opponent is taken to err in the last deal.
_MAX_CANDIDATES = 16  # The moves that `expert` likes best.
_MOST_RATED = 64  # In one position of a playout.
_CROWDED = 12  # With more cards than this on the table, a move's work is bounded,
_MOST_WORK = 10_000  # at this much for each of `worlds`.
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
def _play_out(state: State, side: int, key: int, is_near_end: bool) -> tuple[float, int]:
    """Finish the round: as `expert` would for the rest of this deal, and then greedily."""
    room, values = scratch(MAX_MOVES, np.int64), scratch(_MOST_RATED, np.float64)
    pack, may_solve, work = state.pack, is_near_end, 0
    while True:
        if may_solve and is_affordable(state):
            (value, solving), may_solve = solve(state, side, TREMBLE, None, None), False
            work += solving
            if not math.isnan(value):
                return value, work
        listed = list_moves(state, room)
        moves = room[: narrow_down(state, room[:listed], _MOST_RATED)]
        work += listed
        if state.pack == pack and listed > 1:
            expert_values(state, moves, values)
            work += EXPERT_WORK * len(moves)
        else:
            greedy_values(state, moves, values)
        if play_in_round(state, moves[best_of(values[: len(moves)], derive(key, state.turn))]):
            lead = 0 if is_near_end else scaled_margin(state, side)
            return payoff(state, side, None) + _POINTS_WEIGHT * lead, work


@kernel
def add_playouts(
    world: State, moves: np.ndarray, key: int, weight: float, values: np.ndarray
) -> int:
    """Play each move out in one world, with the same luck. Return the work done."""
    state, side = scratch(1, STATE)[0], side_of(world, world.seat)
    is_near_end, all_work = world.pack <= full_deal(world), 0
    for index, move in enumerate(moves):
        copy(state, world)
        if play_in_round(state, move):
            value, work = payoff(state, side, None), 1
        else:
            value, work = _play_out(state, side, key, is_near_end)
        values[index] += weight * value
        all_work += work
    return all_work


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
        drawn = work = 0
        most_work = draws * _MOST_WORK if size(view.table) > _CROWDED else np.inf
        while drawn < draws and work < most_work:
            key = derive(choices.keys[asked], drawn)
            sample_world(view, ways, derive(key, 0), world)
            work += add_playouts(world, listed[:count], derive(key, 1), 1 / draws, means)
            drawn += 1
        for place in range(count):  # A search that stopped short has not reached its means yet.
            means[place] *= draws / drawn
        fill_from_shortlist(listed[:count], means[:count], moves, values)
