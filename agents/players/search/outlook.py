"""What a round's result is worth in a game that goes on: the later rounds are played by sample."""

import numpy as np

from agents.players.baselines import greedy_move
from osprey_env.engine.chance import derive, pick
from osprey_env.engine.course import play_in_round, start_game
from osprey_env.engine.scoring import is_last_round, rounds_to_come, share_of_win
from osprey_env.engine.state import MAX_PLAYERS, STATE, State, sides_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch

_SAMPLES = 96
_TRIALS = 120  # Any number of sides divides this, so each side gets each place equally often.
_FARTHEST = 8  # Rounds to come. In a longer game, one point is worth much the same as another.
_KNOWN = 512

OUTLOOK = np.dtype(
    [
        ("is_used", np.int64),
        ("work", np.int64),
        ("results", np.int64, (_SAMPLES, MAX_PLAYERS)),  # The sides' points in sample rounds.
        ("keys", np.int64, (_KNOWN,)),  # Of the points whose `shares` are known.
        ("shares", np.float64, (_KNOWN, MAX_PLAYERS)),
    ]
)


@kernel
def prepare_outlook(view: State, key: int, outlook: State) -> None:
    """Play sample rounds greedily from fresh decks, if this round may not be the last."""
    outlook.work = 0
    outlook.is_used = view.round + 1 < view.rounds and rounds_to_come(view) <= _FARTHEST
    if not outlook.is_used:
        return
    outlook.keys[:] = 0
    state = scratch(1, STATE)[0]
    for sample in range(_SAMPLES):
        copy(state, view)
        start_game(state, derive(key, sample))
        while not play_in_round(state, greedy_move(state, key)):
            outlook.work += 1
        for side in sides_of(state):
            outlook.results[sample, side] = state.scored_points[side]


@inline
def _play_on(future: State, trial: int, outlook: State) -> None:
    """Add sample rounds until the game ends. Every set of points meets the same ones."""
    for later in range(3 * _FARTHEST):
        result = outlook.results[pick(derive(trial // future.sides, later), _SAMPLES)]
        for side in sides_of(future):
            future.points[side] += result[(side + trial) % future.sides]
        future.round += 1
        outlook.work += 1
        if is_last_round(future):
            break
    future.is_over = True


@kernel
def chance_of_winning(state: State, side: int, outlook: State) -> float:
    """A side's expected score, once a round that is not the last has been scored."""
    key = 1
    for each in sides_of(state):
        key = derive(key, state.points[each])
    shares = outlook.shares[key % _KNOWN]
    if outlook.keys[key % _KNOWN] != key:
        outlook.keys[key % _KNOWN], shares[:] = key, 0
        future = scratch(1, STATE)[0]
        for trial in range(_TRIALS):
            copy(future, state)
            _play_on(future, trial, outlook)
            for each in sides_of(state):
                shares[each] += share_of_win(future, each) / _TRIALS
    return shares[side]
