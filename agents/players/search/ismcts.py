"""Information-set Monte Carlo tree search, with one tree from the mover's point of view."""

import dataclasses
import math
from typing import ClassVar

import numpy as np

from agents.players.base.choices import Choices
from agents.players.baselines import greedy_move
from agents.players.search.rollouts import MAX_EFFORT
from agents.players.search.solver import payoff
from agents.players.value_agent import ValueAgent
from osprey_env.engine.chance import derive, pick
from osprey_env.engine.course import play_in_round
from osprey_env.engine.moves import MAX_MOVES, is_legal, list_moves
from osprey_env.engine.sampling import count_ways, room_for_ways, sample_world
from osprey_env.engine.state import STATE, State, side_of
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import clear, scratch
from osprey_env.support.checks import real_number, whole_number

_ROOT = _NONE = 0  # The root is nobody's child or sibling, so its number also ends a list.
NODE = np.dtype(
    [
        ("move", np.int64),
        ("side", np.int64),  # That made the move.
        ("parent", np.int64),
        ("child", np.int64),
        ("sibling", np.int64),
        ("visits", np.int64),
        ("offers", np.int64),  # Visits to the parent on which the move was legal.
        ("total", np.float64),
    ]
)


@dataclasses.dataclass(frozen=True)
class Ismcts(ValueAgent):
    """Information-set Monte Carlo tree search, with greedy playouts."""

    is_quick: ClassVar[bool] = False
    unit: ClassVar[str] = "share of visits"
    iterations: int = 1000
    exploration: float = 0.7

    def __post_init__(self) -> None:
        whole_number("iterations", self.iterations, 1, MAX_EFFORT)
        real_number("exploration", self.exploration, 0, 100)

    def evaluate(self, choices: Choices) -> None:
        tree = np.empty(self.iterations + 1, NODE)
        evaluate_by_ismcts(choices, room_for_ways(choices.views), tree, float(self.exploration))


@inline
def _child_with(tree: np.ndarray, parent: int, move: int) -> int:
    child = tree[parent].child
    while child != _NONE and tree[child].move != move:
        child = tree[child].sibling
    return child


@inline
def _select(tree: np.ndarray, parent: int, world: State, exploration: float) -> tuple[int, int]:
    """The legal child with the highest upper bound, and how many children are legal."""
    best, best_bound, legal = _NONE, -np.inf, 0
    child = tree[parent].child
    while child != _NONE:
        node = tree[child]
        if is_legal(world, node.move):
            legal += 1
            node.offers += 1
            doubt = math.sqrt(math.log(node.offers) / node.visits)
            bound = node.total / node.visits + exploration * doubt
            if bound > best_bound:
                best, best_bound = child, bound
        child = node.sibling
    return best, legal


@inline
def _expand(
    tree: np.ndarray, parent: int, new: int, world: State, moves: np.ndarray, key: int
) -> None:
    """Make node `new` for one of `moves` that has none yet."""
    index = pick(key, len(moves))
    while _child_with(tree, parent, moves[index]) != _NONE:
        index = (index + 1) % len(moves)
    node = tree[new]
    clear(node)
    node.move, node.side, node.offers = moves[index], side_of(world, world.seat), 1
    node.parent, node.sibling = parent, tree[parent].child
    tree[parent].child = new


@kernel
def _iterate(tree: np.ndarray, new: int, world: State, key: int, exploration: float) -> None:
    """Walk down, add node `new` if the round lasts that long, play out greedily, and back up."""
    moves = scratch(MAX_MOVES, np.int64)
    node, is_scored = _ROOT, False
    while not is_scored and node != new:
        best, tried = _select(tree, node, world, exploration)
        count = list_moves(world, moves)
        if tried < count:
            _expand(tree, node, new, world, moves[:count], derive(key, world.turn))
            best = new
        node, is_scored = best, play_in_round(world, tree[best].move)
    while not is_scored:
        is_scored = play_in_round(world, greedy_move(world, derive(key, world.turn)))
    while node != _ROOT:
        tree[node].visits += 1
        tree[node].total += payoff(world, tree[node].side, None)
        node = tree[node].parent


@kernel
def evaluate_by_ismcts(
    choices: Choices, ways: np.ndarray, tree: np.ndarray, exploration: float
) -> None:
    """One iteration for each node of `tree` but the root. A move's value is its share of them."""
    world = scratch(1, STATE)[0]
    for asked in choices.asked:
        view = choices.views[asked]
        count_ways(view, ways)
        clear(tree[_ROOT])
        for new in range(1, len(tree)):
            key = derive(choices.keys[asked], new)
            sample_world(view, ways, derive(key, 0), world)
            _iterate(tree, new, world, derive(key, 1), exploration)
        for index in range(choices.starts[asked], choices.starts[asked + 1]):
            child = _child_with(tree, _ROOT, choices.moves[index])
            choices.values[index] = 0 if child == _NONE else tree[child].visits / (len(tree) - 1)
