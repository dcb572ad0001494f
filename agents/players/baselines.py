"""The heuristic players. `greedy` is the yardstick, so it never changes."""

import numpy as np

from agents.players.base.choices import Choices, best_of, span
from agents.players.value_agent import FixedValueAgent
from osprey_env.engine.cards import RANKS, only
from osprey_env.engine.course import last_capturer_after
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
    scoring_of,
    worth,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch

REPLY_WEIGHT = 0.8
FOLLOW_UP_WEIGHT = 0.4


class Greedy(FixedValueAgent):
    """Takes the capture of greatest worth, or else lays the card of least."""

    unit = "worth"

    def evaluate(self, choices: Choices) -> None:
        evaluate_greedily(choices)


class Expert(FixedValueAgent):
    """Counts cards, and looks one move ahead."""

    unit = "net worth"

    def evaluate(self, choices: Choices) -> None:
        evaluate_expertly(choices)


@inline
def _card_worth(view: State) -> float:
    """Values are shown in these, of which five make a point."""
    return scoring_of(view).point_worth / 5


@inline
def greedy_value(view: State, move: int) -> float:
    """Any capture is above 0, and any lay below."""
    value = gain_of(view, move) if captured_by(move) else -worth(view, only(played_by(move)))
    return value / _card_worth(view)


@kernel
def expert_value(view: State, move: int, pool: int, held: int) -> float:
    """`pool` and `held` are the view's `next_hand`."""
    table, gain = table_after(view.table, move), gain_of(view, move)
    if not held:  # The round's last card: the table goes to the last capturer's side.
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


@kernel
def narrow_down(view: State, moves: np.ndarray, most: int) -> int:
    """If there are more than `most` moves, overwrite the first with the greediest.

    Return how many to use.
    """
    if len(moves) <= most:
        return len(moves)
    for index in range(1, len(moves)):  # An insertion sort that forgets all but the best.
        move, place = moves[index], min(index, most)
        value = greedy_value(view, move)
        while place and value > greedy_value(view, moves[place - 1]):
            moves[place] = moves[place - 1]
            place -= 1
        moves[place] = move
    return most


@kernel
def greedy_move(state: State, key: int) -> int:
    moves, values = scratch(MAX_MOVES, np.int64), scratch(MAX_MOVES, np.float64)
    count = list_moves(state, moves)
    greedy_values(state, moves[:count], values)
    return moves[best_of(values[:count], key)]


@kernel
def evaluate_greedily(choices: Choices) -> None:
    for asked in choices.asked:
        own = span(choices, asked)
        greedy_values(choices.views[asked], choices.moves[own], choices.values[own])


@kernel
def evaluate_expertly(choices: Choices) -> None:
    for asked in choices.asked:
        own = span(choices, asked)
        expert_values(choices.views[asked], choices.moves[own], choices.values[own])
