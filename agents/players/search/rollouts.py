"""`search`: determinization, also called perfect information Monte Carlo.

Each move is played out in the same sampled worlds, and is valued by its mean payoff.
"""

import dataclasses
import functools
import math

import numpy as np

from agents.players.base.choices import (
    Choices,
    best_of,
    fill_from_shortlist,
    include_required,
    shortlist,
    span,
)
from agents.players.base.value_player import ValuePlayer
from agents.players.baseline_kernels import expert_values, greedy_values, narrow_down
from agents.players.search.last_deal_search import is_affordable, payoff, scaled_margin, solve
from agents.players.search.parameters import MAX_EFFORT, PARAMS
from osprey_env.core.players.player import CompiledForm
from osprey_env.core.players.traits import Traits
from osprey_env.engine.game_flow import play_in_round
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.rng import derive
from osprey_env.engine.sampling import (
    count_worlds,
    empty_world_counts,
    sample_world,
    world_count_columns,
)
from osprey_env.engine.state import STATE, State, full_deal, seats_of, side_of, unseen_by
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch, size
from osprey_env.jit.signatures import FloatRows
from osprey_env.support.checks import whole_number


@dataclasses.dataclass(frozen=True)
class Search(ValuePlayer):
    """A search that plays each move out in `worlds` sampled deals, and solves the last deal."""

    traits = Traits(unit="playout value")
    worlds: int = 128

    def __post_init__(self) -> None:
        whole_number("worlds", self.worlds, 1, MAX_EFFORT)

    @functools.cached_property
    def compiled(self) -> CompiledForm:
        return CompiledForm((evaluate_by_rollouts, world_count_columns))

    def evaluate(self, choices: Choices) -> None:
        evaluate_by_rollouts(choices, empty_world_counts(choices.views), self.worlds)


@inline
def is_deal_known(view: State) -> bool:
    """Whether one hand holds all the unseen cards, so that only one world fits."""
    for seat in seats_of(view):
        if seat != view.seat and view.hand_sizes[seat] == size(unseen_by(view, view.seat)):
            return True
    return False


@kernel
def _play_out(state: State, side: int, key: int, is_near_end: bool) -> tuple[float, int]:
    """Finish the round, and return the payoff of `side` and the work done.

    Every seat plays as `expert` would for the rest of this deal, and then greedily. With
    `is_near_end`, the solver takes over as soon as it can afford to.
    """
    buffer, values = scratch(MAX_MOVES, np.int64), scratch(PARAMS.max_playout_moves, np.float64)
    pack, may_solve, work = state.pack, is_near_end, 0
    while True:
        if may_solve and is_affordable(state):
            (value, solver_work), may_solve = solve(state, side, PARAMS.tremble, None, None), False
            work += solver_work
            if not math.isnan(value):
                return value, work
        listed = list_moves(state, buffer)
        moves = buffer[: narrow_down(state, buffer[:listed], PARAMS.max_playout_moves)]
        work += listed
        if state.pack == pack and listed > 1:
            expert_values(state, moves, values)
            work += PARAMS.expert_work * len(moves)
        else:
            greedy_values(state, moves, values)
        if play_in_round(state, moves[best_of(values[: len(moves)], derive(key, state.turn))]):
            lead = 0 if is_near_end else scaled_margin(state, side)
            return payoff(state, side, None) + PARAMS.points_weight * lead, work


@kernel
def add_playouts(
    world: State, moves: np.ndarray, key: int, weight: float, values: np.ndarray
) -> int:
    """Play each move out in one world, and add its weighted payoff to `values`.

    All the playouts settle their ties by the same `key`. Return the work done.
    """
    state, side = scratch(1, STATE)[0], side_of(world, world.seat)
    is_near_end, total_work = world.pack <= full_deal(world), 0
    for index, move in enumerate(moves):
        copy(state, world)
        if play_in_round(state, move):
            value, work = payoff(state, side, None), 1
        else:
            value, work = _play_out(state, side, key, is_near_end)
        values[index] += weight * value
        total_work += work
    return total_work


@kernel
def evaluate_by_rollouts(choices: Choices, world_counts: FloatRows, worlds: int) -> int:
    """Value the most promising moves of each asked view, and return the work done.

    The other moves get UNVALUED.
    """
    world, total_work = scratch(1, STATE)[0], 0
    listed = scratch(PARAMS.search_candidates, np.int64)
    means = scratch(PARAMS.search_candidates, np.float64)
    for asked in choices.asked:
        view = choices.views[asked]
        moves, values = choices.moves[span(choices, asked)], choices.values[span(choices, asked)]
        expert_values(view, moves, values)
        count, draws = shortlist(moves, values, listed), 1 if is_deal_known(view) else worlds
        include_required(choices, asked, listed[:count])
        count_worlds(view, world_counts)
        means[:] = 0
        drawn = work = 0
        is_crowded = size(view.table) > PARAMS.crowded_table
        budgeted = draws if is_crowded else max(draws, PARAMS.least_budgeted_worlds)
        max_work = budgeted * PARAMS.search_work_per_world
        while drawn < draws and work < max_work:
            key = derive(choices.keys[asked], drawn)
            sample_world(view, world_counts, derive(key, 0), world)
            work += add_playouts(world, listed[:count], derive(key, 1), 1 / draws, means)
            drawn += 1
        # Each payoff was weighted by 1 / draws, which is too little if the search stopped early.
        for place in range(count):
            means[place] *= draws / drawn
        fill_from_shortlist(listed[:count], means[:count], moves, values)
        total_work += work
    return total_work
