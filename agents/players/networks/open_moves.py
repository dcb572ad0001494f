"""The moves that can still be made, for a policy that names one card at a time."""

import numpy as np

from agents.players.base.choices import moves_in_chunks
from osprey_env.engine.actions import NO_ACTION, action_towards
from osprey_env.jit.compiler import kernel


def open_moves(views: np.ndarray) -> tuple[np.ndarray, ...]:
    """The moves that the cards named so far still allow, as three arrays of one length.

    They hold each move's code, the index of its view, and the next action that leads towards it.
    """
    chunks = []
    for part, moves, starts in moves_in_chunks(views):
        owners, actions = np.empty_like(moves), np.empty_like(moves)
        count = _keep_open_moves(views[part], moves, starts, owners, actions)
        chunks.append((moves[:count], owners[:count] + part.start, actions[:count]))
    return tuple(np.concatenate(column) for column in zip(*chunks, strict=True))


def next_actions(views: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """For each view, the next action that leads towards its entry in `moves`."""
    actions, rows = np.empty_like(moves), np.arange(len(moves) + 1)
    _keep_open_moves(views, moves.copy(), rows, np.empty_like(moves), actions)
    return actions


@kernel
def _keep_open_moves(
    views: np.ndarray,
    moves: np.ndarray,
    starts: np.ndarray,
    owners: np.ndarray,
    actions: np.ndarray,
) -> int:
    """Drop the moves that the named cards rule out, and return how many are left.

    Each move that is left gets the index of its view in `owners`, and its next action in `actions`.
    """
    count = 0
    for owner in range(len(starts) - 1):
        for index in range(starts[owner], starts[owner + 1]):
            action = action_towards(views[owner], moves[index])
            if action != NO_ACTION:
                moves[count], owners[count], actions[count] = moves[index], owner, action
                count += 1
    return count
