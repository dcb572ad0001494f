"""Valuing positions by their equilibria."""

import functools

import numpy as np

from agents.players.solving.cfr import Plans, find_equilibrium, respond
from agents.players.solving.deals import KERNELS as DEAL_KERNELS
from agents.players.solving.deals import SolverBuffers, Valuer
from agents.players.solving.minimax import solve_last_deals
from agents.players.solving.positions import DEALER, LEADER, Positions, Setting, Table
from agents.players.solving.subgame import LOWER, UPPER, Tree, add_subgame
from osprey_env.core.ruleset.rules import Rules
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import clear


def gap_for(rules: Rules, tolerance: float) -> float:
    """How far apart the two best responses may be in one subgame.

    The gaps of successive deals at most add up, the last deal has none, and the exploitability is
    half of the whole game's gap.
    """
    return 2 * tolerance / max((rules.turns - 1) // (2 * rules.hand_size), 1)


def equilibrium_valuer(rules: Rules, setting: Setting, tolerance: float) -> Valuer:
    return functools.partial(_value, rules, setting, gap_for(rules, tolerance))


def _value(
    rules: Rules,
    setting: Setting,
    gap: float,
    positions: np.ndarray,
    known: Table,
    buffers: SolverBuffers,
) -> int:
    if positions["pack"].item(0).bit_count() <= 2 * rules.hand_size:
        solve_last_deals(setting, positions, buffers.tree.moves)
        return len(positions)
    return solve_subgames(
        setting, positions, known, buffers.unknown, buffers.tree, buffers.plans, gap
    )


@kernel
def solve_subgames(
    setting: Setting,
    positions: Positions,
    known: Table,
    unknown: Table,
    tree: Tree,
    plans: Plans,
    gap: float,
) -> int:
    """Write the bounds that best responses give, in this deal and in all the later ones.

    Return how many subgames fitted. The tree and the plans are left as those of the last.
    """
    average, utilities = plans.average, plans.utilities
    for done, position in enumerate(positions):
        clear(tree.counts[0])
        if not add_subgame(setting, position, known, unknown, tree):
            return done
        find_equilibrium(tree, plans, gap)
        respond(tree, LEADER, tree.payoffs[UPPER], average[DEALER], utilities[LEADER])
        respond(tree, DEALER, tree.payoffs[LOWER], average[LEADER], utilities[DEALER])
        position.upper, position.lower = utilities[LEADER, 0], utilities[DEALER, 0]
    return len(positions)


KERNELS = *DEAL_KERNELS, solve_subgames, solve_last_deals
