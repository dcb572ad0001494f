"""An exact search of the rest of the last deal, in a world where every hand is known.

Each side maximises its own payoff. That is max^n (Luckhardt and Irani, 1986), which at two sides is
minimax, and there it is pruned by alpha-beta. Against a target, the search is expectimax instead.
"""

import numpy as np

from agents.players.baseline_kernels import narrow_down
from agents.players.search.opponent_model import (
    Model,
    expert_move,
    is_target_to_move,
    move_probabilities,
    plays_like_expert,
)
from agents.players.search.parameters import PARAMS
from agents.players.search.round_values import win_probability
from agents.players.search.target_model import target_probabilities
from osprey_env.engine.game_flow import play_in_round
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.scoring import margin, share_of_win
from osprey_env.engine.state import MAX_PLAYERS, STATE, State, seats_of, side_of, sides_of
from osprey_env.features.lead_estimates import lead_value, point_scale
from osprey_env.features.worth import gain_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch
from osprey_env.jit.signatures import Record

# No line is longer than this, because each card after a hand's first at least doubles the orders.
_DEPTH = MAX_PLAYERS + PARAMS.max_card_orders.bit_length()
_BUFFER_SIZE = PARAMS.max_solver_nodes + MAX_MOVES

# Kernels cannot recurse, so the solver keeps a stack with one of these for each position of a line.
_FRAME = np.dtype(
    [
        # The position's moves are moves[first:stop], and those not yet tried are moves[next:stop].
        ("first", np.int64),
        ("next", np.int64),
        ("stop", np.int64),
        # Each side gets this payoff after the best move that the mover has tried so far.
        ("payoffs", np.float64, (MAX_PLAYERS,)),
        # If the opponent model was asked, it gave each move this probability.
        ("has_probabilities", np.int64),
        ("probabilities", np.float64, (PARAMS.max_scored_moves,)),
        # A trembling mover picks among its moves in proportion to their weights. These sum, over
        # the moves tried, the weights and the root side's weighted payoffs.
        ("tremble_weight", np.float64),
        ("tremble_total", np.float64),
        # The mover is sure of `alpha` elsewhere, and its rival can hold it to `beta`.
        ("alpha", np.float64),
        ("beta", np.float64),
    ]
)


@inline
def scaled_margin(state: State, side: int) -> float:
    """A side's margin in the round just scored, on the scale of Osprey's points."""
    return margin(state.scored_points[: state.sides], side) / point_scale(state)


@inline
def payoff(state: State, side: int, outlook: Record | None) -> float:
    """A side's share of the win once the round is scored, or an estimate if the game goes on."""
    if not state.is_over:
        if outlook is not None:  # noqa: SIM102 (Numba prunes only a lone test for None.)
            if outlook.is_used:
                return win_probability(state, side, outlook)
        return 1 / state.sides + lead_value(state, side)
    return share_of_win(state, side) + PARAMS.margin_weight * scaled_margin(state, side)


@inline
def card_orders(state: State) -> int:
    """In how many orders the hands can be played, counted only to just past the solver's limit."""
    orders = 1
    for seat in seats_of(state):
        for choices in range(2, state.hand_sizes[seat] + 1):
            orders = min(orders * choices, PARAMS.max_card_orders + 1)
    return orders


@inline
def is_affordable(state: State) -> bool:
    """Whether this is the last deal, and few enough cards are left for the solver to try it."""
    return not state.pack and card_orders(state) <= PARAMS.max_card_orders


@inline
def _enter(state: State, frame: Record, moves: np.ndarray, start: int) -> None:
    """Start the frame of a new position, and list its moves from moves[start] on."""
    frame.next, frame.stop = start, start + list_moves(state, moves[start:])
    frame.first, frame.has_probabilities = start, False
    frame.payoffs[:] = -np.inf
    frame.tremble_weight = frame.tremble_total = 0


@inline
def _set_window(frame: Record, parent: Record, mover: int, sides: int) -> None:
    """Derive a position's alpha and beta from those of its parent, whose side is `mover`.

    With two sides, one's gain is the other's loss, so the window is mirrored. With more sides it is
    passed on unchanged, and only an outright win cuts a position's search short.
    """
    frame.alpha, frame.beta = parent.alpha, parent.beta
    if sides == 2:
        frame.alpha = 1 - parent.beta
        frame.beta = 1 - max(parent.alpha, parent.payoffs[mover])


@inline
def _order_moves(state: State, frame: Record, moves: np.ndarray, model: Model | None) -> int:
    """Put the move of greatest gain first, so that more is pruned. Return the work done.

    A seat that the `model` takes to play like `expert` is left with only the move of `expert`.
    """
    if model is not None:  # noqa: SIM102
        if len(moves) > 1 and plays_like_expert(model, state.seat):
            (moves[0], work), frame.stop = expert_move(state, moves), frame.next + 1
            return work
    for index in range(1, len(moves)):
        if gain_of(state, moves[index]) > gain_of(state, moves[0]):
            moves[0], moves[index] = moves[index], moves[0]
    return 0


@inline
def _ask_model(state: State, frame: Record, moves: np.ndarray, model: Model | None) -> int:
    """Store the opponent model's probabilities of `moves` in the frame. Return the work done.

    Nothing is stored without a model, or if there are too many moves for it.
    """
    if model is not None:  # noqa: SIM102
        if 1 < len(moves) <= PARAMS.max_scored_moves:
            move_probabilities(model, state, moves, frame.probabilities[: len(moves)])
            frame.has_probabilities = True
            return PARAMS.network_work * len(moves)
    return 0


@inline
def _ask_target(state: State, frame: Record, moves: np.ndarray, model: Model | None) -> int:
    """Keep only the moves that the target may make, with their probabilities. Return the work done.

    All of those are tried, while the searcher's own side stops at the first sure win.
    """
    if model is not None:  # noqa: SIM102
        if is_target_to_move(model, state):
            count, kept, work = narrow_down(state, moves, PARAMS.max_scored_moves), 0, 0
            frame.probabilities[0] = 1
            if count > 1:
                work = target_probabilities(model.target, state, moves[:count], frame.probabilities)
            for index, probability in enumerate(frame.probabilities[:count]):
                if probability >= PARAMS.min_target_probability:
                    moves[kept], frame.probabilities[kept] = moves[index], probability
                    kept += 1
            frame.stop, frame.has_probabilities, frame.beta = frame.first + kept, True, np.inf
            return work
    frame.beta = 1
    return _order_moves(state, frame, moves, model)


@inline
def _last_tremble_weight(state: State, frame: Record, moves: np.ndarray) -> float:
    """How much the move that was tried last tempts a trembling mover."""
    if frame.has_probabilities:
        return frame.probabilities[frame.next - 1 - frame.first]
    return (1 + gain_of(state, moves[frame.next - 1])) ** 2


@inline
def _back_up(
    frame: Record, mover: int, root_side: int, tremble_weight: float, payoffs: np.ndarray
) -> None:
    """Update a position's frame with the `payoffs` that followed one of its moves."""
    if payoffs[mover] > frame.payoffs[mover]:
        for side in range(MAX_PLAYERS):
            frame.payoffs[side] = payoffs[side]
    frame.tremble_weight += tremble_weight
    frame.tremble_total += tremble_weight * payoffs[root_side]


@kernel
def solve(
    start: State, root_side: int, tremble: float, model: Model | None, outlook: Record | None
) -> tuple[float, int]:
    """The payoff of `root_side`, or NaN if the tree is too large; and the work done.

    With probability `tremble`, another side takes a tempting move instead of its best. A move
    tempts by its probability under the opponent `model`, or by its gain if there is no model. With
    a `tremble` of 0, alpha-beta pruning is used, which finds who wins but not by how much. A
    `tremble` of 1 needs a model with a target, and likewise leaves out the margin of a sure win.
    """
    states, frames = scratch(_DEPTH, STATE), scratch(_DEPTH, _FRAME)
    moves = scratch(_BUFFER_SIZE, np.int64)
    copy(states[0], start)
    _enter(states[0], frames[0], moves, 0)
    frames[0].alpha, frames[0].beta = (-np.inf, np.inf) if tremble else (0.0, 1.0)
    depth, nodes, work, is_new = 0, frames[0].stop, 0, True
    while nodes <= PARAMS.max_solver_nodes:
        frame, state = frames[depth], states[depth]
        mover, untried = side_of(start, state.seat), slice(frame.next, frame.stop)
        if is_new and not tremble:
            work += _order_moves(state, frame, moves[untried], model)
        elif is_new and tremble == 1:
            work += _ask_target(state, frame, moves[untried], model)
        elif is_new and mover != root_side:
            work += _ask_model(state, frame, moves[untried], model)
        is_new = False
        if frame.next < frame.stop and frame.payoffs[mover] < frame.beta:
            child = states[depth + 1]
            copy(child, state)
            frame.next += 1
            if not play_in_round(child, moves[frame.next - 1]):
                depth, is_new = depth + 1, True
                _enter(child, frames[depth], moves, frame.stop)
                _set_window(frames[depth], frame, mover, start.sides if not tremble else 0)
                nodes += frames[depth].stop - frame.stop
                continue
            for side in sides_of(child):
                frames[depth + 1].payoffs[side] = payoff(child, side, outlook)
        else:
            if tremble and mover != root_side:
                after_tremble = frame.tremble_total / frame.tremble_weight
                frame.payoffs[root_side] += tremble * (after_tremble - frame.payoffs[root_side])
            if depth == 0:
                return frame.payoffs[root_side], nodes + work
            depth -= 1
        frame, mover = frames[depth], side_of(start, states[depth].seat)
        tremble_weight = _last_tremble_weight(states[depth], frame, moves) if tremble else 0.0
        _back_up(frame, mover, root_side, tremble_weight, frames[depth + 1].payoffs)
    return np.nan, nodes + work
