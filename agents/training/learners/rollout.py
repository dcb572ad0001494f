"""A learner's choices, kept with their moves' features until their returns are known."""

import numpy as np

from agents.training.league_games import Turns
from osprey_env.jit.compiler import kernel

_OPEN, _LAST = -1, -2  # In place of a next choice: it is not made yet, or the game has ended.
CHOICE = np.dtype(
    [
        ("first_row", np.int64),
        ("rows", np.int64),  # One for each legal move.
        ("taken", np.int64),  # The number of the move that was made.
        ("log_chance", np.float64),  # Of that move, when it was made.
        ("value", np.float64),  # Of the position, when it was made.
        ("reward", np.float64),  # All that the seat earned up to its next choice.
        ("next", np.int64),  # The same seat's next choice.
        ("target", np.float64),  # The lambda-return.
    ]
)


class Rollout:
    """A choice is closed once its seat has chosen again, or its game has ended.

    A seat's return goes on from its own next choice. Another seat's value knows another hand.
    """

    def __init__(self, tables: int, seats: int, features: int) -> None:
        self.features = np.empty((0, features), np.float32)
        self._choices = np.empty(0, CHOICE)
        self._rows = self._count = 0
        self._latest = np.full((tables, seats), _OPEN)  # Each seat's open choice, if it has one.

    @property
    def closed(self) -> int:
        return self._count - int(np.count_nonzero(self._latest != _OPEN))

    def open(self, turns: Turns) -> tuple[np.ndarray, np.ndarray]:
        """Add a choice for each turn. Return their records, to fill in, and their rows."""
        moves, first, first_row = turns.moves, self._count, self._rows
        self._count, self._rows = first + len(turns.tables), first_row + len(moves)
        self._choices = _with_room(self._choices, self._count)
        self.features = _with_room(self.features, self._rows)
        offsets = first_row + moves.offsets
        _open(self._choices, first, offsets, turns.tables, turns.seats, self._latest)
        moves.features(self.features[first_row : self._rows])
        return self._choices[first : self._count], np.arange(first_row, self._rows)

    def pay(self, rewards: np.ndarray, finished: np.ndarray) -> None:
        _pay(self._choices, rewards, finished, self._latest)

    def take(self, count: int, gae_lambda: float) -> np.ndarray:
        """The oldest closed choices, with their targets. Their rows last until `drop_taken`."""
        choices = self._choices[: self._count]
        _close(choices, gae_lambda)
        self._taken = np.flatnonzero(choices["next"] != _OPEN)[:count]
        return gathered(choices, self._taken)

    def drop_taken(self) -> None:
        kept = np.delete(np.arange(self._count), self._taken)
        choices = gathered(self._choices, kept)
        rows = rows_of(choices)
        self._rows, self._count = len(rows), len(kept)
        self.features[: len(rows)] = self.features[rows]
        choices["first_row"] = choices["rows"].cumsum() - choices["rows"]
        self._choices[: len(kept)] = choices
        self._latest = np.where(self._latest == _OPEN, _OPEN, kept.searchsorted(self._latest))


def gathered(choices: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`choices[indices]`, which NumPy would copy field by field."""
    words = choices.view(np.int64).reshape(-1, CHOICE.itemsize // 8)
    return words.take(indices, axis=0).view(CHOICE).ravel()


def rows_of(choices: np.ndarray) -> np.ndarray:
    """The rows of these choices' moves, in order."""
    counts = choices["rows"]
    shifts = choices["first_row"] - (counts.cumsum() - counts)
    return np.arange(counts.sum()) + shifts.repeat(counts)


def _with_room(array: np.ndarray, length: int) -> np.ndarray:
    return array if length <= len(array) else np.resize(array, (length * 3 // 2, *array.shape[1:]))


@kernel
def _open(
    choices: np.ndarray,
    first: int,
    offsets: np.ndarray,
    tables: np.ndarray,
    seats: np.ndarray,
    latest: np.ndarray,
) -> None:
    for turn, table in enumerate(tables):
        choice, earlier = choices[first + turn], latest[table, seats[turn]]
        choice.first_row, choice.rows = offsets[turn], offsets[turn + 1] - offsets[turn]
        choice.reward, choice.next = 0, _OPEN
        if earlier != _OPEN:
            choices[earlier].next = first + turn
        latest[table, seats[turn]] = first + turn


@kernel
def _pay(
    choices: np.ndarray, rewards: np.ndarray, finished: np.ndarray, latest: np.ndarray
) -> None:
    for table in range(len(latest)):
        for seat, index in enumerate(latest[table]):
            if index != _OPEN:
                choices[index].reward += rewards[table, seat]
                if finished[table]:
                    choices[index].next, latest[table, seat] = _LAST, _OPEN


@kernel
def _close(choices: np.ndarray, gae_lambda: float) -> None:
    """Work out the targets. A closed choice then stands alone, with its target as its reward."""
    for index in range(len(choices) - 1, -1, -1):
        choice = choices[index]
        if choice.next >= 0:
            later = choices[choice.next]
            choice.reward += later.value + gae_lambda * (later.target - later.value)
            choice.next = _LAST
        choice.target = choice.value if choice.next == _OPEN else choice.reward
