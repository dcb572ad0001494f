"""A whole step of a learner's environment as one kernel, where kernels move for the other seats.

`step_tables` and `step_game` take a kernel `choose(others, view, key, mover)`, which returns a
move. The package `agents` gives them one for its players. They draw the same random numbers as the
environments' loops in Python do, so the games are the same. With eight games, the kernel is
nearly five times as fast as that loop.

A `Shown` is the arrays of an observation: the rows with cards as actions, the rows with moves as
actions, the masks and the histories. Those that the layout lacks are None.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from osprey_env.core.players.player import CompiledSteps, Player, compiled_lineup
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import MAX_KEY
from osprey_env.engine.actions import NO_ACTION, legal_actions, name_card
from osprey_env.engine.batch import ALL_FINE, FORFEIT, allows, start, take_turn
from osprey_env.engine.encoding import encode
from osprey_env.engine.game_flow import play
from osprey_env.engine.history import encode_history
from osprey_env.engine.listing import move_at
from osprey_env.engine.moves import random_move
from osprey_env.engine.rng import derive
from osprey_env.engine.scoring import pay, share_of_win
from osprey_env.engine.single import HALF_MADE, MOVED, REFUSED, SCORED
from osprey_env.engine.state import MAX_PLAYERS, NO_MOVE, STATE, State, conceal, side_of
from osprey_env.features.pages import describe_page
from osprey_env.jit.compiler import atomic, inline, kernel
from osprey_env.jit.intrinsics import scratch, write_cards
from osprey_env.jit.numpy_generator import random_below, random_bits, random_fraction, random_raw

Shown: TypeAlias = tuple[Any, Any, np.ndarray, Any]
Arrays: TypeAlias = tuple[Any, ...]
_Choose: TypeAlias = Callable[[Any, State, int, int], int]

NONE = -1  # This stands for a seat that is drawn, and for no partner.
# These are the entries of a `control` array. RNG is a generator's address, and PARTNER a mover.
# Only a single game has the last two.
RNG, SEAT, PARTNER, NEXT_DECK, REWARD, PAGE = range(6)
# These are the rows of `learners`, which has a column for each table.
SEATS, OPPONENTS, PAGES, CHOICES, RESTARTS, LAST_SEATS, LAST_OPPONENTS = range(LEARNER_ROWS := 7)
# A game restarts in the step that ends it, or in the next. A reset restarts all, with no actions.
SAME_STEP, NEXT_STEP, RESET = range(3)


@inline
def _show(
    state: State,
    seat: int,
    page: int,
    at: int,
    rows: Any,
    page_rows: Any,
    masks: np.ndarray,
    histories: Any,
) -> None:
    if rows is not None:
        encode(state, seat, rows[at])
        write_cards(masks[at], legal_actions(state) if seat == state.seat else 0)
    if page_rows is not None:
        view = scratch(1, STATE)[0]
        conceal(state, seat, view)
        describe_page(view, page, page_rows[at], masks[at])
    if histories is not None:
        encode_history(state, seat, histories[at])


@kernel
def show(state: State, seat: int, page: int, at: int, shown: Shown) -> None:
    """Write a seat's observation in row `at`."""
    _show(state, seat, page, at, *shown)


@inline
def _choice_for(state: State, page: int, action: int, rows: Any, page_rows: Any) -> int:
    """A legal card, or the move at a place. It is NO_MOVE if it turns the page, or else FORFEIT."""
    choice = FORFEIT
    if rows is not None:
        choice = action if allows(legal_actions(state), action) else FORFEIT
    if page_rows is not None:
        choice = move_at(state, page, action)
    return choice


@inline
def _others_move(
    choose: _Choose, others: Any, state: State, key: int, seat: int, opponent: int, partner: int
) -> int:
    view = scratch(1, STATE)[0]
    conceal(state, state.seat, view)
    is_partner = partner != NONE and side_of(state, state.seat) == side_of(state, seat)
    return choose(others, view, key, partner if is_partner else opponent)


@kernel
def _advance(tables: Arrays, table: int, is_move: bool, choice: int, seat: int) -> float:
    """Take a turn at a table, and return what it paid the seat."""
    shared, states, slots, is_new_round, last_rounds = tables
    paid, finished = scratch(MAX_PLAYERS, np.float64), scratch(1, np.bool_)
    paid[seat] = 0
    # Numba 0.62 cannot compile an index that is only `np.newaxis`.
    outputs = paid[np.newaxis, :], finished, is_new_round[table:], last_rounds[table:]
    take_turn(states[table], slots[table], shared[0], is_move, choice, 0, *outputs)
    return paid[seat]


@inline
def _play_others(
    choose: _Choose,
    others: Any,
    tables: Arrays,
    control: np.ndarray,
    learners: np.ndarray,
    rewards: np.ndarray,
    is_paid: bool,
) -> None:
    """Play up to the learners' turns. Each pass over the tables draws one key, if it needs one."""
    has_key = True
    while has_key:
        has_key, key = False, 0
        for table, state in enumerate(tables[1]):
            seat = learners[SEATS, table]
            if state.seat != seat and not state.is_over:
                if not has_key:
                    has_key, key = True, random_bits(control[RNG], 63)
                movers = learners[OPPONENTS, table], control[PARTNER]
                seed = derive(key, table) & MAX_KEY
                move = _others_move(choose, others, state, seed, seat, *movers)
                rewards[table] += _advance(tables, table, True, move, seat) * is_paid


@kernel
def _restart(tables: Arrays, control: np.ndarray, learners: np.ndarray, odds: np.ndarray) -> int:
    """Start a new game wherever RESTARTS is set, draw its seating, and return their number."""
    shared, states, slots = tables[0], tables[1], tables[2]
    first_deck, total = control[NEXT_DECK], 0.0
    for table, state in enumerate(states):
        if learners[RESTARTS, table]:
            start(state, slots[table], shared[0], control[NEXT_DECK])
            control[NEXT_DECK] += 1
            seat = control[SEAT]
            learners[SEATS, table] = (
                random_below(control[RNG], state.players) if seat == NONE else seat
            )
    for weight in odds:
        total += weight
    for table in range(len(states)):
        if learners[RESTARTS, table]:
            drawn, opponent, bound = random_fraction(control[RNG]) * total, 0, odds[0]
            while bound <= drawn and opponent + 1 < len(odds):
                opponent += 1
                bound += odds[opponent]
            learners[OPPONENTS, table], learners[PAGES, table] = opponent, 0
    return control[NEXT_DECK] - first_deck


@kernel
def _act(
    tables: Arrays,
    learners: np.ndarray,
    actions: np.ndarray,
    may_forfeit: bool,
    outcomes: Arrays,
    shown: Shown,
) -> int:
    """Take the learners' actions, unless one is refused: then return that table."""
    rewards, finished, forfeited = outcomes[0], outcomes[1], outcomes[2]
    for table, state in enumerate(tables[1]):
        action, choice = actions[table], NO_ACTION
        if not state.is_over:
            choice = _choice_for(state, learners[PAGES, table], action, shown[0], shown[1])
        if choice == FORFEIT and not (may_forfeit and 0 <= action < shown[2].shape[1]):
            return table
        learners[CHOICES, table], forfeited[table] = choice, choice == FORFEIT
        finished[table] = not state.is_over
    for table, choice in enumerate(learners[CHOICES]):
        learners[PAGES, table] = learners[PAGES, table] + 1 if choice == NO_MOVE else 0
        if choice != NO_MOVE:
            rewards[table] = _advance(
                tables, table, shown[0] is None, choice, learners[SEATS, table]
            )
    return ALL_FINE


@inline
def step_tables(choose: _Choose, others: Any, tables: Arrays, arguments: Arrays) -> int:
    """Act, play on to the learners' next turns, restart and observe.

    Return ALL_FINE, or a table whose action is refused; nothing has changed then. The k-th game
    that ends has its last observation in row k of `last`.
    """
    control, learners, odds, mode, actions, may_forfeit, outcomes, shown, last = arguments
    states, (rewards, finished, _, scores) = tables[1], outcomes
    if mode != RESET:
        refused = _act(tables, learners, actions, may_forfeit, outcomes, shown)
        if refused != ALL_FINE:
            return refused
    is_first_pass, ended = True, 0
    while True:
        if mode != RESET or not is_first_pass:
            _play_others(choose, others, tables, control, learners, rewards, is_first_pass)
        for table, state in enumerate(states):
            seat, restarts = learners[SEATS, table], state.is_over
            if is_first_pass:
                finished[table] = finished[table] and state.is_over
                restarts = mode == RESET or (restarts and finished[table] == (mode == SAME_STEP))
                learners[LAST_SEATS, table] = seat
                learners[LAST_OPPONENTS, table] = learners[OPPONENTS, table]
            elif mode == NEXT_STEP and finished[table]:
                restarts = False
            if is_first_pass and finished[table]:
                scores[table] = share_of_win(state, side_of(state, seat))
                show(state, seat, 0, ended, last)
                ended += 1
            learners[RESTARTS, table] = restarts
        # Where forced turns are skipped, a new game may end before the learner has a choice.
        if not _restart(tables, control, learners, odds):
            break
        is_first_pass = False
    for table, state in enumerate(states):
        show(state, learners[SEATS, table], learners[PAGES, table], table, shown)
    return ALL_FINE


@inline
def step_game(
    choose: _Choose, others: Any, game: np.ndarray, arguments: Arrays
) -> tuple[int, int, int, float]:
    """Take the action unless it is NO_ACTION, and play on to the learner's turn or a round's end.

    Return REFUSED, HALF_MADE, MOVED or SCORED, the seat to move, the number of moves that it wrote
    in `moves`, and the learner's reward.
    """
    control, action, moves, shown = arguments
    state, seat, move, count, is_scored, reward = game[0], control[SEAT], NO_MOVE, 0, False, 0.0
    if action != NO_ACTION:
        choice = _choice_for(state, control[PAGE], action, shown[0], shown[1])
        if choice == FORFEIT:
            return REFUSED, state.seat, 0, reward
        control[PAGE] = control[PAGE] + 1 if choice == NO_MOVE else 0
        move = choice if shown[0] is None else name_card(state, choice)
    while not is_scored and (move != NO_MOVE or (state.seat != seat and not state.is_over)):
        if move == NO_MOVE:
            key = random_raw(control[RNG]) & MAX_KEY
            move = _others_move(choose, others, state, key, seat, 0, control[PARTNER])
        moves[count], is_scored = move, play(state, move)
        move, count = NO_MOVE, count + 1
    if is_scored:
        paid = scratch(MAX_PLAYERS, np.float64)
        pay(state, control[REWARD], paid)
        reward = paid[seat]
    show(state, seat, control[PAGE], 0, shown)
    return SCORED if is_scored else MOVED if count else HALF_MADE, state.seat, count, reward


@atomic
def observe_game(game: np.ndarray, seat: int, page: int, shown: Shown) -> None:
    show(game[0], seat, page, 0, shown)


@atomic
def move_in_game(game: np.ndarray, page: int, place: int) -> int:
    return move_at(game[0], page, place)


@inline
def _choose_uniformly(others: None, view: State, key: int, mover: int) -> int:
    return random_move(view, derive(key, 0))


@kernel
def _step_tables_at_random(tables: Arrays, arguments: Arrays) -> int:
    return step_tables(_choose_uniformly, None, tables, arguments)


@atomic
def _step_game_at_random(game: np.ndarray, arguments: Arrays) -> tuple[int, int, int, float]:
    return step_game(_choose_uniformly, None, game, arguments)


def compiled_steps(players: Sequence[Player], rules: Sequence[Rules]) -> CompiledSteps | None:
    """The two kernels with these players as the movers, or None if one of them is not compiled."""
    if all(player.compiled.strategy == "uniform" for player in players):
        return CompiledSteps(_step_tables_at_random, _step_game_at_random)
    lineup = compiled_lineup(players, rules)
    return lineup.steps if lineup else None
