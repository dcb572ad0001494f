"""Played games as episodes: what each seat saw, named and was paid.

`moves` has a row for each game, with its moves in order. `starts` has each game as it was dealt.
"""

import numpy as np

from osprey_env.engine.actions import action_towards, legal_actions, name_card
from osprey_env.engine.course import play
from osprey_env.engine.encoding import encode
from osprey_env.engine.listing import list_sorted
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.engine.scoring import pay
from osprey_env.engine.state import MAX_PLAYERS, NO_MOVE, STATE, seats_of
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import copy, scratch, write_cards


@kernel
def count_actions(starts: np.ndarray, moves: np.ndarray, counts: np.ndarray) -> None:
    """Replace each move's place among the sorted moves by its code. Count by game and seat."""
    state, legal = scratch(1, STATE)[0], scratch(MAX_MOVES, np.int64)
    for game, start in enumerate(starts):
        copy(state, start)
        turn = 0
        while not state.is_over:
            list_sorted(state, legal)
            move = moves[game, turn] = legal[moves[game, turn]]
            counts[game, state.seat] += 1
            while name_card(state, action_towards(state, move)) == NO_MOVE:
                counts[game, state.seat] += 1
            play(state, move)
            turn += 1


@kernel
def write_episodes(
    starts: np.ndarray,
    moves: np.ndarray,
    reward: int,
    first_rows: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    final_observations: np.ndarray,
) -> None:
    """An episode's rows start at `first_rows`. That and the last array are by game and seat."""
    state, paid = scratch(1, STATE)[0], scratch(MAX_PLAYERS, np.float64)
    for game, start in enumerate(starts):
        copy(state, start)
        turn, rows = 0, first_rows[game]
        while not state.is_over:
            seat, move = state.seat, NO_MOVE
            while move == NO_MOVE:
                row = rows[seat]
                encode(state, seat, observations[row])
                write_cards(masks[row], legal_actions(state))
                actions[row], rewards[row] = action_towards(state, moves[game, turn]), 0
                rows[seat], move = row + 1, name_card(state, actions[row])
            if play(state, move):
                pay(state, reward, paid)
                for seat in seats_of(state):
                    rewards[rows[seat] - 1] += paid[seat]
            turn += 1
        for seat in seats_of(state):
            encode(state, seat, final_observations[game, seat])
