"""The moves that can still be made, for a policy that names one card at a time."""

import numpy as np

from agents.players.base.choices import moves_in_chunks
from osprey_env.engine.actions import NO_ACTION, action_towards
from osprey_env.jit.compiler import kernel


def open_moves(views: np.ndarray) -> tuple[np.ndarray, ...]:
    """Every move that can still be made, with the view that owns it and its next action."""
    chunks = []
    for part, moves, starts in moves_in_chunks(views):
        owners, actions = np.empty_like(moves), np.empty_like(moves)
        count = _keep_open_moves(views[part], moves, starts, owners, actions)
        chunks.append((moves[:count], owners[:count] + part.start, actions[:count]))
    return tuple(np.concatenate(column) for column in zip(*chunks, strict=True))


def next_actions(views: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """For each view, the next action of its move."""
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
    """Drop the moves that named cards rule out. Write each other's view and next action."""
    count = 0
    for owner in range(len(starts) - 1):
        for index in range(starts[owner], starts[owner + 1]):
            action = action_towards(views[owner], moves[index])
            if action != NO_ACTION:
                moves[count], owners[count], actions[count] = moves[index], owner, action
                count += 1
    return count
