"""The reward for a reply to a graded position."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from osprey_env.core.one_game.move import Move
from osprey_env.support.checks import finite_array
from osprey_env.support.errors import OspreyError, brief
from osprey_env.text.replies import read_reply

BAD_ANSWER = -1.5  # Values run from 0 to 1, so no legal move loses more than 1.


def grade(reply: str | None, row: Mapping[str, Any]) -> float:
    """0 for a best move, minus the loss in value for another, and -1.5 for a bad answer.

    Of a row from `agents.graded_positions`, it reads only `moves` and `values`.
    """
    if not isinstance(row, Mapping) or not isinstance(row.get("moves"), Sequence | np.ndarray):
        raise OspreyError(f"a row must have moves and values, not {brief(row)}")
    moves = [*map(Move.parse, row["moves"])]
    values = finite_array("the row's values", row.get("values", ()), 1)
    if len(values) != len(moves) or np.ptp(values) > 1:
        raise OspreyError("a row needs a value from 0 to 1 for each of its moves")
    reading = read_reply(reply, moves)
    return (
        float(values[moves.index(reading)] - values.max())
        if isinstance(reading, Move)
        else BAD_ANSWER
    )
