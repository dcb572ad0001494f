"""The rest of the last deal with every hand known, played perfectly: each side for itself."""

import numpy as np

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
        ("next", np.int64),  # The moves not yet tried are moves[next:stop].
        ("stop", np.int64),
        ("payoffs", np.float64, (MAX_PLAYERS,)),  # By side, after the mover's best move so far.
        ("temptation", np.float64),  # How tempting the moves tried are, in all.
        ("tempted_payoff", np.float64),  # The hero's payoff after each, weighted by that.
    ]
)


@inline
def scaled_margin(state: State, side: int) -> float:
    return margin(state.scored_points[: state.sides], side) / point_scale(state)


@inline
def payoff(state: State, side: int) -> float:
    """A side's score once the round is scored, or a guess at it if the game goes on."""
    if not state.is_over:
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
    frame.payoffs[:] = -np.inf
    frame.temptation = frame.tempted_payoff = 0


@inline
def _take_in(frame: State, mover: int, hero: int, gain: int, payoffs: np.ndarray) -> None:
    if payoffs[mover] > frame.payoffs[mover]:
        for side in range(MAX_PLAYERS):
            frame.payoffs[side] = payoffs[side]
    temptation = (1 + gain) ** 2
    frame.temptation += temptation
    frame.tempted_payoff += temptation * payoffs[hero]


@kernel
def solve(start: State, hero: int, tremble: float) -> float:
    """The payoff of the side `hero`, or NaN if the tree is too large.

    With a `tremble` above 0, the other sides sometimes take a tempting move instead of their best.
    """
    states, frames = scratch(_DEPTH, STATE), scratch(_DEPTH, _FRAME)
    moves = scratch(_ROOM, np.int64)
    copy(states[0], start)
    _enter(states[0], frames[0], moves, 0)
    depth, nodes = 0, frames[0].stop
    while nodes <= MAX_NODES:
        frame = frames[depth]
        if frame.next < frame.stop:
            state = states[depth + 1]
            copy(state, states[depth])
            frame.next += 1
            if not play_in_round(state, moves[frame.next - 1]):
                depth += 1
                _enter(state, frames[depth], moves, frame.stop)
                nodes += frames[depth].stop - frame.stop
                continue
            for side in sides_of(state):
                frames[depth + 1].payoffs[side] = payoff(state, side)
        else:
            if side_of(start, states[depth].seat) != hero:
                tempted = frame.tempted_payoff / frame.temptation
                frame.payoffs[hero] += tremble * (tempted - frame.payoffs[hero])
            if depth == 0:
                return frame.payoffs[hero]
            depth -= 1
        mover, move = side_of(start, states[depth].seat), moves[frames[depth].next - 1]
        _take_in(
            frames[depth], mover, hero, gain_of(states[depth], move), frames[depth + 1].payoffs
        )
    return np.nan
