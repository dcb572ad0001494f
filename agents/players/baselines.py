"""The heuristic players. `greedy` is the yardstick, so it never changes."""

import numpy as np

from agents.players.choices import Choices, best_of, span
from agents.players.value_agent import ValueAgent
from osprey_env.engine.cards import CARD_IDS, RANKS, only
from osprey_env.engine.course import last_capturer_after
from osprey_env.engine.moves import (
    MAX_MOVES,
    captured_by,
    capturers_of,
    find_best_groups,
    list_moves,
    played_by,
    table_after,
    won_by,
)
from osprey_env.engine.state import NOBODY, State, side_of
from osprey_env.features.worth import (
    CARD_WORTH,
    PRIZES,
    best_capture,
    list_replies,
    next_hand,
    prize_worth,
    worth,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch, size

REPLY_WEIGHT = 0.8
FOLLOW_UP_WEIGHT = 0.4


class Greedy(ValueAgent):
    """Takes the capture of greatest worth, or else lays the card of least."""

    unit = "worth"

    def evaluate(self, choices: Choices) -> None:
        greedy_values(choices.moves, choices.values)


class Expert(ValueAgent):
    """Counts cards, and looks one move ahead."""

    unit = "net worth"

    def evaluate(self, choices: Choices) -> None:
        evaluate_expertly(choices)


@inline
def greedy_value(move: int) -> float:
    """Any capture is above 0, and any lay below."""
    return (
        worth(won_by(move)) if captured_by(move) else -worth(only(played_by(move)))
    ) / CARD_WORTH


@inline
def expected_reply(pool: int, held: int, capturers: int, groups: np.ndarray) -> float:
    """The mean worth of the best capture, over all hands of `held` cards from `pool`."""
    replies = scratch(CARD_IDS, np.int64)
    mean, has_no_better = 0.0, 1.0
    for place in range(list_replies(pool & capturers, groups, replies)):
        is_best = has_no_better * held / (size(pool) - place)
        mean += is_best * prize_worth(replies[place])
        has_no_better -= is_best
    return mean


@kernel
def expert_value(view: State, move: int, pool: int, held: int) -> float:
    """`pool` and `held` are the view's `next_hand`."""
    table, gain = table_after(view.table, move), worth(won_by(move))
    if not held:  # The round's last card: the table goes to the last capturer's side.
        taker = last_capturer_after(view, move)
        is_ours = taker != NOBODY and side_of(view, taker) == side_of(view, view.seat)
        return (gain + (worth(table) if is_ours else -worth(table))) / CARD_WORTH
    groups, capturers = scratch(RANKS, np.int64), capturers_of(table)
    find_best_groups(table, PRIZES, groups)
    hand = view.hands[view.seat] ^ only(played_by(move))
    follow_up = prize_worth(best_capture(hand & capturers, groups))
    reply = expected_reply(pool, held, capturers, groups)
    return (gain - REPLY_WEIGHT * reply + FOLLOW_UP_WEIGHT * follow_up) / CARD_WORTH


@inline
def greedy_values(moves: np.ndarray, values: np.ndarray) -> None:
    for index, move in enumerate(moves):
        values[index] = greedy_value(move)


@inline
def expert_values(view: State, moves: np.ndarray, values: np.ndarray) -> None:
    pool, held = next_hand(view)
    for index, move in enumerate(moves):
        values[index] = expert_value(view, move, pool, held)


@kernel
def greedy_move(state: State, key: int) -> int:
    moves, values = scratch(MAX_MOVES, np.int64), scratch(MAX_MOVES, np.float64)
    count = list_moves(state, moves)
    greedy_values(moves[:count], values)
    return moves[best_of(values[:count], key)]


@kernel
def expert_move(state: State, key: int) -> int:
    moves, values = scratch(MAX_MOVES, np.int64), scratch(MAX_MOVES, np.float64)
    count = list_moves(state, moves)
    if count > 1:
        expert_values(state, moves[:count], values)
    return moves[best_of(values[:count], key)]


@kernel
def evaluate_expertly(choices: Choices) -> None:
    for asked in choices.asked:
        own = span(choices, asked)
        expert_values(choices.views[asked], choices.moves[own], choices.values[own])
