"""The playouts of `champion`, in which the network and the opponent model choose the moves."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from agents.players.base.choices import best_of
from agents.players.baseline_kernels import narrow_down
from agents.players.networks.forward_pass import Packed
from agents.players.search.last_deal_search import card_orders, is_affordable, payoff, solve
from agents.players.search.opponent_model import (
    Model,
    expert_move,
    has_target,
    is_target_to_move,
    likelihood_of,
    new_model,
    plays_like_expert,
    read_styles,
)
from agents.players.search.parameters import PARAMS
from agents.players.search.round_values import OUTLOOK
from agents.players.search.target_model import NO_TARGET, Target, has_network, target_probabilities
from agents.players.search.transpositions import key_of_view, score_known_moves
from osprey_env.engine.game_flow import play_in_round
from osprey_env.engine.moves import list_moves
from osprey_env.engine.rng import derive, uniform
from osprey_env.engine.state import State, seats_of, side_of
from osprey_env.features.lead_estimates import lead_value
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch
from osprey_env.jit.signatures import ArrayOf, Ints

# An entry of the memo holds the network's move and estimate, or the target's likeliest move and its
# probability, or the likelihood of a world.
_MEMO = np.dtype([("key", np.int64), ("move", np.int64), ("value", np.float64)])
_SOLVED = np.dtype([("key", np.int64), ("value", np.float64), ("work", np.int64)])


class SearchContext(NamedTuple):
    """The network, and all that the search for one move has worked out with it so far."""

    model: Model
    memo: Annotated[np.ndarray, ArrayOf(_MEMO)]
    outlook: Annotated[np.ndarray, ArrayOf(OUTLOOK)]  # The outlook is this array's only record.
    work: Ints  # The work done so far is this array's only entry.
    solved: Annotated[np.ndarray, ArrayOf(_SOLVED)]


def new_context(network: Packed, target: Target = NO_TARGET) -> SearchContext:
    model = new_model(network, target)
    memo, outlook = np.empty(PARAMS.memo_size, _MEMO), np.empty(1, OUTLOOK)
    solved = np.empty(PARAMS.solved_size, _SOLVED)
    return SearchContext(model, memo, outlook, np.empty(1, np.int64), solved)


@kernel
def begin_search(context: SearchContext, view: State) -> None:
    """Forget the last search, and infer the other seats' styles unless there is a target."""
    for entry in context.memo:
        entry.key = 0
    for solved in context.solved:
        solved.key = 0
    context.outlook[0].work = context.outlook[0].is_used = 0
    context.model.own_side[0] = side_of(view, view.seat)
    context.work[0] = 0 if has_target(context.model) else read_styles(context.model, view)


@inline
def work_done(context: SearchContext) -> int:
    return context.work[0] + context.outlook[0].work


@inline
def likelihood(context: SearchContext, world: State) -> float:
    """The `likelihood_of` a world, remembered for other worlds that have the same hands."""
    key = -1
    for seat in seats_of(world):
        key = derive(key, world.hands[seat])
    entry = context.memo[key % PARAMS.memo_size]
    if entry.key != key:
        entry.key, (entry.value, work) = key, likelihood_of(context.model, world)
        context.work[0] += work
    return entry.value


@inline
def _ask_network(
    context: SearchContext, state: State, moves: np.ndarray, line: int
) -> tuple[int, float]:
    """The network's favourite move, and its estimate of the reward after that move.

    `line` is a hash of all the moves since the search's root. Worlds that agree on the line and on
    the mover's hand agree on all that the mover knows, so they share one remembered answer.
    """
    key = derive(line, state.hands[state.seat])
    entry = context.memo[key % PARAMS.memo_size]
    if entry.key != key:
        logits = scratch(PARAMS.max_scored_moves, np.float64)
        estimates = scratch(PARAMS.max_scored_moves, np.float64)
        count = narrow_down(state, moves, PARAMS.max_scored_moves)
        model = context.model
        score_known_moves(model.scored, model.network, state, moves[:count], logits, estimates)
        best = best_of(logits[:count], 0)
        entry.key, entry.move, entry.value = key, moves[best], estimates[best]
        context.work[0] += PARAMS.network_work * count
    return entry.move, entry.value


@inline
def _draw_target_move(context: SearchContext, state: State, moves: np.ndarray, line: int) -> int:
    """A move drawn by the target's probabilities. The draw depends on the world and the turn.

    The lowest draws give the likeliest move, so most are answered from the memo. A `line` settles
    who is to move, so the target's entries never have the key of one of the network's.
    """
    key, draw = derive(line, state.hands[state.seat]), uniform(derive(state.key, -1 - state.turn))
    entry = context.memo[key % PARAMS.memo_size]
    if entry.key == key and draw < entry.value:
        return entry.move
    probabilities = scratch(PARAMS.max_scored_moves, np.float64)
    count = narrow_down(state, moves, PARAMS.max_scored_moves)
    context.work[0] += target_probabilities(
        context.model.target, state, moves[:count], probabilities
    )
    best = best_of(probabilities[:count], 0)
    entry.key, entry.move, entry.value = key, moves[best], probabilities[best]
    move, total = entry.move, entry.value
    for index in range(count):
        if index != best and probabilities[index] > 0 and total <= draw:
            move, total = moves[index], total + probabilities[index]
    return move


@inline
def _modelled_move(context: SearchContext, state: State, moves: np.ndarray, line: int) -> int:
    """The move of the seat to move in this world, as the target, the network or `expert`."""
    if is_target_to_move(context.model, state):
        return _draw_target_move(context, state, moves, line)
    if not plays_like_expert(context.model, state.seat):
        return _ask_network(context, state, moves, line)[0]
    move, work = expert_move(state, moves)
    context.work[0] += work
    return move


@inline
def _tremble(model: Model, state: State, is_only_world: bool) -> float:
    """The probability that the solver's other sides play by the model, and not their best."""
    if not has_target(model):
        return PARAMS.tremble if is_only_world else 0.0
    is_costly = has_network(model.target) and card_orders(state) > PARAMS.max_network_orders
    return 0.0 if is_costly and state.sides == 2 and not is_only_world else 1.0


@inline
def _solve_once(
    context: SearchContext, state: State, side: int, is_only_world: bool
) -> tuple[float, int]:
    """What `solve` gives, remembered for the other worlds and lines that reach this position.

    That makes `champion` 12% faster at Osprey.
    """
    model, outlook, key = context.model, context.outlook[0], key_of_view(state) + is_only_world
    for seat in seats_of(state):
        key = derive(key + plays_like_expert(model, seat), state.hands[seat])
    entry = context.solved[key % PARAMS.solved_size]
    if entry.key != key or outlook.is_used:  # The outlook's work depends on what it remembers.
        tremble = _tremble(model, state, is_only_world)
        entry.key, (entry.value, entry.work) = key, solve(state, side, tremble, model, outlook)
    return entry.value, entry.work


@kernel
def play_out(
    context: SearchContext, state: State, move: int, to_the_end: bool, is_only_world: bool
) -> float:
    """Make `move`, and then play on for every seat. Return the payoff of the move's maker.

    A playout `to_the_end` of the round finishes in the solver. A short playout stops at the
    network's estimate, no later than the mover's last card of this deal.
    """
    move_buffer, outlook = context.model.move_buffer, context.outlook[0]
    seat, side = state.seat, side_of(state, state.seat)
    short_hand_size = max(state.hand_sizes[seat] - PARAMS.short_playout_turns, 1)
    last_hand_size = 0 if to_the_end else short_hand_size
    move_buffer[0], line, may_solve = move, derive(0, move), to_the_end
    moves = move_buffer[:1]
    while state.seat != seat or state.hand_sizes[seat] > last_hand_size:
        move = _modelled_move(context, state, moves, line) if len(moves) > 1 else moves[0]
        if play_in_round(state, move):
            return payoff(state, side, outlook)
        if may_solve and is_affordable(state):
            (value, work), may_solve = _solve_once(context, state, side, is_only_world), False
            context.work[0] += work
            if not math.isnan(value):
                return value
        line, moves = derive(line, move), move_buffer[: list_moves(state, move_buffer)]
        context.work[0] += 1 + len(moves)
    return _ask_network(context, state, moves, line)[1] + lead_value(state, side)
