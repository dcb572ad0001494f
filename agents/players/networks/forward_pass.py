"""The move scorer's forward pass, as kernels.

A matrix library may round a row's sums differently in another batch. These kernels never do.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from agents.players.base.choices import Choices, span
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.engine.state import State
from osprey_env.features.card_inputs import CARD_INPUT_COUNT
from osprey_env.features.move_features import FEATURE_COUNT, describe_move, describe_position
from osprey_env.jit.compiler import inline, kernel, vectorised
from osprey_env.jit.intrinsics import each, scratch
from osprey_env.jit.signatures import Float32s, Ints
from osprey_env.jit.simd_vector import (
    HAS_WIDE_REGISTERS,
    LANES,
    Lanes,
    add_scaled,
    load,
    nonzero,
    store,
    where_positive,
)

MAX_WIDTH = 1024
# A network has two outputs for a move: its preference for it, and the reward expected after it.
PREFERENCE, ESTIMATE = range(2)
# A move's logit is its preference plus this times its estimate, so the critic steers play at once.
ESTIMATE_GAIN = 50.0
# This many moves pass through a layer together, if the processor's registers hold all their sums.
# That makes `champion` 15% faster at Osprey, and 20% at Scopone.
_GROUP = 4 if HAS_WIDE_REGISTERS else 1
_GROUP_INPUTS, _GROUP_UNITS = _GROUP * CARD_INPUT_COUNT, _GROUP * MAX_WIDTH


class Packed(NamedTuple):
    """A scorer's layers in one flat array, with each hidden width padded to a multiple of LANES.

    A hidden layer is stored as its biases, and then a row of weights for each input. The last layer
    is stored as a row of weights for each output, and then its biases.
    """

    weights: Float32s
    widths: Ints  # Each hidden layer has this many units, padding included.
    inputs: int


def pack(layers: Sequence[tuple[np.ndarray, np.ndarray]]) -> Packed:
    """Pack each layer's (weight, bias) pair. A weight has the shape [outputs, inputs]."""
    shapes = [weight.shape for weight, _ in layers]
    widths = np.array([-(-outputs // LANES) * LANES for outputs, _ in shapes[:-1]])
    count = np.dot([shapes[0][1] + 1, *widths + 1], [*widths, 2])
    packed = Packed(aligned_zeros(count), widths, shapes[0][1])
    for target, array in zip(unpack(packed, shapes), itertools.chain(*layers), strict=True):
        target[:] = array
    return packed


def unpack(packed: Packed, shapes: Sequence[tuple[int, ...]]) -> Iterator[np.ndarray]:
    """Each layer's weight and then its bias, as views into `packed`, given the weights' shapes."""
    rest, rows = packed.weights, packed.inputs
    for width, (outputs, inputs) in zip(packed.widths, shapes, strict=False):
        layer, rest = np.split(rest, [(rows + 1) * width])
        layer, rows = layer.reshape(-1, width)[: inputs + 1, :outputs], width
        yield from (layer[1:].T, layer[0])
    yield from (rest[:-2].reshape(2, -1)[:, : shapes[-1][1]], rest[-2:])


def aligned_zeros(count: int) -> np.ndarray:
    """A float32 array of zeros that starts on a cache line, so that no SIMD load straddles two."""
    buffer = np.zeros(count + LANES, np.float32)
    return buffer[-buffer.ctypes.data // buffer.itemsize % LANES :][:count]


@inline
def _used(inputs: np.ndarray, first: int) -> int:
    """A bit for each of the LANES inputs from `first` on that is not 0."""
    # A load that would pass the end is moved back, so there must be at least LANES inputs.
    overhang = max(first + LANES - len(inputs), 0)
    used = np.uint64(nonzero(load(inputs, first - overhang)))
    return np.int64(used >> np.uint64(overhang))  # type: ignore[return-value]


@inline
def add_rows(sums: Lanes, inputs: np.ndarray, matrix: np.ndarray, start: int, width: int) -> Lanes:
    """Return `sums` plus inputs[i] times the lanes at matrix[start + i * width], for each i.

    Many inputs are 0, and those are skipped.
    """
    for first in range(0, len(inputs), LANES):
        for lane in each(_used(inputs, first)):
            row = load(matrix, start + (first + lane) * width)
            sums = add_scaled(sums, inputs[first + lane], row)
    return sums


@inline
def apply_layer(layer: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """Write the outputs of a dense layer with ReLU, whose packed weights start at layer[0]."""
    for unit in range(0, len(outputs), LANES):
        sums = add_rows(load(layer, unit), inputs, layer, len(outputs) + unit, len(outputs))
        store(outputs, unit, where_positive(sums, sums))


@inline
def _apply_layer_to_four(
    layer: np.ndarray, inputs: np.ndarray, count: int, last: int, outputs: np.ndarray, width: int
) -> None:
    """Do as `apply_layer` does for up to four rows, of `count` inputs each, with the same sums.

    One load of a weight serves them all. The `last` row stands in for any that are missing.
    """
    a, b = inputs[:count], inputs[min(1, last) * count :][:count]
    c, d = inputs[min(2, last) * count :][:count], inputs[last * count :][:count]
    for unit in range(0, width, LANES):
        of_a = of_b = of_c = of_d = load(layer, unit)
        for first in range(0, count, LANES):
            for lane in each(_used(a, first) | _used(b, first) | _used(c, first) | _used(d, first)):
                at = first + lane
                row = load(layer, (at + 1) * width + unit)
                of_a, of_b = add_scaled(of_a, a[at], row), add_scaled(of_b, b[at], row)
                of_c, of_d = add_scaled(of_c, c[at], row), add_scaled(of_d, d[at], row)
        store(outputs, unit, where_positive(of_a, of_a))
        store(outputs, width + unit, where_positive(of_b, of_b))
        store(outputs, 2 * width + unit, where_positive(of_c, of_c))
        store(outputs, 3 * width + unit, where_positive(of_d, of_d))


@vectorised
def read_out(layer: np.ndarray, hidden: np.ndarray, output: int) -> float:
    """One output of the last layer, which is linear, given the last hidden activations."""
    row, total = layer[output * len(hidden) :], layer[2 * len(hidden) + output]
    for unit in range(len(hidden)):
        total += row[unit] * hidden[unit]
    return total


@kernel
def score_moves(
    network: Packed, view: State, moves: np.ndarray, preferences: np.ndarray, estimates: np.ndarray
) -> None:
    """Write the network's two outputs for each of a view's `moves`."""
    shared = scratch(FEATURE_COUNT, np.float32)
    features = scratch(_GROUP_INPUTS, np.float32)
    spare, other = scratch(_GROUP_UNITS, np.float32), scratch(_GROUP_UNITS, np.float32)
    describe_position(view, shared)
    for start in range(0, len(moves), _GROUP):
        group = moves[start : start + _GROUP]
        activations, count, layers = features, network.inputs, network.weights
        for index, move in enumerate(group):
            describe_move(view, move, shared, features[index * count :][:count])
        for width in network.widths:
            if HAS_WIDE_REGISTERS:
                _apply_layer_to_four(layers, activations, count, len(group) - 1, spare, width)
            else:
                apply_layer(layers, activations[:count], spare[:width])
            layers = layers[(count + 1) * width :]
            activations, count, spare, other = spare, width, other, spare
        for index in range(len(group)):
            hidden = activations[index * count :][:count]
            preferences[start + index] = read_out(layers, hidden, PREFERENCE)
            estimates[start + index] = read_out(layers, hidden, ESTIMATE)


@kernel
def evaluate_by_network(choices: Choices, network: Packed) -> None:
    estimates = scratch(MAX_MOVES, np.float64)
    for asked in choices.asked:
        moves, values = choices.moves[span(choices, asked)], choices.values[span(choices, asked)]
        score_moves(network, choices.views[asked], moves, values, estimates)
