"""`champion`: a determinized search that the network guides.

The network's favourite moves *race*: each is played out in the same sampled worlds, and a move is
dropped once it is clearly behind the leader. `parameters.py` explains the constants.
"""

import dataclasses
import functools
import math
from typing import cast

import numpy as np

from agents.players.base.choices import (
    Choices,
    best_of,
    fill_from_shortlist,
    include_required,
    shortlist,
    span,
)
from agents.players.base.trained_player import TrainedPlayer
from agents.players.baseline_kernels import narrow_down
from agents.players.networks.forward_pass import score_moves
from agents.players.networks.network import Network
from agents.players.networks.pretrained import PretrainedPlayer
from agents.players.search.network_playouts import (
    SearchContext,
    begin_search,
    likelihood,
    new_context,
    play_out,
    work_done,
)
from agents.players.search.parameters import MAX_EFFORT, PARAMS
from agents.players.search.rollouts import is_deal_known
from agents.players.search.round_values import prepare_outlook
from agents.players.search.target_model import NO_TARGET, Target
from osprey_env.core.players.player import CompiledForm
from osprey_env.core.players.traits import EXPECTED_SCORE, Identity, Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.engine.rng import derive, uniform
from osprey_env.engine.sampling import (
    count_worlds,
    empty_world_counts,
    sample_world,
    world_count_columns,
)
from osprey_env.engine.state import STATE, State, full_deal, side_of
from osprey_env.features.lead_estimates import lead_value
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import clear, copy, scratch
from osprey_env.jit.signatures import FloatRows, Record
from osprey_env.support.checks import whole_number

_EPSILON = 1e-9  # The chosen move's value is above every other move's by at least this.
_BY_MOVE = (PARAMS.champion_candidates,)

# A race's running statistics, over the worlds that have been played out so far.
_RACE = np.dtype(
    [
        ("weight", np.float64),  # This is the sum of the worlds' importance weights.
        ("priors", np.float64, _BY_MOVE),  # These come from the network's logits, as payoffs.
        ("totals", np.float64, _BY_MOVE),  # Each move has the sum of its weighted payoffs here.
        # Each pair of moves has the sum of the squared differences of its weighted payoffs here.
        ("squares", np.float64, _BY_MOVE * 2),
        ("is_eliminated", np.int64, _BY_MOVE),
        ("gaps", np.float64, _BY_MOVE),  # Each move trailed the leader by this when last compared.
    ]
)


@dataclasses.dataclass(frozen=True)
class Champion(PretrainedPlayer):
    """The network guiding a search. `worlds` is the most that a move draws, and sets its budget."""

    traits = Traits(reads="history", unit=EXPECTED_SCORE)
    worlds: int = 4000
    guide: TrainedPlayer | None = None  # Its move scorer takes the place of the shipped ones.

    def __post_init__(self) -> None:
        whole_number("worlds", self.worlds, 1, MAX_EFFORT)
        if self.guide:
            vars(self).update(trained_rules=self.guide.trained_rules)

    @functools.cached_property
    def identity(self) -> Identity:
        if not self.guide:
            return dataclasses.replace(super().identity, effort=self.worlds)
        own = self.guide.identity
        digest = f"{own.weights_hash}@champion"  # It must differ from the network's own.
        return Identity("Champion", weights_hash=digest, effort=self.worlds, rules=own.rules)

    @functools.cached_property
    def compiled(self) -> CompiledForm:
        kernels = evaluate_as_champion, world_count_columns
        return CompiledForm(kernels, network_for=self.network_for)

    def network_for(self, rules: Rules) -> Network:
        if self.guide and self.guide.compiled.network_for:
            return cast(Network, self.guide.compiled.network_for(rules))
        return super().network_for(rules)

    def evaluate(self, choices: Choices) -> None:
        world_counts = empty_world_counts(choices.views)
        for part, rules in self._by_rules(choices):
            context = new_context(self.network_for(rules).packed, self._target_for(rules))
            evaluate_as_champion(part, context, world_counts, self.worlds)

    def _target_for(self, rules: Rules) -> Target:
        """The strategy of the other sides, if it is known."""
        return NO_TARGET


@inline
def _is_late(view: State) -> bool:
    return view.turns - view.turn <= PARAMS.late_turns


@inline
def _is_worth_searching_early(view: State) -> bool:
    has_small_hand = view.hand_sizes[view.seat] <= PARAMS.max_early_hand
    return has_small_hand and view.sides <= PARAMS.max_early_sides


@inline
def _deal_scale(view: State) -> float:
    """How much harder this game's deals are to search than the usual deal; at least 1.

    A move's budget of work is divided by this factor, and the network's prior is multiplied by it.
    """
    is_costly = view.has_extended_encoding and view.hand_size >= PARAMS.extended_cost_hand_size
    return max(full_deal(view) / PARAMS.usual_deal, PARAMS.extended_cost if is_costly else 1.0)


@inline
def _play_candidates(
    context: SearchContext, world: State, weight: float, moves: np.ndarray, race: Record
) -> None:
    """Play out each move that is still in the race in one world, and add up the results."""
    state, payoffs = scratch(1, STATE)[0], scratch(PARAMS.champion_candidates, np.float64)
    is_late, context.model.style_draw[0] = _is_late(world), uniform(world.key)
    race.weight += weight
    for index, move in enumerate(moves):
        if not race.is_eliminated[index]:
            copy(state, world)
            payoffs[index] = play_out(context, state, move, is_late, False)
            race.totals[index] += weight * payoffs[index]
            for other in range(index):
                if not race.is_eliminated[other]:
                    square = (weight * (payoffs[index] - payoffs[other])) ** 2
                    race.squares[index, other] += square
                    race.squares[other, index] += square


@kernel
def _eliminate(race: Record, view: State, count: int, worlds: int) -> tuple[int, int]:
    """Drop the moves that are clearly behind. Return the leader, and how many moves are left.

    Each move is compared with the leader by a z-test on the paired differences of their payoffs.
    """
    scores = scratch(PARAMS.champion_candidates, np.float64)[:count]
    mean_weight = race.weight / worlds
    phase = 1 if _is_late(view) else 0
    prior_weight = PARAMS.prior_worlds[phase] * _deal_scale(view) * mean_weight
    total_weight = race.weight + prior_weight
    for index in range(count):
        total = race.totals[index] + prior_weight * race.priors[index]
        scores[index] = -np.inf if race.is_eliminated[index] else total / total_weight
    leader, running = best_of(scores, 0), 1
    for index in range(count):
        if index != leader and not race.is_eliminated[index]:
            squares = race.squares[index, leader] + PARAMS.prior_squares[phase] * mean_weight**2
            gap = (race.totals[leader] - race.totals[index]) / race.weight
            race.gaps[index] = max(gap, _EPSILON)
            margin_of_error = PARAMS.z_score * math.sqrt(squares / race.weight / total_weight)
            lead = scores[leader] - scores[index]
            race.is_eliminated[index] = lead + PARAMS.indifference > margin_of_error
            running += not race.is_eliminated[index]
    race.gaps[leader] = 0
    return leader, running


@kernel
def _race(
    context: SearchContext,
    view: State,
    world_counts: np.ndarray,
    key: int,
    max_worlds: int,
    moves: np.ndarray,
    race: Record,
) -> float:
    """Draw worlds until one move is left, or the work is spent. Return the leader's mean payoff."""
    world, drawn, played, total_likelihood = scratch(1, STATE)[0], 0, 0, 0.0
    max_work = max_worlds * PARAMS.work_per_world / _deal_scale(view)
    count_worlds(view, world_counts)
    while True:
        drawn += 1
        context.work[0] += PARAMS.sampling_work
        sample_world(view, world_counts, derive(key, 2 * drawn), world)
        # This is importance sampling with rejection control. A world that is less likely than the
        # mean is played out only sometimes, and then gets the mean's weight.
        world_likelihood = likelihood(context, world)
        total_likelihood += world_likelihood
        weight = max(world_likelihood, total_likelihood / drawn)
        if uniform(derive(key, 2 * drawn + 1)) * weight <= world_likelihood:
            _play_candidates(context, world, weight, moves, race)
            played += 1
        elif work_done(context) < max_work:
            continue
        is_spent = played == max_worlds or work_done(context) >= max_work
        if is_spent or played % PARAMS.worlds_per_check == 0:
            leader, running = _eliminate(race, view, len(moves), played)
            if is_spent or running == 1:
                return race.totals[leader] / race.weight


@kernel
def _solve_moves(
    context: SearchContext,
    view: State,
    world_counts: np.ndarray,
    moves: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write the value of each move in a last deal in which no card is hidden.

    Only one world fits, so there is time to look for the opponent's likely mistakes.
    """
    world, state = scratch(1, STATE)[0], scratch(1, STATE)[0]
    count_worlds(view, world_counts)
    sample_world(view, world_counts, 0, world)
    context.model.style_draw[0] = 0.5
    for index, move in enumerate(moves):
        copy(state, world)
        values[index] = play_out(context, state, move, True, True)


@kernel
def _evaluate_candidates(
    context: SearchContext,
    view: State,
    world_counts: np.ndarray,
    key: int,
    worlds: int,
    moves: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write the expected score after each of `moves`. The network's favourite must come first."""
    race, logits = scratch(1, _RACE)[0], scratch(PARAMS.champion_candidates, np.float64)
    clear(race)
    score_moves(context.model.network, view, moves, logits, values)
    for place in range(len(moves)):
        race.priors[place] = PARAMS.logit_value * (logits[place] - logits[0])
        race.gaps[place] = max(values[0] - values[place], _EPSILON) if place else 0
    best = values[0] + lead_value(view, side_of(view, view.seat))
    if _is_late(view):
        begin_search(context, view)
        prepare_outlook(view, derive(key, 0), context.outlook[0])
        if is_deal_known(view):
            _solve_moves(context, view, world_counts, moves, values)
            return
        best = _race(context, view, world_counts, key, worlds, moves, race)
    elif _is_worth_searching_early(view):
        begin_search(context, view)
        early_worlds = math.ceil(worlds * PARAMS.early_budget)
        best = _race(context, view, world_counts, key, early_worlds, moves, race)
    for place in range(len(moves)):
        values[place] = best - race.gaps[place]


@kernel
def evaluate_as_champion(
    choices: Choices, context: SearchContext, world_counts: FloatRows, worlds: int
) -> None:
    """Value the network's favourite moves of each asked view. The other moves get UNVALUED."""
    options, logits = context.model.move_buffer, scratch(PARAMS.max_root_moves, np.float64)
    listed = scratch(PARAMS.champion_candidates, np.int64)
    means = scratch(PARAMS.max_root_moves, np.float64)
    for asked in choices.asked:
        view, key = choices.views[asked], choices.keys[asked]
        moves, values = choices.moves[span(choices, asked)], choices.values[span(choices, asked)]
        for index, move in enumerate(moves):
            options[index] = move
        scored = options[: narrow_down(view, options[: len(moves)], PARAMS.max_root_moves)]
        score_moves(context.model.network, view, scored, logits, means)
        candidates = listed[: shortlist(scored, logits, listed)]
        include_required(choices, asked, candidates)
        _evaluate_candidates(context, view, world_counts, key, worlds, candidates, means)
        fill_from_shortlist(candidates, means, moves, values)
