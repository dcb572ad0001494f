"""What a round's result is worth in a game that goes on after the round.

The later rounds are simulated by drawing their points from sample rounds. An *outlook* is the
record that holds those samples, and a cache of the results.
"""

import numpy as np

from agents.players.baseline_kernels import greedy_move
from agents.players.search.parameters import PARAMS
from osprey_env.engine.game_flow import play_in_round, start_game
from osprey_env.engine.rng import derive, pick
from osprey_env.engine.scoring import is_last_round, rounds_to_come, share_of_win
from osprey_env.engine.state import MAX_PLAYERS, STATE, State, sides_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch
from osprey_env.jit.signatures import Record

OUTLOOK = np.dtype(
    [
        ("is_used", np.int64),
        ("work", np.int64),
        # Each sample round has the points of its sides here.
        ("results", np.int64, (PARAMS.outlook_rounds, MAX_PLAYERS)),
        # These two are a cache, from a hash of the sides' points to their mean shares of the win.
        ("keys", np.int64, (PARAMS.outlook_cache_size,)),
        ("shares", np.float64, (PARAMS.outlook_cache_size, MAX_PLAYERS)),
    ]
)


@kernel
def prepare_outlook(view: State, key: int, outlook: Record) -> None:
    """Play the sample rounds, greedily and from fresh decks, unless the outlook is not needed.

    It is not needed in the last round, or while the end of the game is far off.
    """
    outlook.work = 0
    is_end_near = rounds_to_come(view) <= PARAMS.outlook_horizon
    outlook.is_used = view.round + 1 < view.rounds and is_end_near
    if not outlook.is_used:
        return
    outlook.keys[:] = 0
    state = scratch(1, STATE)[0]
    for sample in range(PARAMS.outlook_rounds):
        copy(state, view)
        start_game(state, derive(key, sample))
        while not play_in_round(state, greedy_move(state, key)[0]):
            outlook.work += 1
        for side in sides_of(state):
            outlook.results[sample, side] = state.scored_points[side]


@inline
def _play_on(future: State, trial: int, outlook: Record) -> None:
    """Add the points of sample rounds to `future` until the game ends.

    The rounds drawn depend on `trial` alone, so all standings are compared under the same luck.
    """
    for later in range(3 * PARAMS.outlook_horizon):
        result = outlook.results[pick(derive(trial // future.sides, later), PARAMS.outlook_rounds)]
        for side in sides_of(future):
            future.points[side] += result[(side + trial) % future.sides]
        future.round += 1
        outlook.work += 1
        if is_last_round(future):
            break
    future.is_over = True


@kernel
def win_probability(state: State, side: int, outlook: Record) -> float:
    """A side's expected share of the win, just after a round that is not the last was scored."""
    key = 1
    for other in sides_of(state):
        key = derive(key, state.points[other])
    slot = key % PARAMS.outlook_cache_size
    shares = outlook.shares[slot]
    if outlook.keys[slot] != key:
        outlook.keys[slot], shares[:] = key, 0
        future = scratch(1, STATE)[0]
        for trial in range(PARAMS.outlook_trials):
            copy(future, state)
            _play_on(future, trial, outlook)
            for other in sides_of(state):
                shares[other] += share_of_win(future, other) / PARAMS.outlook_trials
    return shares[side]
