"""A turn of all the learner's tables in one kernel, for a scorer on the CPU.

It does what `MoveLearner` otherwise does in four calls. The Python between them took a tenth of a
run's time.
"""

import numpy as np

from agents.players.networks.forward_pass import Packed, aligned_zeros
from agents.training.learners.ppo_kernels import draw_moves
from agents.training.learners.rollout import ChoiceRecords, Rollout, open_choices
from agents.training.learners.sparse_kernels import Activations, forward
from osprey_env.core.batches.views import Views
from osprey_env.engine.listing import list_all
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.engine.state import States
from osprey_env.features.move_features import (
    FEATURE_COUNT,
    describe_any_moves,
    describe_classic_moves,
)
from osprey_env.jit.compiler import kernel
from osprey_env.jit.signatures import Float32Rows, Float32s, FloatRows, Floats, IntRows, Ints


@kernel
def take_turns(
    weights: Float32s,
    widths: Ints,
    gain: float,
    views: States,
    tables: Ints,
    seats: Ints,
    uniforms: Floats,
    choices: ChoiceRecords,
    first: int,
    features: Float32Rows,
    first_row: int,
    latest: IntRows,
    integers: IntRows,
    floats: FloatRows,
    hidden: Activations,
    outputs: Float32Rows,
    drawn: Ints,
) -> int:
    """List, describe and score each view's moves, draw one, and open its choice in the rollout.

    The codes of the drawn moves go to `drawn`. Return the number of moves. If they do not fit in
    `outputs`, do nothing, and return some greater number.
    """
    codes, offsets = integers[0], integers[1][: len(views) + 1]
    owners, rows = integers[2], integers[3]
    offsets[0] = 0
    count = offsets[-1] if list_all(views, True, codes, offsets) == len(views) else len(codes)
    if count > len(outputs):
        return count
    for turn in range(len(views)):
        for row in range(offsets[turn], offsets[turn + 1]):
            owners[row], rows[row] = turn, first_row + row
    # A run has narrow rows only if all its games are classic.
    if features.shape[1] == FEATURE_COUNT:
        describe_classic_moves(views, codes[:count], owners[:count], features[first_row:])
    else:
        describe_any_moves(views, codes[:count], owners[:count], features[first_row:])
    forward(Packed(weights, widths, features.shape[1]), features, rows[:count], hidden, outputs)
    open_choices(choices, first, first_row, offsets, tables, seats, latest)
    draw_moves(outputs, gain, uniforms, floats, choices[first : first + len(views)])
    for turn in range(len(views)):
        drawn[turn] = codes[offsets[turn] + choices[first + turn].taken]
    return count


class FusedTurns:
    """A caller of `take_turns` that owns its working memory, and grows that as needed."""

    def __init__(self, network: Packed, gain: float, rollout: Rollout, tables: int) -> None:
        self._network, self._gain, self._rollout = network, gain, rollout
        self._memory: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
        self._allocate(4 * tables)

    def take(
        self, tables: np.ndarray, seats: np.ndarray, views: Views, uniforms: np.ndarray
    ) -> np.ndarray:
        """Draw a move at each table, by its entry of `uniforms`, and return the moves' codes."""
        weights, widths, _ = self._network
        turns, drawn = (views.states, tables, seats, uniforms), np.empty(len(tables), np.int64)
        while True:
            room = self._rollout.reserve(len(tables), self._rows)
            arguments = *turns, *room, *self._memory, drawn
            rows = take_turns(weights, widths, self._gain, *arguments)
            if rows <= self._rows:
                self._rollout.add(views, rows)
                return drawn
            self._allocate(2 * rows)

    def _allocate(self, rows: int) -> None:
        self._rows, widths = rows, self._network.widths
        hidden = aligned_zeros(len(widths) * rows * widths.max()).reshape(len(widths), rows, -1)
        integers, floats = np.empty((4, rows + MAX_MOVES), np.int64), np.empty((2, rows))
        self._memory = integers, floats, hidden, np.empty((rows, 2), np.float32)
