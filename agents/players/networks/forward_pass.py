"""The move scorer's forward pass. Unlike a matrix library's, its sums never depend on the batch."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from agents.players.base.choices import Choices, span
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.engine.state import State
from osprey_env.features.move_features import (
    FEATURE_COUNT,
    WIDE_FEATURE_COUNT,
    describe_move,
    describe_position,
)
from osprey_env.jit.compiler import inline, kernel, vectorised
from osprey_env.jit.intrinsics import each, scratch
from osprey_env.jit.lanes import LANES, add_scaled, load, nonzero, store, where_positive

MAX_WIDTH = 1024
PREFERENCE, ESTIMATE = range(2)  # The outputs: a move's logit, and the reward expected after it.


class Packed(NamedTuple):
    """A scorer's layers in turn, with every hidden width padded to whole LANES.

    A hidden layer is its biases, and then a row of weights for each input. The last layer is a row
    of weights for each output, and then its biases.
    """

    numbers: np.ndarray
    widths: np.ndarray  # Of the hidden layers.
    inputs: int


def pack(layers: Sequence[tuple[np.ndarray, np.ndarray]]) -> Packed:
    """From (weight, bias) pairs, with weights by output and input."""
    shapes = [weight.shape for weight, _ in layers]
    widths = np.array([-(-outputs // LANES) * LANES for outputs, _ in shapes[:-1]])
    count = np.dot([shapes[0][1] + 1, *widths + 1], [*widths, 2])
    packed = Packed(_aligned_zeros(count), widths, shapes[0][1])
    for place, numbers in zip(unpack(packed, shapes), itertools.chain(*layers), strict=True):
        place[:] = numbers
    return packed


def unpack(packed: Packed, shapes: Sequence[tuple[int, ...]]) -> Iterator[np.ndarray]:
    """Each layer's weight and bias as views of the packed numbers, given the weights' shapes."""
    rest, rows = packed.numbers, packed.inputs
    for width, (outputs, inputs) in zip(packed.widths, shapes, strict=False):
        layer, rest = np.split(rest, [(rows + 1) * width])
        layer, rows = layer.reshape(-1, width)[: inputs + 1, :outputs], width
        yield from (layer[1:].T, layer[0])
    yield from (rest[:-2].reshape(2, -1)[:, : shapes[-1][1]], rest[-2:])


def _aligned_zeros(count: int) -> np.ndarray:
    """Numbers that start on a cache line, so that no SIMD load straddles two."""
    room = np.zeros(count + LANES, np.float32)
    return room[-room.ctypes.data // room.itemsize % LANES :][:count]


@inline
def add_rows(sums: Any, gains: np.ndarray, matrix: np.ndarray, start: int, width: int) -> Any:
    """Add gains[i] times the lanes at matrix[start + i * width], but skip the many gains of 0."""
    for first in range(0, len(gains), LANES):
        overhang = max(first + LANES - len(gains), 0)  # There are at least LANES gains.
        used = np.uint64(nonzero(load(gains, first - overhang))) >> np.uint64(overhang)
        for lane in each(np.int64(used)):
            row = load(matrix, start + (first + lane) * width)
            sums = add_scaled(sums, gains[first + lane], row)
    return sums


@inline
def apply_layer(layer: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """A dense layer with ReLU."""
    for unit in range(0, len(outputs), LANES):
        sums = add_rows(load(layer, unit), inputs, layer, len(outputs) + unit, len(outputs))
        store(outputs, unit, where_positive(sums, sums))


@vectorised
def read_out(layer: np.ndarray, hidden: np.ndarray, output: int) -> float:
    weights, total = layer[output * len(hidden) :], layer[2 * len(hidden) + output]
    for unit in range(len(hidden)):
        total += weights[unit] * hidden[unit]
    return total


@kernel
def score_moves(
    network: Packed, view: State, moves: np.ndarray, preferences: np.ndarray, estimates: np.ndarray
) -> None:
    shared = scratch(FEATURE_COUNT, np.float32)
    features = scratch(WIDE_FEATURE_COUNT, np.float32)[: network.inputs]
    spare, other = scratch(MAX_WIDTH, np.float32), scratch(MAX_WIDTH, np.float32)
    describe_position(view, shared)
    for index, move in enumerate(moves):
        describe_move(view, move, shared, features)
        signal, layers = features, network.numbers
        for width in network.widths:
            apply_layer(layers, signal, spare[:width])
            layers = layers[(len(signal) + 1) * width :]
            signal, spare, other = spare[:width], other, spare
        preferences[index] = read_out(layers, signal, PREFERENCE)
        estimates[index] = read_out(layers, signal, ESTIMATE)


@kernel
def evaluate_by_network(choices: Choices, network: Packed) -> None:
    estimates = scratch(MAX_MOVES, np.float64)
    for asked in choices.asked:
        moves, values = choices.moves[span(choices, asked)], choices.values[span(choices, asked)]
        score_moves(network, choices.views[asked], moves, values, estimates)
