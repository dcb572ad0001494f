"""A scorer's forward and backward pass as kernels, which skip the many inputs that are 0.

With the default settings on one core, training makes 1.27 times the steps that it does with
autograd in the updates, and 1.7 times those with torch in play too. Those are the medians of 25
updates each, taken in turn and timed by CPU time.

A *delta* is the loss's gradient with respect to a unit's sum, before ReLU.
"""

from typing import Annotated

import numpy as np

from agents.players.networks.forward_pass import Packed, add_rows, apply_layer, read_out
from agents.training.config import TrainConfig
from osprey_env.features.card_inputs import CARD_INPUT_COUNT
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import each, prefetch, scratch
from osprey_env.jit.signatures import ArrayOf, Float32Rows, Float32s, Ints
from osprey_env.jit.simd_vector import LANES, add_scaled, load, store, where_positive, zeros

WIDEST_SPARSE = 256  # Wider layers leave the processor's cache, and a matrix library is faster.
_MOST_INPUTS = max(WIDEST_SPARSE, CARD_INPUT_COUNT)
_MOST_WEIGHTS = WIDEST_SPARSE**2
_BLOCK = 64  # Rows are taken in blocks of this many, so that an int64 has one bit for each row.
Activations = Annotated[np.ndarray, ArrayOf(np.float32, 3)]

# `hidden` holds the activations by layer, row and unit. One layer serves all the rows before the
# next begins, so that its weights stay in the first-level cache.


def can_train(config: TrainConfig) -> bool:
    """Whether these kernels, and not torch, run the config's network."""
    is_scorer = config.policy in ("scorer", "cards") and config.device == "cpu"
    return is_scorer and max(config.layers) <= WIDEST_SPARSE


@inline
def _fetch_ahead(features: np.ndarray, rows: np.ndarray, row: int) -> None:
    """Start loading the features of a row that will be needed soon."""
    for offset in range(0, features.strides[0], 64):
        prefetch(features, rows[min(row + 3, len(rows) - 1)], offset)


@kernel
def forward(
    network: Packed, features: Float32Rows, rows: Ints, hidden: Activations, outputs: Float32Rows
) -> None:
    """Write the outputs for these `rows` of `features`, and keep the activations in `hidden`."""
    layers, inputs = network.weights, features.shape[1]
    for depth, width in enumerate(network.widths):
        for row, source in enumerate(rows):
            layer_inputs = hidden[depth - 1, row][:inputs] if depth else features[source]
            if not depth:
                _fetch_ahead(features, rows, row)
            apply_layer(layers, layer_inputs, hidden[depth, row][:width])
        layers, inputs = layers[(inputs + 1) * width :], width
    for row in range(len(rows)):
        for output in range(2):
            outputs[row, output] = read_out(layers, hidden[-1][row][:inputs], output)


@inline
def _back_through_read_out(
    layer: np.ndarray, inputs: np.ndarray, deltas: np.ndarray, gradient: np.ndarray
) -> None:
    """Add one row's part of the last layer's gradient, and replace each input by its delta."""
    for unit in range(0, len(inputs), LANES):
        activation, other = load(inputs, unit), len(inputs) + unit
        store(gradient, unit, add_scaled(load(gradient, unit), deltas[0], activation))
        store(gradient, other, add_scaled(load(gradient, other), deltas[1], activation))
        propagated = add_scaled(zeros(), deltas[0], load(layer, unit))
        propagated = add_scaled(propagated, deltas[1], load(layer, other))
        store(inputs, unit, where_positive(activation, propagated))
    for output in range(2):
        gradient[2 * len(inputs) + output] += deltas[output]


@kernel
def _add_gradient(
    inputs: np.ndarray, rows: np.ndarray, count: int, deltas: np.ndarray, gradient: np.ndarray
) -> None:
    """Add a hidden layer's gradient over one block of `rows`, each of which has `count` inputs."""
    active_rows, width = scratch(_MOST_INPUTS, np.int64), len(gradient) // (count + 1)
    active_rows[:count] = 0  # Each input gets a bit for each row in which it is not 0.
    for row, source in enumerate(rows):
        row_inputs = inputs[source]
        for column in range(count):
            active_rows[column] |= np.int64(row_inputs[column] != 0) << row
    for unit in range(0, width, LANES):
        sums = load(gradient, unit)
        for row in range(len(rows)):
            sums = add_scaled(sums, 1, load(deltas, row * deltas.shape[1] + unit))
        store(gradient, unit, sums)
        for column in range(count):
            sums = load(gradient, (column + 1) * width + unit)
            for row in each(active_rows[column]):
                activation = inputs[rows[row], column]
                sums = add_scaled(sums, activation, load(deltas, row * deltas.shape[1] + unit))
            store(gradient, (column + 1) * width + unit, sums)


@kernel
def _backpropagate(
    layer: np.ndarray, inputs: np.ndarray, count: int, deltas: np.ndarray, width: int
) -> None:
    """Replace each of a layer's inputs by its delta, which is 0 wherever ReLU gave 0."""
    by_output = scratch(_MOST_WEIGHTS, np.float32)
    for unit in range(width):
        for column in range(count):
            by_output[unit * count + column] = layer[(column + 1) * width + unit]
    for row in range(len(inputs)):
        for unit in range(0, count, LANES):
            propagated = add_rows(zeros(), deltas[row][:width], by_output, unit, count)
            store(inputs[row], unit, where_positive(load(inputs[row], unit), propagated))


@kernel
def backward(
    network: Packed,
    features: Float32Rows,
    rows: Ints,
    hidden: Activations,
    output_gradient: Float32Rows,
    gradient: Float32s,
) -> None:
    """Add the weights' gradient to `gradient`, given the gradient of the last `forward`'s outputs.

    The activations in `hidden` are overwritten by their deltas.
    """
    layers, width = network.weights, network.widths[-1]
    start, in_order = len(layers) - 2 * (width + 1), scratch(_BLOCK, np.int64)
    for row in range(_BLOCK):
        in_order[row] = row
    for row, row_gradient in enumerate(output_gradient):
        _back_through_read_out(
            layers[start:], hidden[-1][row][:width], row_gradient, gradient[start:]
        )
    for depth in range(len(hidden) - 1, -1, -1):
        inputs = network.widths[depth - 1] if depth else features.shape[1]
        start, end = start - (inputs + 1) * width, start
        for first in range(0, len(rows), _BLOCK):
            block = slice(first, min(first + _BLOCK, len(rows)))
            layer_inputs = hidden[depth - 1][block] if depth else features
            sources = in_order[: len(layer_inputs)] if depth else rows[block]
            _add_gradient(layer_inputs, sources, inputs, hidden[depth][block], gradient[start:end])
        if depth:
            _backpropagate(
                layers[start:], hidden[depth - 1][: len(rows)], inputs, hidden[depth], width
            )
        width = inputs
