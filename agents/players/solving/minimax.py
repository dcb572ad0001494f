"""The last deal, in which each hand shows the other. It is solved by alpha-beta search."""

import numpy as np

from agents.players.solving.positions import DEALER, LEADER, Positions, Setting, seat_of, set_up
from agents.players.solving.subgame import MAX_DEPTH, first_hand_of, next_hand_of
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.engine.game_flow import play_in_round
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.scoring import share_of_win
from osprey_env.engine.state import STATE, State, States, unseen_by
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import copy, scratch
from osprey_env.jit.signatures import Floats, Ints, ReadOnlyInts

MAX_EXACT_HAND = 6  # The mover may hold this many cards.
MAX_EXACT_NODES = 1_000_000  # The search of one view may list this many moves in all.
_UNLIMITED = 2**62

# The untried moves are moves[next:stop]. The mover is sure of `alpha`, and can be held to `beta`.
_FRAME = np.dtype([("next", np.int64), ("stop", np.int64), ("alpha", "f8"), ("beta", "f8")])


@kernel
def _best_score(start: State, moves: Ints, budget: int) -> tuple[float, int]:
    """The score of the seat to move, when both play perfectly, and what is left of the budget.

    Each move that is listed costs 1. If the budget falls below 0, the score is NaN.
    """
    states, frames, depth = scratch(MAX_DEPTH, STATE), scratch(MAX_DEPTH, _FRAME), 0
    copy(states[0], start)
    frames[0].next, frames[0].stop = 0, list_moves(start, moves)
    frames[0].alpha, frames[0].beta = 0, 1
    budget -= frames[0].stop
    while budget >= 0:
        frame, state = frames[depth], states[depth + 1]
        if frame.next == frame.stop or frame.alpha >= frame.beta:
            if not depth:
                return frame.alpha, budget
            depth -= 1
            frames[depth].alpha = max(frames[depth].alpha, 1 - frame.alpha)
            continue
        copy(state, states[depth])
        frame.next += 1
        if play_in_round(state, moves[frame.next - 1]):
            frame.alpha = max(frame.alpha, share_of_win(state, states[depth].seat))
        else:
            depth, child = depth + 1, frames[depth + 1]
            child.next, child.stop = frame.stop, frame.stop + list_moves(state, moves[frame.stop :])
            child.alpha, child.beta = 1 - frame.beta, 1 - frame.alpha
            budget -= child.stop - child.next
    return np.nan, budget


@kernel
def solve_last_deals(setting: Setting, positions: Positions, moves: Ints) -> None:
    """Write each position's exact value, which is the mean over its deals."""
    state = scratch(1, STATE)[0]
    for position in positions:
        set_up(setting, position, state)
        leader, dealer, total, deals = seat_of(state, LEADER), seat_of(state, DEALER), 0.0, 0
        hand = first_hand_of(position.pack, state.hand_sizes[leader])
        while hand:
            state.hands[leader], state.hands[dealer] = hand, position.pack ^ hand
            total, deals = total + _best_score(state, moves, _UNLIMITED)[0], deals + 1
            hand = next_hand_of(position.pack, hand)
        position.lower = position.upper = total / deals


@kernel
def score_last_moves(
    views: States,
    codes: ReadOnlyInts,
    offsets: ReadOnlyInts,
    is_limited: bool,
    moves: Ints,
    scores: Floats,
) -> None:
    """The kernel of `exact_values`. A view that is not solved gets NaN for every move."""
    state = scratch(1, STATE)[0]
    for index, view in enumerate(views):
        is_solved = view.players == 2 and not view.pack and view.round + 1 == view.rounds
        if is_limited and view.hand_sizes[view.seat] > MAX_EXACT_HAND:
            is_solved = False
        row, budget = offsets[index], MAX_EXACT_NODES if is_limited else _UNLIMITED
        while is_solved and row < offsets[index + 1]:
            copy(state, view)
            state.hands[1 - view.seat] = unseen_by(view, view.seat)
            if play_in_round(state, codes[row]):
                scores[row] = share_of_win(state, view.seat)
            else:
                score, budget = _best_score(state, moves, budget)
                scores[row], is_solved = 1 - score, budget >= 0
            row += 1
        if not is_solved:
            scores[offsets[index] : offsets[index + 1]] = np.nan


def exact_values(views: Views, moves: MoveBatch, *, is_limited: bool = True) -> np.ndarray:
    """The mover's share of the win after each of the views' legal moves, if both play perfectly.

    All of a view's moves have NaN unless it is in the last deal of a two-player game. With
    `is_limited`, it must also be within MAX_EXACT_HAND and MAX_EXACT_NODES.
    """
    scores, buffer = np.empty(len(moves)), np.empty(MAX_DEPTH * MAX_MOVES, np.int64)
    score_last_moves(views.states, moves.codes, moves.offsets, is_limited, buffer, scores)
    return scores
