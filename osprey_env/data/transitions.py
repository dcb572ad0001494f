"""Records as arrays, for offline RL and imitation."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.observation import ACTION_COUNT, OBSERVATION_SIZES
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
    listed = list(as_records(records))
    is_wide = not all(record.rules.is_classic for record in listed)
    games = [_transitions(record, number, reward, is_wide) for number, record in enumerate(listed)]
    return Transitions(*map(np.concatenate, zip(_blank(0, is_wide), *games, strict=True)))


def _transitions(record: Record, number: int, reward: str, is_wide: bool) -> Transitions:
    rows: list[tuple[View, int, int]] = []
    earnings = []
    latest: dict[int, int] = {}  # Each seat's last row so far.
    for index, game in enumerate(record.positions()):
        earnings += [
            (row, paid) for seat, row in latest.items() if (paid := game.rewards(reward)[seat])
        ]
        if index < len(record.moves):
            trial = game.clone()
            for action in game.spell(record.moves[index]):
                latest[game.seat] = len(rows)
                rows.append((trial.view(), action, game.seat))
                trial.step(action)

    steps, views = _blank(len(rows), is_wide), Views.of([view for view, _, _ in rows])
    steps.observations[:], steps.masks[:] = views.with_width(is_wide).observe()
    for row, (_, action, seat) in enumerate(rows):
        steps.actions[row], steps.seats[row] = action, seat
    for row, paid in earnings:
        steps.rewards[row] += paid
    steps.terminals[list(latest.values())], steps.games[:] = game.is_over, number
    return steps


def _blank(rows: int, is_wide: bool) -> Transitions:
    return Transitions(
        np.zeros((rows, OBSERVATION_SIZES[is_wide]), np.int8),
        np.zeros((rows, ACTION_COUNT), np.int8),
        *(np.zeros(rows, kind) for kind in (np.int64, np.float64, bool, np.int64, np.int64)),
    )
