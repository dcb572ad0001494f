"""The rest of the last deal with every hand known, played perfectly: each side for itself."""

from typing import Any

import numpy as np

from agents.players.search.opponent_model import (
    MOST_SCORED,
    SCORING_WORK,
    expert_move,
    model_chances,
    plays_like_expert,
)
from agents.players.search.outlook import chance_of_winning
from osprey_env.engine.course import play_in_round
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.scoring import margin, share_of_win
from osprey_env.engine.state import MAX_PLAYERS, STATE, State, seats_of, side_of, sides_of
from osprey_env.features.race import lead_value, point_scale
from osprey_env.features.worth import gain_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch

MARGIN_WEIGHT = 0.002  # Points settle ties between moves that win equally often.
MAX_ORDERS = 576  # Of playing the cards left: as many as two full hands have.
MAX_NODES = 6000

_DEPTH = MAX_PLAYERS + MAX_ORDERS.bit_length()  # Each card after a hand's first doubles the orders.
_ROOM = MAX_NODES + MAX_MOVES
_FRAME = np.dtype(
    [
        ("first", np.int64),
        ("next", np.int64),  # The moves not yet tried are moves[next:stop].
        ("stop", np.int64),
        ("payoffs", np.float64, (MAX_PLAYERS,)),  # By side, after the mover's best move so far.
        ("has_chances", np.int64),
        ("chances", np.float64, (MOST_SCORED,)),  # Of each move, under the opponent model.
        ("temptation", np.float64),  # How tempting the moves tried are, in all.
        ("tempted_payoff", np.float64),  # The hero's payoff after each, weighted by that.
        # Alpha and beta: the mover has `floor` elsewhere, and its rival can deny it `ceiling`.
        ("floor", np.float64),
        ("ceiling", np.float64),
    ]
)


@inline
def scaled_margin(state: State, side: int) -> float:
    return margin(state.scored_points[: state.sides], side) / point_scale(state)


@inline
def payoff(state: State, side: int, outlook: Any) -> float:
    """A side's score once the round is scored, or a guess at it if the game goes on."""
    if not state.is_over:
        if outlook is not None:  # noqa: SIM102 (Numba drops a branch on None only if it is alone.)
            if outlook.is_used:
                return chance_of_winning(state, side, outlook)
        return 1 / state.sides + lead_value(state, side)
    return share_of_win(state, side) + MARGIN_WEIGHT * scaled_margin(state, side)


@inline
def is_affordable(state: State) -> bool:
    if state.pack:
        return False
    orders = 1
    for seat in seats_of(state):
        for choices in range(2, state.hand_sizes[seat] + 1):
            orders = min(orders * choices, MAX_ORDERS + 1)
    return orders <= MAX_ORDERS


@inline
def _enter(state: State, frame: State, moves: np.ndarray, start: int) -> None:
    frame.next, frame.stop = start, start + list_moves(state, moves[start:])
    frame.first, frame.has_chances = start, False
    frame.payoffs[:] = -np.inf
    frame.temptation = frame.tempted_payoff = 0


@inline
def _bound(frame: State, parent: State, mover: int, sides: int) -> None:
    """With two sides, one's gain is the other's loss. With more, only a win ends the looking."""
    frame.floor, frame.ceiling = parent.floor, parent.ceiling
    if sides == 2:
        frame.floor = 1 - parent.ceiling
        frame.ceiling = 1 - max(parent.floor, parent.payoffs[mover])


@inline
def _order_moves(state: State, frame: State, moves: np.ndarray, model: Any) -> int:
    """A good move early prunes the most. A seat that plays like `expert` keeps only that move."""
    if model is not None:  # noqa: SIM102
        if len(moves) > 1 and plays_like_expert(model, state):
            (moves[0], work), frame.stop = expert_move(state, moves), frame.next + 1
            return work
    for index in range(1, len(moves)):
        if gain_of(state, moves[index]) > gain_of(state, moves[0]):
            moves[0], moves[index] = moves[index], moves[0]
    return 0


@inline
def _ask_model(state: State, frame: State, moves: np.ndarray, model: Any) -> int:
    """Return the work done."""
    if model is not None:  # noqa: SIM102
        if 1 < len(moves) <= MOST_SCORED:
            model_chances(model, state, moves, frame.chances[: len(moves)])
            frame.has_chances = True
            return SCORING_WORK * len(moves)
    return 0


@inline
def _temptation_of_last(state: State, frame: State, moves: np.ndarray) -> float:
    if frame.has_chances:
        return frame.chances[frame.next - 1 - frame.first]
    return (1 + gain_of(state, moves[frame.next - 1])) ** 2


@inline
def _take_in(frame: State, mover: int, hero: int, temptation: float, payoffs: np.ndarray) -> None:
    if payoffs[mover] > frame.payoffs[mover]:
        for side in range(MAX_PLAYERS):
            frame.payoffs[side] = payoffs[side]
    frame.temptation += temptation
    frame.tempted_payoff += temptation * payoffs[hero]


@kernel
def solve(start: State, hero: int, tremble: float, model: Any, outlook: Any) -> tuple[float, int]:
    """The payoff of the side `hero`, or NaN if the tree is too large; and the work done.

    With a `tremble` above 0, the other sides sometimes take a tempting move instead of their best.
    A move tempts by its chance under the opponent `model`, or without one by its gain. With no
    tremble, alpha-beta pruning finds who wins, but not by how much.
    """
    states, frames = scratch(_DEPTH, STATE), scratch(_DEPTH, _FRAME)
    moves = scratch(_ROOM, np.int64)
    copy(states[0], start)
    _enter(states[0], frames[0], moves, 0)
    frames[0].floor, frames[0].ceiling = (-np.inf, np.inf) if tremble else (0.0, 1.0)
    depth, nodes, work, is_new = 0, frames[0].stop, 0, True
    while nodes <= MAX_NODES:
        frame, state = frames[depth], states[depth]
        mover, untried = side_of(start, state.seat), slice(frame.next, frame.stop)
        if is_new and not tremble:
            work += _order_moves(state, frame, moves[untried], model)
        elif is_new and mover != hero:
            work += _ask_model(state, frame, moves[untried], model)
        is_new = False
        if frame.next < frame.stop and frame.payoffs[mover] < frame.ceiling:
            child = states[depth + 1]
            copy(child, state)
            frame.next += 1
            if not play_in_round(child, moves[frame.next - 1]):
                depth, is_new = depth + 1, True
                _enter(child, frames[depth], moves, frame.stop)
                _bound(frames[depth], frame, mover, start.sides if not tremble else 0)
                nodes += frames[depth].stop - frame.stop
                continue
            for side in sides_of(child):
                frames[depth + 1].payoffs[side] = payoff(child, side, outlook)
        else:
            if tremble and mover != hero:
                tempted = frame.tempted_payoff / frame.temptation
                frame.payoffs[hero] += tremble * (tempted - frame.payoffs[hero])
            if depth == 0:
                return frame.payoffs[hero], nodes + work
            depth -= 1
        frame, mover = frames[depth], side_of(start, states[depth].seat)
        temptation = _temptation_of_last(states[depth], frame, moves) if tremble else 0.0
        _take_in(frame, mover, hero, temptation, frames[depth + 1].payoffs)
    return np.nan, nodes + work
