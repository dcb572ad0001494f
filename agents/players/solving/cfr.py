"""Equilibria and best responses of subgames in sequence form.

A *strategy* gives each sequence the probability of its last move. A *reach* gives it the product of
those along it, which is known as a realization plan.

The method is predictive CFR+ (Farina, Kroer and Sandholm, 2021), with alternating updates.

Discounted CFR needed 1.6 to 2.3 times as many iterations on Mini's packs of 8, 10 and 12 cards.
"""

from typing import Annotated, NamedTuple

import numpy as np

from agents.players.solving.positions import DEALER, LEADER, ROLES
from agents.players.solving.subgame import MIDDLE, Tree
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.signatures import ArrayOf, FloatRows, Floats, IntRows

_MOST_ITERATIONS = 1_000_000
# Iteration t counts t to this power in the average. The usual 2 takes a fifth more iterations.
_AVERAGING_POWER = 4
# The uniform start keeps this weight in the average, so that no move has a probability of 0. Every
# view then has beliefs about the other hand.
_UNIFORM_WEIGHT = 1e-3


class Plans(NamedTuple):
    """CFR's working arrays for one tree. Each has a row for each role."""

    strategy: FloatRows
    reach: FloatRows
    average: FloatRows  # This is the mean reach, which tends to an equilibrium.
    regrets: FloatRows
    utilities: FloatRows
    # These three are the payoff matrix, in compressed sparse rows. A role's sequence s has the
    # entries from starts[s] up to starts[s + 1], and `others` has the other role's sequences.
    starts: IntRows
    others: Annotated[np.ndarray, ArrayOf(np.int32, 2)]
    payoffs: FloatRows


def new_plans(tree: Tree) -> Plans:
    shape = 2, len(tree.holdings) + 2
    kinds = {"starts": np.int64, "others": np.int32}
    return Plans._make(np.empty(shape, kinds.get(name, np.float64)) for name in Plans._fields)


@kernel
def find_reach(tree: Tree, role: int, strategy: Floats, reach: Floats) -> None:
    """The empty sequences must have their reach of 1 already."""
    for infoset in tree.infosets[role, : tree.counts[0].infosets[role]]:
        above = reach[infoset.parent]
        for sequence in range(infoset.first, infoset.stop):
            reach[sequence] = above * strategy[sequence]


@kernel
def respond(tree: Tree, role: int, payoffs: Floats, reach: Floats, utilities: Floats) -> None:
    """Give each sequence its counterfactual value, if the role goes on with a best response.

    `reach` is the other role's, and `payoffs` has one for each leaf.
    """
    counts, own, other = tree.counts[0], tree.sequences[role], tree.sequences[1 - role]
    utilities[: counts.sequences[role]] = 0
    for leaf in range(counts.leaves):
        utilities[own[leaf]] += payoffs[leaf] * reach[other[leaf]]
    for infoset in tree.infosets[role, : counts.infosets[role]][::-1]:
        best = utilities[infoset.first]
        for utility in utilities[infoset.first + 1 : infoset.stop]:
            best = max(best, utility) if role == LEADER else min(best, utility)
        utilities[infoset.parent] += best


@inline
def _start(tree: Tree, role: int, plans: Plans) -> None:
    """Begin with the uniform strategy, and sort the leaves that pay anything by their sequences."""
    counts, starts, payoffs = tree.counts[0], plans.starts[role], tree.payoffs[MIDDLE]
    for infoset in tree.infosets[role, : counts.infosets[role]]:
        plans.strategy[role, infoset.first : infoset.stop] = 1 / (infoset.stop - infoset.first)
    plans.reach[role, 0] = 1
    find_reach(tree, role, plans.strategy[role], plans.reach[role])
    starts[: counts.sequences[role] + 2] = 0
    for leaf in range(counts.leaves):
        starts[tree.sequences[role, leaf] + 2] += payoffs[leaf] != 0
    for sequence in range(counts.sequences[role]):
        starts[sequence + 2] += starts[sequence + 1]
        plans.average[role, sequence], plans.regrets[role, sequence] = (
            plans.reach[role, sequence],
            0,
        )
    for leaf in range(counts.leaves):
        if payoffs[leaf]:
            row = tree.sequences[role, leaf] + 1
            plans.others[role, starts[row]] = tree.sequences[1 - role, leaf]
            plans.payoffs[role, starts[row]] = payoffs[leaf] if role == LEADER else -payoffs[leaf]
            starts[row] += 1


@kernel
def _multiply(tree: Tree, role: int, plans: Plans, reach: Floats) -> None:
    """Give each of the role's sequences its own leaves' payoffs. The dealer's are negative."""
    starts, others, payoffs = plans.starts[role], plans.others[role], plans.payoffs[role]
    for sequence in range(tree.counts[0].sequences[role]):
        total = 0.0
        for entry in range(starts[sequence], starts[sequence + 1]):
            total += payoffs[entry] * reach[others[entry]]
        plans.utilities[role, sequence] = total


@inline
def _update(tree: Tree, role: int, plans: Plans) -> None:
    strategy, regrets, utilities = plans.strategy[role], plans.regrets[role], plans.utilities[role]
    _multiply(tree, role, plans, plans.reach[1 - role])
    for infoset in tree.infosets[role, : tree.counts[0].infosets[role]][::-1]:
        moves, mean, total = range(infoset.first, infoset.stop), 0.0, 0.0
        for move in moves:
            mean += strategy[move] * utilities[move]
        for move in moves:
            regret = utilities[move] - mean
            regrets[move] = max(regrets[move] + regret, 0)
            strategy[move] = max(regrets[move] + regret, 0)  # It predicts the same regret again.
            total += strategy[move]
        scale, share = (1 / total, 0.0) if total else (0.0, 1 / (infoset.stop - infoset.first))
        for move in moves:
            strategy[move] = strategy[move] * scale + share
        utilities[infoset.parent] += mean
    find_reach(tree, role, strategy, plans.reach[role])


@kernel
def find_equilibrium(tree: Tree, plans: Plans, gap: float) -> None:
    """Improve `plans.average` until best responses to its two halves differ by at most `gap`.

    The tree must hold one subgame.
    """
    total, next_check, utilities = _UNIFORM_WEIGHT, 4, plans.utilities
    for role in ROLES:
        _start(tree, role, plans)
    for iteration in range(1, _MOST_ITERATIONS):
        weight = float(iteration) ** _AVERAGING_POWER
        total += weight
        for role in ROLES:
            _update(tree, role, plans)
            average, reach, share = plans.average[role], plans.reach[role], weight / total
            for sequence in range(tree.counts[0].sequences[role]):
                average[sequence] += share * (reach[sequence] - average[sequence])
        if iteration == next_check:
            next_check += 3 + iteration // 6
            for role in ROLES:
                respond(tree, role, tree.payoffs[MIDDLE], plans.average[1 - role], utilities[role])
            if utilities[LEADER, 0] - utilities[DEALER, 0] <= gap:
                return
