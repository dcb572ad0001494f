"""The network guiding a search: it weighs the worlds, plays them out and judges where they end."""

import dataclasses
import math
from typing import ClassVar

import numpy as np

from agents.players.choices import Choices, best_of, fill_from_shortlist, shortlist, span
from agents.players.networks.forward_pass import Packed, score_moves
from agents.players.networks.shipped import ShippedAgent
from agents.players.search.rollouts import MAX_EFFORT, TREMBLE, is_deal_known
from agents.players.search.solver import is_affordable, payoff, solve
from osprey_env.engine.chance import derive, fraction
from osprey_env.engine.course import make_move, play_in_round, rewind_deal
from osprey_env.engine.history import move_on
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.sampling import count_ways, room_for_ways, sample_world
from osprey_env.engine.state import STATE, State, full_deal, side_of
from osprey_env.features.race import lead_value
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import copy, scratch
from osprey_env.support.checks import whole_number

_EPSILON = 0.2  # Opponents are modelled as the network, with this share of uniform moves.
_PRIOR = 0.002  # What one unit of the network's logit is worth, beside the playouts' mean.
_MEMO_SIZE = 4096
_MEMO = np.dtype([("key", np.int64), ("move", np.int64), ("estimate", np.float64)])
_MAX_CANDIDATES = 8
_USUAL_WORK = 6  # Candidates times players. With more, fewer `worlds` are drawn.


@dataclasses.dataclass(frozen=True)
class Champion(ShippedAgent):
    """The network guiding a search. `worlds` is for two players and three legal moves."""

    is_quick: ClassVar[bool] = False
    worlds: int = 160

    def __post_init__(self) -> None:
        whole_number("worlds", self.worlds, 1, MAX_EFFORT)

    def evaluate(self, choices: Choices) -> None:
        memo = np.empty(_MEMO_SIZE, _MEMO)
        for part, network in self._by_network(choices):
            evaluate_as_champion(part, network, room_for_ways(choices.views), memo, self.worlds)


@kernel
def _consult(
    network: Packed, state: State, moves: np.ndarray, line: int, memo: np.ndarray
) -> State:
    """The network's move and its estimate. `line` stands for all moves since the search's root.

    Worlds often agree on the line and the mover's hand, and then on all that the mover knows.
    """
    key = derive(line, state.hands[state.seat])
    entry = memo[key % _MEMO_SIZE]
    if entry.key != key:
        logits, estimates = scratch(MAX_MOVES, np.float64), scratch(MAX_MOVES, np.float64)
        score_moves(network, state, moves, logits, estimates)
        best = best_of(logits[: len(moves)], 0)
        entry.key, entry.move, entry.estimate = key, moves[best], estimates[best]
    return entry


@kernel
def _play_out(network: Packed, state: State, move: int, memo: np.ndarray) -> float:
    """Make the move, and let the network play on for all. Return the mover's payoff.

    The network's estimate ends the playout at the mover's last card of the deal, unless the round's
    end is near enough to play to.
    """
    moves = scratch(MAX_MOVES, np.int64)
    seat, side = state.seat, side_of(state, state.seat)
    to_the_end = state.pack == 0 or (state.players == 2 and state.pack == full_deal(state))
    line, may_solve = derive(0, move), True
    if state.hand_sizes[seat] == 1 and not to_the_end:
        moves[0] = move
        return _consult(network, state, moves[:1], line, memo).estimate + lead_value(state, side)
    while not play_in_round(state, move):
        if may_solve and is_affordable(state):
            value, may_solve = solve(state, side, TREMBLE), False
            if not math.isnan(value):
                return value
        legal = moves[: list_moves(state, moves)]
        if state.seat == seat and state.hand_sizes[seat] == 1 and not to_the_end:
            return _consult(network, state, legal, line, memo).estimate + lead_value(state, side)
        move = _consult(network, state, legal, line, memo).move if len(legal) > 1 else legal[0]
        line = derive(line, move)
    return payoff(state, side)


@kernel
def _chance_of(network: Packed, state: State, move: int) -> float:
    moves, logits = scratch(MAX_MOVES, np.int64), scratch(MAX_MOVES, np.float64)
    count = list_moves(state, moves)
    if count == 1:
        return 1.0
    score_moves(network, state, moves[:count], logits, scratch(MAX_MOVES, np.float64))
    peak, own_odds, all_odds = logits[best_of(logits[:count], 0)], 0.0, 0.0
    for index in range(count):
        odds = math.exp(logits[index] - peak)
        all_odds += odds
        own_odds += odds if moves[index] == move else 0
    return (1 - _EPSILON) * own_odds / all_odds + _EPSILON / count


@kernel
def likelihood_of(network: Packed, world: State) -> float:
    """The chance that the other seats would have played this deal as they did, in this world."""
    past, likelihood = scratch(1, STATE)[0], 1.0
    copy(past, world)
    rewind_deal(past)
    for turn in range(past.turn, world.turn):
        move = move_on(world, turn)
        if past.seat != world.seat and world.hand_sizes[past.seat]:
            likelihood *= _chance_of(network, past, move)
        make_move(past, move)
    return likelihood


@kernel
def _weigh_moves(
    network: Packed,
    view: State,
    ways: np.ndarray,
    memo: np.ndarray,
    key: int,
    worlds: int,
    moves: np.ndarray,
    means: np.ndarray,
) -> None:
    world, state = scratch(1, STATE)[0], scratch(1, STATE)[0]
    for entry in memo:
        entry.key = 0
    count_ways(view, ways)
    means[:] = 0
    drawn, played, all_likelihood, all_weight = 0, 0, 0.0, 0.0
    while played < worlds:
        drawn += 1
        sample_world(view, ways, derive(key, 2 * drawn), world)
        # A world less likely than the mean is played out only sometimes, and then counts for more.
        likelihood = likelihood_of(network, world)
        all_likelihood += likelihood
        weight = max(likelihood, all_likelihood / drawn)
        if fraction(derive(key, 2 * drawn + 1)) * weight > likelihood:
            continue
        played += 1
        all_weight += weight
        for index, move in enumerate(moves):
            copy(state, world)
            value = _play_out(network, state, move, memo)
            means[index] += (value - means[index]) * weight / all_weight


@kernel
def evaluate_as_champion(
    choices: Choices, network: Packed, ways: np.ndarray, memo: np.ndarray, worlds: int
) -> None:
    logits = scratch(MAX_MOVES, np.float64)
    listed, means = scratch(_MAX_CANDIDATES, np.int64), scratch(_MAX_CANDIDATES, np.float64)
    for asked in choices.asked:
        view, key = choices.views[asked], choices.keys[asked]
        moves, values = choices.moves[span(choices, asked)], choices.values[span(choices, asked)]
        score_moves(network, view, moves, logits, values)
        count = shortlist(moves, logits, listed)
        work = max(count, 2) * view.players
        draws = 1 if is_deal_known(view) else max(worlds * _USUAL_WORK // work, 1)
        _weigh_moves(network, view, ways, memo, key, draws, listed[:count], means[:count])
        if draws > 1:  # The mean of playouts is noisy, so the network keeps a say.
            score_moves(network, view, listed[:count], logits, values)
            for place in range(count):
                means[place] += _PRIOR * (logits[place] - logits[0])
        fill_from_shortlist(listed[:count], means[:count], moves, values)
