"""The move scorer's forward pass. Unlike a matrix library's, its sums never depend on the batch."""

from typing import NamedTuple

import numpy as np

from agents.players.kernels.choices import Choices
from agents.players.kernels.features import FEATURE_COUNT, describe_move, describe_position
from osprey_env.engine.compiler import inline, kernel, vectorised
from osprey_env.engine.native import scratch
from osprey_env.engine.state import State

MAX_WIDTH = 1024
PREFERENCE, ESTIMATE = range(2)  # The outputs: a move's logit, and the reward expected after it.
_GROUP = 4  # Inputs added in one pass over the outputs.
_ROOM = MAX_WIDTH + _GROUP


class Packed(NamedTuple):
    """Each layer in turn: its biases, then one row of weights for each input."""

    numbers: np.ndarray
    widths: np.ndarray  # From the input's to the output's.


@vectorised
def _apply_layer(layer: np.ndarray, inputs: np.ndarray, floor: float, outputs: np.ndarray) -> None:
    """outputs = biases + weights * max(inputs, floor), skipping the many inputs that are 0."""
    width = len(outputs)
    rows, gains = scratch(_ROOM, np.int64), scratch(_ROOM, np.float32)
    count = 0
    for index, value in enumerate(inputs):
        rows[count], gains[count] = (index + 1) * width, max(value, floor)
        count += gains[count] != 0
    for spare in range(count, count + _GROUP):
        rows[spare], gains[spare] = 0, 0
    for unit in range(width):
        outputs[unit] = layer[unit]
    for at in range(0, count, _GROUP):
        a, b = layer[rows[at] :], layer[rows[at + 1] :]
        c, d = layer[rows[at + 2] :], layer[rows[at + 3] :]
        by_a, by_b, by_c, by_d = gains[at], gains[at + 1], gains[at + 2], gains[at + 3]
        for unit in range(width):
            outputs[unit] += by_a * a[unit] + by_b * b[unit] + by_c * c[unit] + by_d * d[unit]


@vectorised
def _read_out(layer: np.ndarray, hidden: np.ndarray) -> tuple[float, float]:
    preference, estimate = layer[PREFERENCE], layer[ESTIMATE]
    for unit in range(len(hidden)):
        activity = max(hidden[unit], np.float32(0))
        preference += activity * layer[2 * unit + 2 + PREFERENCE]
        estimate += activity * layer[2 * unit + 2 + ESTIMATE]
    return preference, estimate


@inline
def _forward(network: Packed, inputs: np.ndarray) -> tuple[float, float]:
    spare, other = scratch(MAX_WIDTH, np.float32), scratch(MAX_WIDTH, np.float32)
    start, floor = 0, -np.inf
    for width in network.widths[1:-1]:
        _apply_layer(network.numbers[start:], inputs, np.float32(floor), spare[:width])
        start += (len(inputs) + 1) * width
        inputs, spare, other, floor = spare[:width], other, spare, 0.0
    return _read_out(network.numbers[start:], inputs)


@kernel
def score_moves(
    network: Packed, view: State, moves: np.ndarray, preferences: np.ndarray, estimates: np.ndarray
) -> None:
    shared, row = scratch(FEATURE_COUNT, np.float32), scratch(FEATURE_COUNT, np.float32)
    describe_position(view, shared)
    for index, move in enumerate(moves):
        describe_move(view, move, shared, row)
        preferences[index], estimates[index] = _forward(network, row)


@kernel
def rate_by_network(choices: Choices, network: Packed, estimates: np.ndarray) -> None:
    for asked in choices.asked:
        start, stop = choices.starts[asked], choices.starts[asked + 1]
        moves, values = choices.moves[start:stop], choices.values[start:stop]
        score_moves(network, choices.views[asked], moves, values, estimates[start:stop])
