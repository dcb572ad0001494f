"""Information-set Monte Carlo tree search (ISMCTS; Cowling, Powley and Whitehouse, 2012).

This is the single-observer form, which keeps one tree from the mover's point of view. Each
iteration samples a world, and walks only those branches that are legal in it.
"""

import dataclasses
import functools
import math
from typing import Annotated

import numpy as np

from agents.players.base.choices import Choices
from agents.players.base.value_player import ValuePlayer
from agents.players.baseline_kernels import greedy_move
from agents.players.search.last_deal_search import payoff
from agents.players.search.parameters import MAX_EFFORT, PARAMS
from osprey_env.core.players.player import CompiledForm
from osprey_env.core.players.traits import Traits
from osprey_env.engine.game_flow import play_in_round
from osprey_env.engine.moves import MAX_MOVES, is_legal, list_moves
from osprey_env.engine.rng import derive, pick
from osprey_env.engine.sampling import (
    count_worlds,
    empty_world_counts,
    sample_world,
    world_count_columns,
)
from osprey_env.engine.state import STATE, State, side_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import clear, scratch
from osprey_env.jit.signatures import ArrayOf, FloatRows
from osprey_env.support.checks import real_number, whole_number

_ROOT = _NONE = 0  # The root is nobody's child or sibling, so its number also ends a list.
NODE = np.dtype(
    [
        ("move", np.int64),
        ("side", np.int64),  # This side made the move.
        ("parent", np.int64),
        ("child", np.int64),  # This is the first child, whose siblings form a linked list.
        ("sibling", np.int64),
        ("visits", np.int64),
        ("availability", np.int64),  # This counts the parent's visits in which the move was legal.
        ("total", np.float64),  # This is the sum of the side's payoffs over the visits.
    ]
)
Tree = Annotated[np.ndarray, ArrayOf(NODE)]


@dataclasses.dataclass(frozen=True)
class Ismcts(ValuePlayer):
    """Information-set Monte Carlo tree search, with greedy playouts."""

    traits = Traits(unit="share of visits")
    iterations: int = 1000
    exploration: float = 0.7

    def __post_init__(self) -> None:
        whole_number("iterations", self.iterations, 1, MAX_EFFORT)
        real_number("exploration", self.exploration, 0, 100)

    @functools.cached_property
    def compiled(self) -> CompiledForm:
        return CompiledForm((evaluate_by_ismcts, world_count_columns))

    def evaluate(self, choices: Choices) -> None:
        tree = np.empty(self.iterations + 1, NODE)
        evaluate_by_ismcts(
            choices, empty_world_counts(choices.views), tree, float(self.exploration)
        )


@inline
def _child_with(tree: np.ndarray, parent: int, move: int) -> int:
    """The child of `parent` that `move` leads to, or _NONE if it has no node yet."""
    child = tree[parent].child
    while child != _NONE and tree[child].move != move:
        child = tree[child].sibling
    return child


@inline
def _select(tree: np.ndarray, parent: int, world: State, exploration: float) -> tuple[int, int]:
    """The legal child with the highest upper confidence bound, and how many children are legal.

    The bound is UCB1 (Auer, Cesa-Bianchi and Fischer, 2002). As ISMCTS requires, it counts the
    times that a child was available in place of the visits to its parent.
    """
    best, best_bound, legal = _NONE, -np.inf, 0
    child = tree[parent].child
    while child != _NONE:
        node = tree[child]
        if is_legal(world, node.move):
            legal += 1
            node.availability += 1
            uncertainty = math.sqrt(math.log(node.availability) / node.visits)
            bound = node.total / node.visits + exploration * uncertainty
            if bound > best_bound:
                best, best_bound = child, bound
        child = node.sibling
    return best, legal


@inline
def _expand(
    tree: np.ndarray, parent: int, new: int, world: State, moves: np.ndarray, key: int
) -> None:
    """Make node `new` a child of `parent`, for a random one of `moves` that has no node yet."""
    index = pick(key, len(moves))
    while _child_with(tree, parent, moves[index]) != _NONE:
        index = (index + 1) % len(moves)
    node = tree[new]
    clear(node)
    node.move, node.side, node.availability = moves[index], side_of(world, world.seat), 1
    node.parent, node.sibling = parent, tree[parent].child
    tree[parent].child = new


@kernel
def _iterate(tree: np.ndarray, new: int, world: State, key: int, exploration: float) -> int:
    """Run one iteration in `world`: select, expand, play out greedily, and back the payoffs up.

    The node that is added gets the number `new`. None is added if the round ends within the tree.
    Return the work done.
    """
    moves = scratch(MAX_MOVES, np.int64)
    node, is_scored, work = _ROOT, False, 0
    while not is_scored and node != new:
        best, tried = _select(tree, node, world, exploration)
        count = list_moves(world, moves)
        work += count
        if tried < count:
            _expand(tree, node, new, world, moves[:count], derive(key, world.turn))
            best = new
        node, is_scored = best, play_in_round(world, tree[best].move)
    while not is_scored:
        move, count = greedy_move(world, derive(key, world.turn))
        work += count
        is_scored = play_in_round(world, move)
    while node != _ROOT:
        tree[node].visits += 1
        tree[node].total += payoff(world, tree[node].side, None)
        node = tree[node].parent
    return work


@kernel
def evaluate_by_ismcts(
    choices: Choices, world_counts: FloatRows, tree: Tree, exploration: float
) -> int:
    """Value each move of each asked view by the share of the iterations that went through it.

    A search runs one iteration for each node of `tree` but the root, unless its budget of work ends
    first. Return the work done.
    """
    world, total_work = scratch(1, STATE)[0], 0
    for asked in choices.asked:
        view, iterations, work = choices.views[asked], 0, 0
        count_worlds(view, world_counts)
        clear(tree[_ROOT])
        while iterations < len(tree) - 1 and work < (len(tree) - 1) * PARAMS.work_per_iteration:
            iterations += 1
            key = derive(choices.keys[asked], iterations)
            sample_world(view, world_counts, derive(key, 0), world)
            work += _iterate(tree, iterations, world, derive(key, 1), exploration)
        for index in range(choices.starts[asked], choices.starts[asked + 1]):
            child = _child_with(tree, _ROOT, choices.moves[index])
            choices.values[index] = 0 if child == _NONE else tree[child].visits / iterations
        total_work += work
    return total_work
