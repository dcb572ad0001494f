"""The best response to an agent that reads no move from before this deal, one deal at a time."""

import functools
from collections.abc import Callable

import numpy as np

from agents.players.solving import deals
from agents.players.solving.cfr import Plans, find_reach, respond
from agents.players.solving.deals import Deals, SolverBuffers
from agents.players.solving.positions import (
    DEALER,
    LEADER,
    ROLES,
    Positions,
    Setting,
    Table,
    setting_for,
    unplayed,
)
from agents.players.solving.size import deal_sizes
from agents.players.solving.subgame import (
    COUNTS,
    LOWER,
    UPPER,
    Tree,
    add_subgame,
    merged_moves,
    played_for,
)
from osprey_env.core.batches.views import Views, gather_states
from osprey_env.core.players.player_policy import PlayerPolicy
from osprey_env.core.ruleset.rules import Rules
from osprey_env.engine.moves import captured_by, move_of, played_by
from osprey_env.engine.state import States
from osprey_env.jit.building import compile_ahead
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import clear, copy, scratch
from osprey_env.jit.signatures import Floats, IntRows, Ints, ReadOnlyInts


def scores_by_deals(
    policy: PlayerPolicy,
    rules: Rules,
    dealer: int,
    threads: int,
    progress: Callable[[int, int], None],
) -> tuple[float, float]:
    """The best response's score as the leader, and as the dealer."""
    compile_ahead([*deals.KERNELS, _add_subgames, _list_views, _respond_to])
    merges = policy.player.traits.reads == "position"
    found = Deals(rules, setting_for(rules, dealer, merges=merges))
    sizes = deal_sizes(rules, merges=merges, prunes=False)
    valuer = functools.partial(_value, policy, found.setting, not rules.is_classic)
    for _ in found.run(valuer, threads, has_views=True):
        progress(*found.work(sizes))
    lower, upper = found.bounds()
    return upper, 1 - lower


def _value(
    policy: PlayerPolicy,
    setting: Setting,
    has_extended_encoding: bool,
    positions: np.ndarray,
    known: Table,
    buffers: SolverBuffers,
) -> int:
    """Put many subgames into one tree, so that the agent is asked about all their views at once."""
    tree, plans = buffers.tree, buffers.plans
    roots = np.empty((min(len(positions), len(tree.holdings)), 2), np.int64)
    done = _add_subgames(setting, positions[: len(roots)], known, buffers.unknown, tree, roots)
    rows = np.empty(len(tree.views), np.int64)
    rows = rows[: _list_views(tree, plans, rows)]
    views = Views(gather_states(tree.views, rows), has_extended_encoding=has_extended_encoding)
    probabilities = np.array(policy(views), float) if len(rows) else np.empty(0)
    if len(setting.swaps) and len(rows):
        moves = views.legal_moves()
        _rename_played(setting, views.states, moves.owners, codes := moves.codes.copy())
        probabilities = np.bincount(merged_moves(codes, moves.owners), probabilities)
    _respond_to(probabilities, tree, plans, roots, positions[:done])
    return done


@kernel
def _add_subgames(
    setting: Setting, positions: Positions, known: Table, unknown: Table, tree: Tree, roots: IntRows
) -> int:
    """Return how many subgames fit. `roots` gets the two empty sequences of each."""
    counts, before = tree.counts[0], scratch(1, COUNTS)[0]
    clear(counts)
    for done, position in enumerate(positions):
        copy(before, counts)
        for role in ROLES:
            roots[done, role] = counts.sequences[role]
        if not add_subgame(setting, position, known, unknown, tree):
            copy(counts, before)
            return done
    return len(positions)


@kernel
def _rename_played(setting: Setting, views: States, owners: ReadOnlyInts, codes: Ints) -> None:
    for row, owner in enumerate(owners):
        card = played_for(setting, unplayed(views[owner]), played_by(codes[row]))
        codes[row] = move_of(card, captured_by(codes[row]))


@kernel
def _list_views(tree: Tree, plans: Plans, rows: Ints) -> int:
    """List the views that can occur, last first, and give their sequences a `reach` of 1.

    Under forced capture, a laid card can rule out every hand that some view leaves to the other.
    """
    counts, count = tree.counts[0], 0
    for role in ROLES:
        occurs = plans.reach[role]
        occurs[: counts.sequences[role]] = 0
        for sequence in tree.sequences[role, : counts.leaves]:
            occurs[sequence] = 1
        for infoset in tree.infosets[role, : counts.infosets[role]][::-1]:
            if occurs[infoset.first]:
                occurs[infoset.parent], rows[count] = 1, infoset.view
                count += 1
    return count


@kernel
def _respond_to(
    probabilities: Floats, tree: Tree, plans: Plans, roots: IntRows, positions: Positions
) -> None:
    """Write the positions' bounds, given the agent's policy in the views of `_list_views`."""
    row, utilities = 0, plans.utilities
    for role in ROLES:
        for infoset in tree.infosets[role, : tree.counts[0].infosets[role]][::-1]:
            occurs = plans.reach[role, infoset.first] > 0
            for sequence in range(infoset.first, infoset.stop):
                plans.strategy[role, sequence] = probabilities[row] if occurs else 0
                row += occurs
        find_reach(tree, role, plans.strategy[role], plans.reach[role])
    respond(tree, LEADER, tree.payoffs[UPPER], plans.reach[DEALER], utilities[LEADER])
    respond(tree, DEALER, tree.payoffs[LOWER], plans.reach[LEADER], utilities[DEALER])
    for index, position in enumerate(positions):
        position.upper = utilities[LEADER, roots[index, LEADER]]
        position.lower = utilities[DEALER, roots[index, DEALER]]
