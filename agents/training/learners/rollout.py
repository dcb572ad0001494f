"""A learner's choices, kept with their moves' features until their returns are known."""

from typing import Annotated

import numpy as np

from agents.training.league.league_games import Turns
from osprey_env.core.batches.views import Views
from osprey_env.features.move_features import input_count
from osprey_env.jit.compiler import kernel
from osprey_env.jit.signatures import ArrayOf, Bools, FloatRows, IntRows, Ints

# A choice's `next` is _OPEN until its seat chooses again, and _LAST if no later choice counts.
_OPEN, _LAST = -1, -2
CHOICE = np.dtype(
    [
        ("first_row", np.int64),  # The features of the choice's moves start at this row.
        ("rows", np.int64),  # The choice has one row for each legal move.
        ("taken", np.int64),  # This is the number of the move that was made.
        ("logprob", np.float64),  # The policy gave the move this log-probability at the time.
        ("value", np.float64),  # The critic gave the position this value at the time.
        ("reward", np.float64),  # The seat earned this much up to its next choice.
        ("next", np.int64),  # This is the index of the same seat's next choice.
        ("place", np.int64),  # Once it is taken, this is its index in the rollout.
        ("lambda_return", np.float64),  # This is the critic's target: value plus advantage.
    ]
)
ChoiceRecords = Annotated[np.ndarray, ArrayOf(CHOICE)]


class Rollout:
    """The rollout buffer. A choice is *closed* once its seat chooses again, or its game ends.

    A return is bootstrapped from the same seat's next choice. The value of another seat's choice
    would not do, because it rests on another hand.
    """

    def __init__(
        self,
        tables: int,
        seats: int,
        has_extended_encoding: bool,
        *,
        keeps_views: bool = False,
        inputs: str = "features",
    ) -> None:
        self.features = np.empty((0, input_count(inputs, has_extended_encoding)), np.float32)
        self._inputs = inputs
        self._keeps_views, self._views = keeps_views, list[Views]()
        self._choices = np.empty(0, CHOICE)
        self._rows = self._count = 0
        # This holds the index of each seat's open choice, or _OPEN if the seat has none.
        self._latest = np.full((tables, seats), _OPEN)

    @property
    def closed(self) -> int:
        return self._count - int(np.count_nonzero(self._latest != _OPEN))

    def open(self, turns: Turns) -> tuple[np.ndarray, np.ndarray]:
        """Add a choice for each turn. Return the records to fill in, and their rows of features."""
        tables, seats, moves = turns.tables, turns.seats, turns.moves
        choices, first, features, first_row, latest = self.reserve(len(tables), len(moves))
        open_choices(choices, first, first_row, moves.offsets.copy(), tables, seats, latest)
        moves.inputs(self._inputs, features[first_row : first_row + len(moves)])
        self.add(turns.views, len(moves))
        return choices[first : self._count], np.arange(first_row, self._rows)

    def reserve(self, turns: int, rows: int) -> tuple[np.ndarray, int, np.ndarray, int, np.ndarray]:
        """The choices and the features, each with its first free row, and the open choices."""
        self._choices = _with_capacity(self._choices, self._count + turns)
        self.features = _with_capacity(self.features, self._rows + rows)
        return self._choices, self._count, self.features, self._rows, self._latest

    def add(self, views: Views, rows: int) -> None:
        """Count the choices that have been opened in the reserved rows."""
        self._count, self._rows = self._count + len(views), self._rows + rows
        if self._keeps_views:
            self._views.append(views)

    def add_rewards(self, rewards: np.ndarray, finished: np.ndarray) -> None:
        """Add each seat's reward to its open choice, and close the choices of finished games."""
        _pay(self._choices, rewards, finished, self._latest)

    def take(self, count: int, gae_lambda: float) -> np.ndarray:
        """The `count` oldest closed choices, with their lambda-returns.

        Their views and their rows of `features` stay valid until `drop_taken` is called.
        """
        choices = self._choices[: self._count]
        _compute_returns(choices, gae_lambda)
        self._taken = np.flatnonzero(choices["next"] != _OPEN)[:count]
        self._views = self._views and [Views.joined(self._views)]
        choices["place"] = np.arange(self._count)
        return gathered(choices, self._taken)

    def views_of(self, taken: np.ndarray) -> Views | None:
        """The views of some taken choices, if views are kept."""
        return self._views[0].take(taken["place"].copy()) if self._keeps_views else None

    def drop_taken(self) -> None:
        kept = np.delete(np.arange(self._count), self._taken)
        choices = gathered(self._choices, kept)
        rows = rows_of(choices)
        self._rows, self._count = len(rows), len(kept)
        self.features[: len(rows)] = self.features[rows]
        choices["first_row"] = choices["rows"].cumsum() - choices["rows"]
        self._choices[: len(kept)] = choices
        self._views = [each.take(kept) for each in self._views]
        self._latest = np.where(self._latest == _OPEN, _OPEN, kept.searchsorted(self._latest))


def gathered(choices: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """A copy of `choices[indices]`, made faster than by NumPy, which copies field by field."""
    words = choices.view(np.int64).reshape(-1, CHOICE.itemsize // 8)
    return words.take(indices, axis=0).view(CHOICE).ravel()


def rows_of(choices: np.ndarray) -> np.ndarray:
    """The rows of features that belong to these choices' moves, in order."""
    counts = choices["rows"]
    shifts = choices["first_row"] - (counts.cumsum() - counts)
    return np.arange(counts.sum()) + shifts.repeat(counts)


def _with_capacity(array: np.ndarray, length: int) -> np.ndarray:
    """`array`, or a larger copy of it if it is shorter than `length`.

    `np.resize` would copy the dtype, and a copied dtype slows each call to a kernel.
    """
    if length <= len(array):
        return array
    larger = np.empty((length * 3 // 2, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def open_choices(
    choices: ChoiceRecords,
    first: int,
    first_row: int,
    offsets: Ints,
    tables: Ints,
    seats: Ints,
    latest: IntRows,
) -> None:
    for turn, table in enumerate(tables):
        choice, earlier = choices[first + turn], latest[table, seats[turn]]
        choice.first_row, choice.rows = first_row + offsets[turn], offsets[turn + 1] - offsets[turn]
        choice.reward, choice.next = 0, _OPEN
        if earlier != _OPEN:
            choices[earlier].next = first + turn
        latest[table, seats[turn]] = first + turn


@kernel
def _pay(choices: ChoiceRecords, rewards: FloatRows, finished: Bools, latest: IntRows) -> None:
    for table in range(len(latest)):
        for seat, index in enumerate(latest[table]):
            if index != _OPEN:
                choices[index].reward += rewards[table, seat]
                if finished[table]:
                    choices[index].next, latest[table, seat] = _LAST, _OPEN


@kernel
def _compute_returns(choices: ChoiceRecords, gae_lambda: float) -> None:
    """Compute each closed choice's lambda-return, by generalised advantage estimation.

    This is GAE (Schulman and others, 2016) with no discount, written for the return in place of the
    advantage: G = reward + V' + lambda * (G' - V'), where V' and G' belong to the next choice. The
    result also replaces the reward, so that the choice no longer depends on any later one.
    """
    for index in range(len(choices) - 1, -1, -1):
        choice = choices[index]
        if choice.next >= 0:
            later = choices[choice.next]
            choice.reward += later.value + gae_lambda * (later.lambda_return - later.value)
            choice.next = _LAST
        choice.lambda_return = choice.value if choice.next == _OPEN else choice.reward


KERNELS = _pay, _compute_returns
