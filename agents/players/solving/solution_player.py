"""An equilibrium as a player.

A solution holds only the positions' values. A subgame's strategy is found again from those when it
is needed, by the same steps, so it is the strategy whose exploitability was computed.
"""

import functools
import hashlib
import shlex
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from agents.players.solving.cfr import find_reach, respond
from agents.players.solving.deals import Deals, SolverBuffers
from agents.players.solving.equilibrium import equilibrium_valuer, gap_for, solve_subgames
from agents.players.solving.minimax import exact_values, score_last_moves
from agents.players.solving.positions import (
    DEALER,
    KEY,
    LEADER,
    POSITION,
    ROLES,
    WON,
    Positions,
    Setting,
    Table,
    describe,
    new_table,
    permuted,
    role_of,
    setting_for,
)
from agents.players.solving.subgame import (
    CHANCE,
    MIDDLE,
    Tree,
    add_subgame,
    held_for,
    merged_moves,
    played_for,
)
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import CompiledForm, GameNumbers, Player
from osprey_env.core.players.traits import EXPECTED_SCORE, Identity, Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.engine.cards import CARD_IDS, only
from osprey_env.engine.game_flow import rewind_deal
from osprey_env.engine.history import move_on
from osprey_env.engine.moves import captured_by, move_of, played_by
from osprey_env.engine.rng import derive
from osprey_env.engine.state import NO_MOVE, NOBODY, STATE, State, States, full_deal
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, each, lowest, scratch
from osprey_env.jit.signatures import Floats, Ints, ReadOnlyInts
from osprey_env.support.errors import OspreyError

_SUBGAMES_KEPT = 2048


class _MoveEntries(NamedTuple):
    """The probability or the value of each move of each information set of one subgame."""

    keys: np.ndarray  # These are sorted.
    firsts: np.ndarray  # The entries of each key start here.
    entries: np.ndarray


class _Root:
    """A position that equals any other with its key, since they all have the same subgame."""

    def __init__(self, position: np.ndarray) -> None:
        self.position, self._key = position, tuple(position[name].item() for name in KEY)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Root) and self._key == other._key


class SolutionPlayer(Player):
    """A player of a solved game's equilibrium, which also gives exact move values."""

    traits = Traits(takes_batches=True, has_policy=True, reads="position", unit=EXPECTED_SCORE)

    def __init__(self, rules: Rules, tolerance: float, known: Table) -> None:
        self._rules, self._tolerance, self._known = rules, tolerance, known
        self._setting, self._positions = setting_for(rules), known.positions[: known.used[0]]
        digest = hashlib.sha256(f"{rules!r} {tolerance}".encode())
        digest.update(self._positions.view(np.uint8).data)
        self.identity = Identity("solution", weights_hash=digest.hexdigest(), rules=[rules])
        self.compiled = CompiledForm((_locate, solve_subgames, score_last_moves))
        self._entries = functools.lru_cache(_SUBGAMES_KEPT)(self._entries_of)

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuilt, (self._rules, self._tolerance, self._positions.view(np.int64))

    def check_rules(self, rules: Rules, name: str | None = None, *, dry_run: bool = False) -> None:
        if rules != self._rules:
            flags = shlex.join(self._rules.flags())
            own = f"{self._rules} ({flags}), with no other setting"
            raise OspreyError(f"{name or 'this solution'} plays only {own}")

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        moves = views.legal_moves()
        with np.errstate(divide="ignore"):
            return Answers(moves.drawn_codes(np.log(self.policy(views, moves)), seeds), {})

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        """Where the cards are all known, or the game is decided, it draws among the best moves."""
        scores, in_subgames = self._look_up(views, moves, are_values=False)
        return moves.normalised(np.where(in_subgames, scores, moves.below_best(scores) == 0))

    def values(
        self, views: Views, seeds: np.ndarray, required: np.ndarray | None = None
    ) -> np.ndarray:
        """Each move's score against the equilibrium, if the mover goes on as well as it can."""
        return self._look_up(views, views.legal_moves(), are_values=True)[0]

    def _look_up(
        self, views: Views, moves: MoveBatch, *, are_values: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each move's exact score or its subgame's entry, and which moves have the latter."""
        for rules in views.distinct_rules()[0]:
            self.check_rules(rules)
        count, owners = len(views), moves.owners
        scores = np.nan_to_num(exact_values(views, moves, is_limited=False))
        roots, keys = np.zeros(count, POSITION), np.empty(count, np.int64)
        renamed = moves.codes.copy()
        if not _locate(self._setting, views.states, moves.offsets, roots, keys, renamed, scores):
            raise OspreyError(
                "a solution needs the moves of this deal, which this view lacks; start from a "
                "position at the beginning of a deal"
            )
        numbers = merged_moves(renamed, owners)
        places = numbers - np.minimum.reduceat(numbers, moves.offsets[:-1])[owners]
        has_choice = np.maximum.reduceat(places, moves.offsets[:-1]) > 0
        in_subgames = ((roots["pack"] > 0) & (are_values | has_choice))[owners]
        for rows in _grouped(np.flatnonzero(in_subgames), roots, owners):
            root = _Root(roots[owners[rows[:1]]].view(POSITION))
            known_keys, firsts, entries = self._entries(root, are_values)
            scores[rows] = entries[
                firsts[known_keys.searchsorted(keys[owners[rows]])] + places[rows]
            ]
        if not are_values:  # Moves that differ only in alike cards share their probability.
            scores /= np.where(in_subgames, np.bincount(numbers)[numbers], 1)
        return scores, in_subgames

    def _entries_of(self, root: _Root, are_values: bool) -> _MoveEntries:
        """The probabilities of a subgame's moves, or their values."""
        position, buffers = root.position, SolverBuffers()
        known, gap = self._known, gap_for(self._rules, self._tolerance)
        while not (
            solve_subgames(
                self._setting, position, known, buffers.unknown, buffers.tree, buffers.plans, gap
            )
            and not buffers.unknown.used[0]
        ):
            if len(buffers.take_unknown()) and known is self._known:
                known = self._table_after(position)
            else:
                buffers.grow()
        strategies = [_strategy(buffers.tree, role, buffers.plans.average[role]) for role in ROLES]
        if not are_values:
            return _by_key(buffers.tree, strategies)
        whole = SolverBuffers(keeps_forced=True)
        while not _rebuild(self._setting, position, known, whole.unknown, whole.tree):
            whole.grow()
        return _by_key(whole.tree, _values(whole.tree, strategies))

    def _table_after(self, position: np.ndarray) -> Table:
        """Solve what follows a position that was set up by hand, and that no play reaches."""
        deals = Deals.after(position, self._rules, self._setting)
        for _ in deals.run(equilibrium_valuer(self._rules, self._setting, self._tolerance), 1):
            pass
        return deals.known


def _rebuilt(rules: Rules, tolerance: float, numbers: np.ndarray) -> SolutionPlayer:
    positions = np.require(numbers, requirements="W").view(POSITION)
    return SolutionPlayer(rules, tolerance, new_table(max(len(positions), 1), positions))


def _grouped(rows: np.ndarray, roots: np.ndarray, owners: np.ndarray) -> Iterator[np.ndarray]:
    """Split the rows by the key of their view's root."""
    keys = np.stack([roots[name][owners[rows]] for name in KEY])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    return filter(len, np.split(rows[order], starts))


def _infosets_of(tree: Tree, role: int) -> np.ndarray:
    return tree.infosets[role, : tree.counts["infosets"][0, role]]


def _strategy(tree: Tree, role: int, reach: np.ndarray) -> np.ndarray:
    """The probability of each sequence's last move. The empty sequence has 1."""
    infosets = _infosets_of(tree, role)
    parents = np.append(0, infosets["parent"].repeat(infosets["stop"] - infosets["first"]))
    return reach[: len(parents)] / reach[parents]


def _values(tree: Tree, strategies: list[np.ndarray]) -> list[np.ndarray]:
    """The mover's score for each sequence. The tree has forced moves, which `strategies` lack."""
    values = [np.empty(0)] * 2
    for role, other in ((LEADER, DEALER), (DEALER, LEADER)):
        infosets = _infosets_of(tree, other)
        choices = infosets["stop"] - infosets["first"]
        strategy, reach = np.ones((2, choices.sum() + 1))
        strategy[1:][(choices > 1).repeat(choices)] = strategies[other][1:]
        find_reach(tree, other, strategy, reach)
        totals, weights = np.empty((2, tree.counts["sequences"][0, role]))
        respond(tree, role, tree.payoffs[MIDDLE], reach, totals)
        respond(tree, role, tree.payoffs[CHANCE], reach, weights)
        means = np.divide(totals, weights, out=totals, where=weights > 0)
        values[role] = means if role == LEADER else 1 - means
    return values


def _by_key(tree: Tree, entries: list[np.ndarray]) -> _MoveEntries:
    leaders, dealers = (_infosets_of(tree, role) for role in ROLES)
    keys = np.append(leaders["key"], dealers["key"])
    firsts, order = (
        np.append(leaders["first"], dealers["first"] + len(entries[LEADER])),
        keys.argsort(),
    )
    return _MoveEntries(keys[order], firsts[order], np.concatenate(entries))


@kernel
def _rebuild(setting: Setting, roots: Positions, known: Table, unknown: Table, tree: Tree) -> bool:
    return add_subgame(setting, roots[0], known, unknown, tree)


@inline
def _capturer_before(view: State, start: State) -> int:
    """The last capturer when this deal began. `start` is the view, rewound to that moment."""
    if start.piles[0] == view.piles[0] and start.piles[1] == view.piles[1]:
        return view.last_capturer
    for turn in range(start.turn - 1, -1, -1):
        move = move_on(view, turn)
        if move != NO_MOVE and captured_by(move):
            return (view.dealer + 1 + turn) % 2
    # With no such move, the dealer took the first table, or the position was set up by hand.
    if start.piles[view.dealer]:
        return view.dealer
    return 1 - view.dealer if start.piles[1 - view.dealer] else NOBODY


@inline
def _renamed(setting: Setting, pool: int, names: Ints, move: int) -> int:
    """A move as the tree has it. `names` has the tree's card for each card on the table."""
    captured = 0
    for card in each(captured_by(move)):
        captured |= only(names[card])
    return move_of(played_for(setting, pool, names[played_by(move)]), captured)


@kernel
def _locate(
    setting: Setting,
    views: States,
    offsets: ReadOnlyInts,
    roots: Positions,
    keys: Ints,
    codes: Ints,
    scores: Floats,
) -> bool:
    """Find each view's position and information set, and rename its moves as the position does.

    A view in the last deal gets nothing, and one in a decided game gets only its moves' scores.
    Return False if a view lacks some moves of its deal.
    """
    start, names = scratch(1, STATE)[0], scratch(CARD_IDS, np.int64)
    for index, view in enumerate(views):
        copy(start, view)
        rewind_deal(start)
        if start.turn % full_deal(start):
            return False
        if not view.pack:
            continue
        start.last_capturer = _capturer_before(view, start)
        swaps, path = describe(setting, start, roots[index]), 0
        if swaps < 0:
            is_won = (swaps == WON) == (role_of(view, view.seat) == LEADER)
            scores[offsets[index] : offsets[index + 1]] = is_won
            continue
        for card in each(view.cards):
            names[card] = lowest(permuted(setting, only(card), swaps))
        pool, hand = roots[index].pack, permuted(setting, view.hands[view.seat], swaps)
        for turn in range(start.turn, view.turn):
            move = _renamed(setting, pool, names, move_on(view, turn))
            names[view.played[turn]] = played_by(move)
            path, pool = derive(path, move), pool ^ only(played_by(move))
        keys[index] = derive(path, held_for(setting, pool, hand))
        for row in range(offsets[index], offsets[index + 1]):
            codes[row] = _renamed(setting, pool, names, codes[row])
    return True
