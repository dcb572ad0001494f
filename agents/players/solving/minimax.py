"""The last deal, in which each hand shows the other. It is solved by alpha-beta search."""

import numpy as np

from agents.players.solving.positions import DEALER, LEADER, Positions, Setting, seat_of, set_up
from agents.players.solving.subgame import MAX_DEPTH, first_hand_of, next_hand_of
from osprey_env.engine.game_flow import play_in_round
from osprey_env.engine.moves import list_moves
from osprey_env.engine.scoring import share_of_win
from osprey_env.engine.state import STATE, State, States, unseen_by
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import copy, scratch
from osprey_env.jit.signatures import Floats, Ints, ReadOnlyInts

# The untried moves are moves[next:stop]. The mover is sure of `alpha`, and can be held to `beta`.
_FRAME = np.dtype([("next", np.int64), ("stop", np.int64), ("alpha", "f8"), ("beta", "f8")])


@kernel
def _best_score(start: State, moves: Ints) -> float:
    """The score of the seat to move, when both play perfectly."""
    states, frames, depth = scratch(MAX_DEPTH, STATE), scratch(MAX_DEPTH, _FRAME), 0
    copy(states[0], start)
    frames[0].next, frames[0].stop = 0, list_moves(start, moves)
    frames[0].alpha, frames[0].beta = 0, 1
    while True:
        frame, state = frames[depth], states[depth + 1]
        if frame.next == frame.stop or frame.alpha >= frame.beta:
            if not depth:
                return frame.alpha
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
            total, deals = total + _best_score(state, moves), deals + 1
            hand = next_hand_of(position.pack, hand)
        position.lower = position.upper = total / deals


@kernel
def score_last_moves(
    views: States, codes: ReadOnlyInts, owners: ReadOnlyInts, moves: Ints, scores: Floats
) -> None:
    """Write the mover's score after each move, for the views that are in the last deal."""
    state = scratch(1, STATE)[0]
    for row, owner in enumerate(owners):
        view = views[owner]
        if not view.pack:
            copy(state, view)
            state.hands[1 - view.seat] = unseen_by(view, view.seat)
            is_over = play_in_round(state, codes[row])
            scores[row] = (
                share_of_win(state, view.seat) if is_over else 1 - _best_score(state, moves)
            )
