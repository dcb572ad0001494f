"""The model of a *target*: a player whose strategy a search knows, and responds to."""

import math
from typing import NamedTuple

import numpy as np

from agents.players.base.choices import best_of
from agents.players.compiled_dispatcher import Networks, strategies_of, strategy_values
from agents.players.search.parameters import PARAMS
from agents.players.wrappers.mixed import MixedStrategy
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import Rules
from osprey_env.engine.state import State
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import scratch
from osprey_env.jit.signatures import Ints


class Target(NamedTuple):
    """The compiled strategy of each member of a target."""

    kinds: Ints
    is_mixed: Ints  # Such a member draws its move from the softmax of its network's logits.
    work: Ints  # Each member does this much work to value one move.
    networks: Networks


_NONE = np.empty(0, np.int64)
_NO_NETWORKS = Networks(np.empty(0, np.float32), _NONE, _NONE.reshape(0, 0), _NONE, _NONE)
NO_TARGET = Target(_NONE, _NONE, _NONE, _NO_NETWORKS)


def _unmixed(member: Player) -> Player:
    return member.inner if isinstance(member, MixedStrategy) else member


def can_model(player: Player) -> bool:
    """Whether every member has a compiled strategy, or is the mixed strategy of one that has."""
    return all(_unmixed(member).compiled.strategy for member in player.members)


def target_of(player: Player, rules: Rules) -> Target:
    kinds, networks = strategies_of(map(_unmixed, player.members), [rules])
    is_mixed = [isinstance(member, MixedStrategy) for member in player.members]
    weights = np.diff(networks.starts)
    network_work = PARAMS.network_work * np.maximum(weights / PARAMS.usual_weights, 1)
    work = np.where(weights, network_work, PARAMS.expert_work).astype(np.int64)
    return Target(kinds, np.array(is_mixed, np.int64), work, networks)


@inline
def has_network(target: Target) -> bool:
    return len(target.networks.numbers) > 0


@kernel
def target_probabilities(
    target: Target, state: State, moves: np.ndarray, probabilities: np.ndarray
) -> int:
    """Write the probability that the target makes each of `moves`, and return the work done.

    There must be no more than `PARAMS.max_scored_moves` of them.
    """
    member = state.seat // state.sides % len(target.kinds)
    values = scratch(PARAMS.max_scored_moves, np.float64)[: len(moves)]
    estimates = scratch(PARAMS.max_scored_moves, np.float64)
    strategy_values(state, moves, target.kinds[member], member, target.networks, values, estimates)
    best, total = values[best_of(values, 0)], 0.0
    for index, value in enumerate(values):
        probabilities[index] = math.exp(value - best) if target.is_mixed[member] else value == best
        total += probabilities[index]
    for index in range(len(moves)):
        probabilities[index] /= total
    return len(moves) * target.work[member]
