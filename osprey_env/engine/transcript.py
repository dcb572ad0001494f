"""Replaying games as rows of actions: what the seat saw, which card it named and what it was paid.

`starts` has each game as it was dealt. The moves of game `i` are `moves[bounds[i]:bounds[i + 1]]`.
They may stop before the game does, or end in FORFEIT, and any that follow its end are ignored.
`decks` has a row like `state.deck` for every round after a game's first, in the order of play. If
it is empty, each round is shuffled by its game's key.
"""

import numpy as np

from osprey_env.engine.actions import action_towards, legal_actions, name_card
from osprey_env.engine.batch import FORFEIT
from osprey_env.engine.encoding import encode
from osprey_env.engine.game_flow import forfeit, open_round, play
from osprey_env.engine.listing import list_sorted
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.engine.scoring import pay
from osprey_env.engine.state import DECK_END, MAX_PLAYERS, NO_MOVE, STATE, State, seats_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, scratch, write_cards

_NO_ROW = -1


@inline
def _deal_given_deck(state: State, decks: np.ndarray, used: int) -> int:
    """After a round, deal the next one from `decks`. Return how many of them are now used."""
    if state.is_over or not len(decks):
        return used
    for place in range(DECK_END):
        state.deck[place] = decks[used, place]
    open_round(state)
    return used + 1


@kernel
def count_actions(
    starts: np.ndarray,
    moves: np.ndarray,
    bounds: np.ndarray,
    decks: np.ndarray,
    are_choices: bool,
    counts: np.ndarray,
) -> None:
    """Count the actions by game and seat.

    With `are_choices`, each move is a place among the sorted legal moves, and is replaced by its
    code.
    """
    state, legal, used = scratch(1, STATE)[0], scratch(MAX_MOVES, np.int64), 0
    for game, start in enumerate(starts):
        copy(state, start)
        for turn in range(bounds[game], bounds[game + 1]):
            if state.is_over or moves[turn] == FORFEIT:
                break
            if are_choices:
                list_sorted(state, legal)
                moves[turn] = legal[moves[turn]]
            counts[game, state.seat] += 1
            while name_card(state, action_towards(state, moves[turn])) == NO_MOVE:
                counts[game, state.seat] += 1
            if play(state, moves[turn]):
                used = _deal_given_deck(state, decks, used)


@inline
def _pay_last_rows(state: State, reward: int, last_rows: np.ndarray, rewards: np.ndarray) -> None:
    """Add what each seat has just earned to the row of its latest action, if it has acted."""
    paid = scratch(MAX_PLAYERS, np.float64)
    pay(state, reward, paid)
    for seat in seats_of(state):
        if last_rows[seat] != _NO_ROW:
            rewards[last_rows[seat]] += paid[seat]


@kernel
def write_actions(
    starts: np.ndarray,
    moves: np.ndarray,
    bounds: np.ndarray,
    decks: np.ndarray,
    reward: int,
    by_seat: bool,
    next_rows: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    terminals: np.ndarray,
    seats: np.ndarray,
    final_observations: np.ndarray,
) -> None:
    """Write a row for each action, and each seat's final observation by game and seat.

    With `by_seat`, a seat's rows start at `next_rows[game, seat]`. Without it, all the rows of a
    game start at `next_rows[game, 0]`, in the order of play. `rewards` and `terminals` start as 0.
    """
    state, last_rows, used = scratch(1, STATE)[0], scratch(MAX_PLAYERS, np.int64), 0
    for game, start in enumerate(starts):
        copy(state, start)
        last_rows[:], end = _NO_ROW, bounds[game + 1]
        for turn in range(bounds[game], end):
            if state.is_over:
                break
            if moves[turn] == FORFEIT:
                forfeit(state)
                _pay_last_rows(state, reward, last_rows, rewards)
                break
            seat, move = state.seat, NO_MOVE
            column = seat if by_seat else 0
            while move == NO_MOVE:
                row = last_rows[seat] = next_rows[game, column]
                next_rows[game, column] = row + 1
                encode(state, seat, observations[row])
                write_cards(masks[row], legal_actions(state))
                actions[row], seats[row] = action_towards(state, moves[turn]), seat
                move = name_card(state, actions[row])
            if play(state, move):
                used = _deal_given_deck(state, decks, used)
                # A forfeit straight after a round is paid instead of that round.
                if turn + 1 == end or moves[turn + 1] != FORFEIT:
                    _pay_last_rows(state, reward, last_rows, rewards)
        for seat in seats_of(state):
            encode(state, seat, final_observations[game, seat])
            if last_rows[seat] != _NO_ROW:
                terminals[last_rows[seat]] = state.is_over
