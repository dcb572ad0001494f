"""The move scorer's forward pass. Unlike a matrix library's, its sums never depend on the batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agents.players.choices import Choices, span
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.engine.state import State
from osprey_env.features.move_features import FEATURE_COUNT, describe_move, describe_position
from osprey_env.jit.compiler import inline, kernel, vectorised
from osprey_env.jit.intrinsics import each, scratch
from osprey_env.jit.lanes import LANES, nonzero_lanes, sum_rows

MAX_WIDTH = 1024
PREFERENCE, ESTIMATE = range(2)  # The outputs: a move's logit, and the reward expected after it.
_INPUT_WIDTH = -(-FEATURE_COUNT // LANES) * LANES
_MAX_ROWS = MAX_WIDTH + 1


class Packed(NamedTuple):
    """A scorer's layers in turn, with every hidden width padded to whole LANES.

    A hidden layer is its biases, and then a row of weights for each input. The last layer is a row
    of weights for each output, and then its biases.
    """

    numbers: np.ndarray
    widths: np.ndarray  # Of the hidden layers.


def pack(layers: Sequence[tuple[np.ndarray, np.ndarray]]) -> Packed:
    """From (weight, bias) pairs, with weights by output and input."""
    *hidden, (last_weight, last_bias) = layers
    parts, widths = [], [_INPUT_WIDTH]
    for weight, bias in hidden:
        spare_inputs, spare_outputs = widths[-1] - weight.shape[1], -len(bias) % LANES
        parts.append(np.pad(np.vstack([bias, weight.T]), ((0, spare_inputs), (0, spare_outputs))))
        widths.append(len(bias) + spare_outputs)
    parts += [np.pad(last_weight, ((0, 0), (0, widths[-1] - last_weight.shape[1]))), last_bias]
    return Packed(np.concatenate(parts, axis=None), np.array(widths[1:], np.int64))


@inline
def _apply_layer(layer: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """A dense layer with ReLU, which skips the many inputs that are 0."""
    offsets, gains = scratch(_MAX_ROWS, np.int64), scratch(_MAX_ROWS, np.float32)
    offsets[0], gains[0], count = 0, 1, 1  # The biases.
    for first in range(0, len(inputs), LANES):
        for lane in each(nonzero_lanes(inputs[first:])):
            offsets[count], gains[count] = (first + lane + 1) * len(outputs), inputs[first + lane]
            count += 1
    for first in range(0, len(outputs), LANES):
        sum_rows(outputs[first:], layer[first:], offsets, gains, count)


@vectorised
def _read_out(layer: np.ndarray, hidden: np.ndarray, output: int) -> float:
    weights, total = layer[output * len(hidden) :], layer[2 * len(hidden) + output]
    for unit in range(len(hidden)):
        total += weights[unit] * hidden[unit]
    return total


@kernel
def score_moves(
    network: Packed, view: State, moves: np.ndarray, preferences: np.ndarray, estimates: np.ndarray
) -> None:
    shared, features = scratch(FEATURE_COUNT, np.float32), scratch(_INPUT_WIDTH, np.float32)
    spare, other = scratch(MAX_WIDTH, np.float32), scratch(MAX_WIDTH, np.float32)
    describe_position(view, shared)
    features[FEATURE_COUNT:] = 0
    for index, move in enumerate(moves):
        describe_move(view, move, shared, features)
        signal, layers = features, network.numbers
        for width in network.widths:
            _apply_layer(layers, signal, spare[:width])
            layers = layers[(len(signal) + 1) * width :]
            signal, spare, other = spare[:width], other, spare
        preferences[index] = _read_out(layers, signal, PREFERENCE)
        estimates[index] = _read_out(layers, signal, ESTIMATE)


@kernel
def evaluate_by_network(choices: Choices, network: Packed) -> None:
    estimates = scratch(MAX_MOVES, np.float64)
    for asked in choices.asked:
        moves, values = choices.moves[span(choices, asked)], choices.values[span(choices, asked)]
        score_moves(network, choices.views[asked], moves, values, estimates)
