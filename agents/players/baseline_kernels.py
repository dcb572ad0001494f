"""The kernels of `greedy` and `expert`. Both are yardsticks, so they never change."""

import numpy as np

from agents.players.base.choices import Choices, best_of, span
from osprey_env.engine.cards import RANKS, only
from osprey_env.engine.definitions import definition_of
from osprey_env.engine.game_flow import last_capturer_after
from osprey_env.engine.moves import (
    MAX_MOVES,
    captured_by,
    capturers_of,
    list_moves,
    played_by,
    table_after,
)
from osprey_env.engine.state import NOBODY, State, side_of
from osprey_env.features.worth import (
    best_capture,
    expected_reply,
    find_prizes,
    gain_of,
    next_hand,
    prize_worth,
    reprice,
    worth,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch

REPLY_WEIGHT = 0.8
FOLLOW_UP_WEIGHT = 0.4


@inline
def _card_worth(view: State) -> float:
    """The worth of a fifth of a point, which is the unit of the baselines' values."""
    return definition_of(view).point_worth / 5


@inline
def greedy_value(view: State, move: int) -> float:
    """What a move is worth to `greedy`. Every capture is above 0, and every lay is below 0."""
    value = gain_of(view, move) if captured_by(move) else -worth(view, only(played_by(move)))
    return value / _card_worth(view)


@kernel
def expert_value(view: State, move: int, pool: int, held: int) -> float:
    """A move's gain, less a part of the expected reply, plus a part of the best follow-up.

    `pool` and `held` are what `next_hand` returns for the view.
    """
    table, gain = table_after(view.table, move), gain_of(view, move)
    if not held:  # After the round's last card, the table goes to the last capturer's side.
        taker, left = last_capturer_after(view, move), worth(view, table)
        is_ours = taker != NOBODY and side_of(view, taker) == side_of(view, view.seat)
        return (gain + (left if is_ours else -left)) / _card_worth(view)
    groups, capturers = scratch(RANKS, np.int64), capturers_of(view, table)
    find_prizes(view, table, 1, groups)
    reply = expected_reply(view, pool, held, capturers, groups)
    reprice(view, table, view.players, groups)
    hand = view.hands[view.seat] ^ only(played_by(move))
    follow_up = prize_worth(best_capture(view, hand & capturers, groups))
    return (gain - REPLY_WEIGHT * reply + FOLLOW_UP_WEIGHT * follow_up) / _card_worth(view)


@inline
def greedy_values(view: State, moves: np.ndarray, values: np.ndarray) -> None:
    for index, move in enumerate(moves):
        values[index] = greedy_value(view, move)


@inline
def expert_values(view: State, moves: np.ndarray, values: np.ndarray) -> None:
    pool, held = next_hand(view)
    for index, move in enumerate(moves):
        values[index] = expert_value(view, move, pool, held)


@inline
def narrow_down(view: State, moves: np.ndarray, most: int) -> int:
    """Cut `moves` down to the `most` that `greedy` likes best, and return how many to use.

    Those moves overwrite the start of the array. A list that is short enough stays as it is.
    """
    if len(moves) > most:
        _put_greediest_first(view, moves, most)
    return min(len(moves), most)


@kernel
def _put_greediest_first(view: State, moves: np.ndarray, most: int) -> None:
    for index in range(1, len(moves)):  # This insertion sort keeps only the best `most` moves.
        move, place = moves[index], min(index, most)
        value = greedy_value(view, move)
        while place and value > greedy_value(view, moves[place - 1]):
            moves[place] = moves[place - 1]
            place -= 1
        moves[place] = move


@kernel
def greedy_move(state: State, key: int) -> tuple[int, int]:
    """The move that `greedy` makes, and how many moves it chose from."""
    moves, values = scratch(MAX_MOVES, np.int64), scratch(MAX_MOVES, np.float64)
    count = list_moves(state, moves)
    greedy_values(state, moves[:count], values)
    return moves[best_of(values[:count], key)], count


@kernel
def evaluate_greedily(choices: Choices) -> None:
    for asked in choices.asked:
        rows = span(choices, asked)
        greedy_values(choices.views[asked], choices.moves[rows], choices.values[rows])


@kernel
def evaluate_expertly(choices: Choices) -> None:
    for asked in choices.asked:
        rows = span(choices, asked)
        expert_values(choices.views[asked], choices.moves[rows], choices.values[rows])
