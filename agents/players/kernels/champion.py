"""The network guiding a search: it weighs the worlds, plays them out and judges where they end."""

import math

import numpy as np

from agents.players.kernels.choices import Choices, best_of, span
from agents.players.kernels.features import standing
from agents.players.kernels.network import Packed, score_moves
from agents.players.kernels.search import SLIP, worlds_for
from agents.players.kernels.solver import is_affordable, payoff, solve
from osprey_env.engine.cards import only
from osprey_env.engine.chance import derive, fraction
from osprey_env.engine.compiler import inline, kernel
from osprey_env.engine.moves import (
    MAX_MOVES,
    capturers_of,
    list_moves,
    played_by,
    table_after,
    won_by,
)
from osprey_env.engine.native import copy, scratch
from osprey_env.engine.play import make_move, play_in_round
from osprey_env.engine.sampling import count_ways, sample_world
from osprey_env.engine.state import HAND_SIZE, NO_MOVE, STATE, State, side_of

_CAPRICE = 0.2  # The share of an opponent's moves that the network cannot foresee.
_PRIOR = 0.002  # What one unit of the network's logit is worth, beside the playouts' mean.
_MAX_CANDIDATES = 6
_EFFORT = 3  # `worlds` are drawn for a position with this many candidates; more get fewer.


@inline
def _favourite(network: Packed, state: State, moves: np.ndarray) -> tuple[int, float]:
    """The network's move, and the reward that it expects after it."""
    logits, estimates = scratch(MAX_MOVES, np.float64), scratch(MAX_MOVES, np.float64)
    score_moves(network, state, moves, logits, estimates)
    best = best_of(logits[: len(moves)], 0)
    return moves[best], estimates[best]


@kernel
def _play_on(network: Packed, state: State, seat: int, to_the_end: bool) -> float:
    """Let the network play all seats: up to this seat's last card of the deal, or `to_the_end`."""
    moves = scratch(MAX_MOVES, np.int64)
    side, may_solve = side_of(state, seat), True
    while True:
        if may_solve and is_affordable(state):
            value, may_solve = solve(state, side, SLIP), False
            if not math.isnan(value):
                return value
        count = list_moves(state, moves)
        if state.seat == seat and state.hand_sizes[seat] == 1 and not to_the_end:
            return _favourite(network, state, moves[:count])[1] + standing(state, side)
        if play_in_round(
            state, _favourite(network, state, moves[:count])[0] if count > 1 else moves[0]
        ):
            return payoff(state, side)


@inline
def _rewind_deal(state: State) -> None:
    """Take back this deal's moves, as far as the history goes."""
    while state.turn % (HAND_SIZE * state.players) and state.history[state.turn - 1] != NO_MOVE:
        state.turn -= 1
        move, seat = state.history[state.turn], (state.seat - 1) % state.players
        state.seat, state.table = seat, table_after(state.table, move)
        state.hands[seat] |= only(played_by(move))
        state.hand_sizes[seat] += 1
        state.piles[seat] ^= won_by(move)
    state.barred[:] = 0
    state.capturers = capturers_of(state.table)


@inline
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
    return (1 - _CAPRICE) * own_odds / all_odds + _CAPRICE / count


@kernel
def _likelihood(network: Packed, world: State) -> float:
    """The chance that the other seats would have played this deal as they did, in this world."""
    past, likelihood = scratch(1, STATE)[0], 1.0
    copy(past, world)
    _rewind_deal(past)
    for move in world.history[past.turn : world.turn]:
        if past.seat != world.seat and world.hand_sizes[past.seat]:
            likelihood *= _chance_of(network, past, move)
        make_move(past, move)
    return likelihood


@inline
def _shortlist(logits: np.ndarray, candidates: np.ndarray) -> int:
    """Write where the network's few favourites are, and return their number."""
    count = min(len(logits), _MAX_CANDIDATES)
    for place in range(count):
        best = -1
        for index in range(len(logits)):
            if index not in candidates[:place] and (best < 0 or logits[index] > logits[best]):
                best = index
        candidates[place] = best
    return count


@kernel
def _weigh_moves(
    network: Packed,
    view: State,
    ways: np.ndarray,
    key: int,
    worlds: int,
    moves: np.ndarray,
    means: np.ndarray,
) -> None:
    world, state = scratch(1, STATE)[0], scratch(1, STATE)[0]
    to_the_end = view.pack == 0 or (view.players == 2 and view.pack == 2 * HAND_SIZE)
    count_ways(view, ways)
    means[:] = 0
    drawn, played, all_likelihood, all_weight = 0, 0, 0.0, 0.0
    while played < worlds:
        drawn += 1
        sample_world(view, ways, derive(key, 2 * drawn), world)
        # A world less likely than the mean is played out only sometimes, and then counts for more.
        likelihood = _likelihood(network, world)
        all_likelihood += likelihood
        weight = max(likelihood, all_likelihood / drawn)
        if fraction(derive(key, 2 * drawn + 1)) * weight > likelihood:
            continue
        played += 1
        all_weight += weight
        for index, move in enumerate(moves):
            copy(state, world)
            if play_in_round(state, move):
                value = payoff(state, side_of(view, view.seat))
            else:
                value = _play_on(network, state, view.seat, to_the_end)
            means[index] += (value - means[index]) * weight / all_weight


@kernel
def rate_as_champion(choices: Choices, network: Packed, ways: np.ndarray, worlds: int) -> None:
    """A move off the shortlist is rated by the network alone, and below all that are on it."""
    logits = scratch(MAX_MOVES, np.float64)
    candidates, shortlist = scratch(_MAX_CANDIDATES, np.int64), scratch(_MAX_CANDIDATES, np.int64)
    means = scratch(_MAX_CANDIDATES, np.float64)
    for asked in choices.asked:
        view = choices.views[asked]
        moves, values = choices.moves[span(choices, asked)], choices.values[span(choices, asked)]
        score_moves(network, view, moves, logits, values)
        if view.hand_sizes[view.seat] == 1 and view.pack:
            for index in range(len(moves)):
                values[index] += standing(view, side_of(view, view.seat))
            continue
        count = _shortlist(logits[: len(moves)], candidates)
        for place in range(count):
            shortlist[place] = moves[candidates[place]]
        draws = worlds_for(
            view, count, max(worlds * _EFFORT * 2 // (max(count, 2) * view.players), 1)
        )
        _weigh_moves(
            network, view, ways, choices.keys[asked], draws, shortlist[:count], means[:count]
        )
        lowest = np.inf
        for place in range(count):
            means[place] += (
                (draws > 1) * _PRIOR * (logits[candidates[place]] - logits[candidates[0]])
            )
            lowest = min(lowest, means[place])
        for index in range(len(moves)):
            values[index] = min(values[index], lowest - _PRIOR)
        for place in range(count):
            values[candidates[place]] = means[place]
