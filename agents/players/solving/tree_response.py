"""The exact best response to any agent, over the whole tree of a small game.

It shares no code with the solver, so each checks the other.

The responder has perfect recall, so its information sets form a tree. Each holds the worlds that it
cannot tell apart, each with the chance that the deal and the agent lead there. A set's value is the
greatest of its children's where the responder moves, and their sum elsewhere.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from osprey_env.core.many_games.game_tree import TreeNodes, estimated_leaves, has_more_leaves
from osprey_env.core.players.player_policy import PlayerPolicy
from osprey_env.core.ruleset.rules import Rules

MAX_LEAVES = 100_000_000
_BATCH = 16_384  # Each depth holds about this many worlds, unless one information set has more.


class _Branches(NamedTuple):
    """All that can happen next in some worlds."""

    parents: np.ndarray
    probabilities: np.ndarray
    seen: np.ndarray  # This is what the responder sees of each branch.
    outcomes: np.ndarray
    follow: Callable[[np.ndarray, np.ndarray], TreeNodes]  # It takes parents and outcomes.


def tree_refusal(rules: Rules) -> str | None:
    """Why the game is too large for this search, or None if it is not."""
    if not has_more_leaves(rules, MAX_LEAVES):
        return None
    smaller = "fewer cards" if rules.nearest_built_in == "mini" else "the variant mini"
    return (
        "this game is too large for an exact best response to an agent that reads the history: it "
        f"can go about {estimated_leaves(rules):.0e} ways, and the limit is {MAX_LEAVES:.0e}. "
        f"Try {smaller}"
    )


def scores_by_tree(policy: PlayerPolicy, rules: Rules, dealer: int) -> tuple[float, float]:
    """The best response's score as the leader, and as the dealer."""
    tables = TreeNodes.first_tables(rules, dealer)
    searches = (_Search(policy, seat) for seat in (1 - dealer, dealer))
    first, second = (float(each.values_between_deals(tables).mean()) for each in searches)
    return first, second


class _Search:
    """The search for one seat's best response to a policy."""

    def __init__(self, policy: PlayerPolicy, seat: int) -> None:
        self._policy, self._seat, traits = policy, seat, policy.player.traits
        self._has_transpositions = traits.has_policy and traits.reads != "history"
        self._known: dict[tuple[int, ...], float] = {}

    def values_between_deals(self, worlds: TreeNodes) -> np.ndarray:
        """No hand holds a card, so each world is an information set of its own."""
        if not self._has_transpositions:
            return self._expanded(worlds, np.ones(len(worlds)), np.arange(len(worlds)))
        positions = worlds.positions()
        new = {
            position: row for row, position in enumerate(positions) if position not in self._known
        }
        if new:
            fresh = worlds.take(np.fromiter(new.values(), np.int64))
            values = self._expanded(fresh, np.ones(len(new)), np.arange(len(new)))
            self._known.update(zip(new, values.tolist(), strict=True))
        return np.array([self._known[position] for position in positions])

    def _values(self, worlds: TreeNodes, reaches: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Each information set's value, weighted by its reach. `sets` rises from 0 by world."""
        if worlds.is_over:
            return np.bincount(sets, reaches * worlds.scores(self._seat))
        if worlds.awaits_deal:
            return reaches * self.values_between_deals(worlds)
        return self._expanded(worlds, reaches, sets)

    def _expanded(self, worlds: TreeNodes, reaches: np.ndarray, sets: np.ndarray) -> np.ndarray:
        is_own_turn = worlds.seat == self._seat and not worlds.awaits_deal
        if worlds.awaits_deal:
            branches = _deals(worlds, self._seat)
        else:
            branches = _moves(worlds, None if is_own_turn else self._policy)
        order = np.lexsort((branches.seen, sets[branches.parents]))
        parents, values = branches.parents[order], []
        is_first = _changes(sets[parents]) | _changes(branches.seen[order])
        for part in _whole_runs(is_first):
            children = branches.follow(parents[part], branches.outcomes[order[part]])
            further = reaches[parents[part]] * branches.probabilities[order[part]]
            values.append(self._values(children, further, is_first[part].cumsum() - 1))
        families = np.flatnonzero(_changes(sets[parents[is_first]]))
        return (np.maximum if is_own_turn else np.add).reduceat(np.concatenate(values), families)


def _deals(worlds: TreeNodes, seat: int) -> _Branches:
    by_world = worlds.deals()
    count, hands = by_world.shape[1], by_world.reshape(-1, 2)
    parents, probabilities = np.arange(len(worlds)).repeat(count), np.full(len(hands), 1 / count)
    return _Branches(parents, probabilities, hands[:, seat], hands, worlds.after_deals)


def _moves(worlds: TreeNodes, policy: PlayerPolicy | None) -> _Branches:
    """The policy's moves by their probabilities. With None, each of the responder's counts as 1."""
    moves = worlds.legal_moves()
    probabilities, has_choice = np.ones(len(moves)), np.diff(moves.offsets) > 1
    if policy is not None and has_choice.any():
        probabilities[has_choice[moves.owners]] = policy(worlds.views(np.flatnonzero(has_choice)))
    rows = np.flatnonzero(probabilities)
    codes = moves.codes[rows]
    return _Branches(moves.owners[rows], probabilities[rows], codes, codes, worlds.after_moves)


def _changes(values: np.ndarray) -> np.ndarray:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _whole_runs(is_first: np.ndarray) -> Iterator[slice]:
    """Slices of about _BATCH worlds, each of which starts where `is_first` is true."""
    starts = np.flatnonzero(is_first)
    edges = [*starts[_changes(starts // _BATCH)].tolist(), len(is_first)]
    return itertools.starmap(slice, itertools.pairwise(edges))
