"""Records as arrays, for offline RL and imitation."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from osprey_env.core.many_games.replays import Replay
from osprey_env.core.ruleset.rules import reward_number
from osprey_env.data.records import Record, as_records, read_records


class Transitions(NamedTuple):
    """Arrays with a row for each action, in the order of play."""

    observations: np.ndarray
    """int8[rows, 594], or 662 in other games."""
    masks: np.ndarray
    """int8[rows, 52]: the legal actions."""
    actions: np.ndarray
    """int64[rows]: the card that was named."""
    rewards: np.ndarray
    """float64[rows]: all that the seat earned from this action up to its next."""
    terminals: np.ndarray
    """bool[rows]: whether this was the seat's last action in a finished game."""
    seats: np.ndarray
    """int64[rows]: the seat that acted."""
    games: np.ndarray
    """int64[rows]: the record's place among those given."""


def records_to_arrays(
    records: Iterable[Record] | str | os.PathLike[str], reward: str = "margin"
) -> Transitions:
    """What the environments would have shown and paid, from records or a file of them."""
    reward_number(reward)
    if isinstance(records, str | os.PathLike):
        records = read_records(records)
    replay = Replay.of_games([record.replay() for record in as_records(records)])
    rows, games = replay.in_order_of_play(reward)
    return Transitions(*rows, games)
