"""The network guiding a search: its favourite moves race each other through sampled worlds."""

import dataclasses
import math
from typing import ClassVar

import numpy as np

from agents.players.base.choices import Choices, best_of, fill_from_shortlist, shortlist, span
from agents.players.baselines import narrow_down
from agents.players.networks.forward_pass import score_moves
from agents.players.networks.shipped import ShippedAgent
from agents.players.search.guided import Guide, begin, likelihood, new_guide, play_out, work_done
from agents.players.search.outlook import prepare_outlook
from agents.players.search.rollouts import MAX_EFFORT, TREMBLE, is_deal_known
from osprey_env.engine.chance import derive, fraction
from osprey_env.engine.sampling import count_ways, room_for_ways, sample_world
from osprey_env.engine.state import STATE, State, full_deal, side_of
from osprey_env.features.race import lead_value
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import clear, copy, scratch
from osprey_env.support.checks import whole_number

_CANDIDATES, _MOST_AT_THE_ROOT = 8, 256
_WORK_OF_A_WORLD = 200
_USUAL_DEAL = 8  # Cards. A larger deal has more choices and noisier worlds.
_WIDE_COST = 1.5  # Wide features take longer. With small hands there is time for that.
_DRAWING_WORK = 8
_LOOK_EVERY = 16  # Worlds.
_SURE = 3.0  # A move leaves the race once it is this many standard errors behind,
_INDIFFERENCE = 0.0003  # or could not be better by more than this.
_HAIR = 1e-9  # The chosen move's figure is the highest, by at least this.
_LOGIT_WORTH = 0.02  # In expected score.

# Early in a round a playout stops at the network's estimate. Late in it, one goes to the end.
_LATE_TURNS = 16
_EARLY_SHARE = 0.3  # Of the worlds and the work.
# With more cards or sides than these, early playouts are too noisy to improve on the network.
_LARGEST_HAND = _MOST_SIDES = 4
_PRIOR_WORLDS = 6.0, 4.0  # How many worlds the network's opinion counts as, early and late.
_LEAST_SPREAD = 0.02, 0.5  # The squared difference that a rare world may yet show, early and late.

_RACE = np.dtype(
    [
        ("weight", np.float64),  # Of all the worlds so far.
        ("priors", np.float64, (_CANDIDATES,)),
        ("totals", np.float64, (_CANDIDATES,)),  # Of each move's weighted payoffs.
        ("spreads", np.float64, (_CANDIDATES, _CANDIDATES)),  # Of squared differences, by pair.
        ("is_out", np.int64, (_CANDIDATES,)),
        ("gaps", np.float64, (_CANDIDATES,)),  # How far each was behind the leader when last seen.
    ]
)


@dataclasses.dataclass(frozen=True)
class Champion(ShippedAgent):
    """The network guiding a search. `worlds` is the most that a move draws, and sets its budget."""

    is_quick: ClassVar[bool] = False
    worlds: int = 4000

    def __post_init__(self) -> None:
        whole_number("worlds", self.worlds, 1, MAX_EFFORT)

    def evaluate(self, choices: Choices) -> None:
        ways = room_for_ways(choices.views)
        for part, network in self._by_network(choices):
            evaluate_as_champion(part, new_guide(network), ways, self.worlds)


@inline
def _is_late(view: State) -> bool:
    return view.turns - view.turn <= _LATE_TURNS


@inline
def _deal_scale(view: State) -> float:
    """The work of a move is divided by this, and the network's say is multiplied by it."""
    is_costly = view.is_wide and view.hand_size >= _LARGEST_HAND
    return max(full_deal(view) / _USUAL_DEAL, _WIDE_COST if is_costly else 1.0)


@kernel
def _run_in(guide: Guide, world: State, weight: float, moves: np.ndarray, race: State) -> None:
    """Play out each move that is still in the race."""
    state, payoffs = scratch(1, STATE)[0], scratch(_CANDIDATES, np.float64)
    is_late, guide.model.lot[0] = _is_late(world), fraction(world.key)
    race.weight += weight
    for index, move in enumerate(moves):
        if not race.is_out[index]:
            copy(state, world)
            payoffs[index] = play_out(guide, state, move, is_late, 0.0)
            race.totals[index] += weight * payoffs[index]
            for other in range(index):
                if not race.is_out[other]:
                    spread = (weight * (payoffs[index] - payoffs[other])) ** 2
                    race.spreads[index, other] += spread
                    race.spreads[other, index] += spread


@kernel
def _rank(race: State, view: State, count: int, worlds: int) -> tuple[int, int]:
    """Drop the moves that are surely behind. Return the leader, and how many are still in."""
    scores, unit = scratch(_CANDIDATES, np.float64)[:count], race.weight / worlds
    phase = 1 if _is_late(view) else 0
    prior_weight = _PRIOR_WORLDS[phase] * _deal_scale(view) * unit
    all_weight = race.weight + prior_weight
    for index in range(count):
        total = race.totals[index] + prior_weight * race.priors[index]
        scores[index] = -np.inf if race.is_out[index] else total / all_weight
    leader, running = best_of(scores, 0), 1
    for index in range(count):
        if index != leader and not race.is_out[index]:
            spread = race.spreads[index, leader] + _LEAST_SPREAD[phase] * unit**2
            race.gaps[index] = max((race.totals[leader] - race.totals[index]) / race.weight, _HAIR)
            doubt = _SURE * math.sqrt(spread / race.weight / all_weight)
            race.is_out[index] = scores[leader] - scores[index] + _INDIFFERENCE > doubt
            running += not race.is_out[index]
    race.gaps[leader] = 0
    return leader, running


@kernel
def _race(
    guide: Guide, view: State, ways: np.ndarray, key: int, most: int, moves: np.ndarray, race: State
) -> float:
    """Draw worlds until one move is left, or the work is spent. Return the leader's mean payoff."""
    world, drawn, played, all_likelihood = scratch(1, STATE)[0], 0, 0, 0.0
    most_work = most * _WORK_OF_A_WORLD / _deal_scale(view)
    count_ways(view, ways)
    while True:
        drawn += 1
        guide.work[0] += _DRAWING_WORK
        sample_world(view, ways, derive(key, 2 * drawn), world)
        # A world less likely than the mean is played out only sometimes, and then counts for more.
        own = likelihood(guide, world)
        all_likelihood += own
        weight = max(own, all_likelihood / drawn)
        if fraction(derive(key, 2 * drawn + 1)) * weight <= own:
            _run_in(guide, world, weight, moves, race)
            played += 1
        elif work_done(guide) < most_work:
            continue
        is_spent = played == most or work_done(guide) >= most_work
        if is_spent or played % _LOOK_EVERY == 0:
            leader, running = _rank(race, view, len(moves), played)
            if is_spent or running == 1:
                return race.totals[leader] / race.weight


@kernel
def _solve_moves(
    guide: Guide, view: State, ways: np.ndarray, moves: np.ndarray, values: np.ndarray
) -> None:
    """No card is hidden, so there is time to look for the opponent's likely mistakes."""
    world, state = scratch(1, STATE)[0], scratch(1, STATE)[0]
    count_ways(view, ways)
    sample_world(view, ways, 0, world)
    guide.model.lot[0] = 0.5
    for index, move in enumerate(moves):
        copy(state, world)
        values[index] = play_out(guide, state, move, True, TREMBLE)


@kernel
def _weigh_moves(
    guide: Guide,
    view: State,
    ways: np.ndarray,
    key: int,
    worlds: int,
    moves: np.ndarray,
    values: np.ndarray,
) -> None:
    """`moves` start with the network's favourite."""
    race, logits = scratch(1, _RACE)[0], scratch(_CANDIDATES, np.float64)
    clear(race)
    score_moves(guide.model.network, view, moves, logits, values)
    for place in range(len(moves)):
        race.priors[place] = _LOGIT_WORTH * (logits[place] - logits[0])
        race.gaps[place] = max(values[0] - values[place], _HAIR) if place else 0
    best = values[0] + lead_value(view, side_of(view, view.seat))
    if _is_late(view):
        begin(guide, view)
        prepare_outlook(view, derive(key, 0), guide.outlook[0])
        if is_deal_known(view):
            _solve_moves(guide, view, ways, moves, values)
            return
        best = _race(guide, view, ways, key, worlds, moves, race)
    elif view.hand_sizes[view.seat] <= _LARGEST_HAND and view.sides <= _MOST_SIDES:
        begin(guide, view)
        best = _race(guide, view, ways, key, math.ceil(worlds * _EARLY_SHARE), moves, race)
    for place in range(len(moves)):
        values[place] = best - race.gaps[place]


@kernel
def evaluate_as_champion(choices: Choices, guide: Guide, ways: np.ndarray, worlds: int) -> None:
    options, logits = guide.model.room, scratch(_MOST_AT_THE_ROOT, np.float64)
    listed, means = scratch(_CANDIDATES, np.int64), scratch(_MOST_AT_THE_ROOT, np.float64)
    for asked in choices.asked:
        view, key = choices.views[asked], choices.keys[asked]
        moves, values = choices.moves[span(choices, asked)], choices.values[span(choices, asked)]
        for index, move in enumerate(moves):
            options[index] = move
        scored = options[: narrow_down(view, options[: len(moves)], _MOST_AT_THE_ROOT)]
        score_moves(guide.model.network, view, scored, logits, means)
        candidates = listed[: shortlist(scored, logits, listed)]

        _weigh_moves(guide, view, ways, key, worlds, candidates, means)
        fill_from_shortlist(candidates, means, moves, values)
