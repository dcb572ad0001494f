"""The loss of every choice in a review, and which of them deserve a second look."""

import collections
import heapq
import math
from typing import NamedTuple

import numpy as np

from agents.analysis.reviews.adviser import Question
from agents.analysis.reviews.cache import Topic
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.ruleset.rules import MOST_SIDES
from osprey_env.data.records import Record
from osprey_env.rendering.commentary import entrants_in

STAGES = "early", "middle", "late"  # These are the thirds of a round.

# A smaller loss is only a search's way of breaking a tie, or a solver's tolerance.
_LEAST_LOSS = 1e-4

# A choice is a turn with more than one legal move. Cards and moves are in the engine's codes.
CHOICE = np.dtype(
    [(name, np.int64) for name in ("game", "hand", "table", "played", "better", "first_better")]
    + [(name, np.float64) for name in ("loss", "error", "first_loss")]
    + [(name, np.int32) for name in ("number", "entrant", "appearance")]
    + [(name, np.int8) for name in ("seat", "stage", "pack", "searches")]
)


class Appearance(NamedTuple):
    """One entrant on one side of one game."""

    entrant: int
    deck: int  # Games with the same first deck are not independent, and have the same number here.
    game: int
    side: int


class BlunderCandidate(NamedTuple):
    """A choice that may be among its entrant's worst."""

    row: int
    game: str  # This is the game's digest.
    view: View
    loss: float


class LossTable:
    """The loss of every choice in a review, and each entrant's candidates for its worst moves.

    Games are added in order. After `close`, the candidates can be judged again.
    """

    def __init__(self, candidates_kept: int) -> None:
        self.entrants: dict[str, int] = {}
        self.appearances: list[Appearance] = []
        self.choices = np.empty(0, CHOICE)
        self._parts, self._rows, self._candidates_kept = [self.choices], 0, candidates_kept
        self._decks: dict[bytes, int] = {}
        # A mistake that recurs in the same view is a candidate only once.
        self._candidates: dict[int, dict[tuple[View, int], BlunderCandidate]] = (
            collections.defaultdict(dict)
        )

    def add(self, number: int, record: Record, question: Question, move_values: np.ndarray) -> None:
        """Enter a game, with the move values of one search of each of its moves."""
        states, moves = question.views.states, question.views.legal_moves()
        best = moves.offsets[:-1] + moves.best(np.nan_to_num(move_values[0], nan=-1))
        losses = move_values[0, best] - move_values[0, moves.certain(question.played) > 0]
        losses *= losses >= _LEAST_LOSS
        (turns,) = np.nonzero(np.diff(moves.offsets) > 1)
        seats, rows = states["seat"][turns], np.zeros(len(turns), CHOICE)
        rows["game"], rows["number"], rows["seat"] = number, turns + 1, seats
        rows["entrant"], rows["appearance"] = self._seated(number, record)[seats].T
        rows["hand"], rows["table"] = states["hands"][turns, seats], states["table"][turns]
        rows["pack"] = states["pack"][turns]
        rows["stage"] = turns % record.rules.turns * len(STAGES) // record.rules.turns
        rows["played"], rows["searches"], rows["error"] = question.played[turns], 1, np.nan
        better = np.where(losses > 0, moves.codes[best], question.played)
        rows["better"] = rows["first_better"] = better[turns]
        rows["loss"] = rows["first_loss"] = losses[turns]
        for place in np.flatnonzero(rows["loss"] > 0).tolist():
            view, row = question.views[turns.item(place)], rows[place]
            self._add_candidate(
                row, BlunderCandidate(self._rows + place, question.topic.game, view, row["loss"])
            )
        self._parts.append(rows)
        self._rows += len(rows)

    def close(self) -> None:
        self.choices, self._parts = np.concatenate(self._parts), []

    def worst_candidates(self, count: int) -> list[BlunderCandidate]:
        """Keep only the `count` candidates of each entrant whose losses are now the greatest."""
        losses = self.choices["loss"]
        for entrant, own in self._candidates.items():
            worst = heapq.nlargest(count, own, key=lambda key: losses[own[key].row])
            self._candidates[entrant] = {key: own[key] for key in worst if losses[own[key].row] > 0}
        return [each for own in self._candidates.values() for each in own.values()]

    def question_on(self, candidate: BlunderCandidate, searches: int) -> Question:
        choice = self.choices[candidate.row : candidate.row + 1]
        topic = Topic(candidate.game, choice["number"].item(), searches)
        return Question(topic, Views.of([candidate.view]), choice["played"].copy())

    def judge_again(
        self, candidate: BlunderCandidate, question: Question, move_values: np.ndarray
    ) -> None:
        """Replace a candidate's loss by the mean of these new searches, with its standard error."""
        codes, choice = question.views.legal_moves().codes, self.choices[candidate.row]
        gains = move_values - move_values[:, codes == choice["played"]]
        gains = np.where(gains.mean(axis=0) >= _LEAST_LOSS, gains, 0)
        best = gains.mean(axis=0).argmax()
        choice["loss"], choice["searches"] = gains[:, best].mean(), len(gains)
        spread = gains[:, best].std(ddof=1) if np.ptp(gains[:, best]) else 0
        choice["error"] = spread / math.sqrt(len(gains))
        choice["better"] = codes[best] if choice["loss"] > 0 else choice["played"]

    def losses_by_side(self, games: int) -> np.ndarray:
        """float64[games, MOST_SIDES], with NaN for a game that was left out."""
        _, _, numbers, sides = np.array(self.appearances).T
        losses, owners = np.full((games, MOST_SIDES), np.nan), self.choices["appearance"]
        losses[numbers, sides] = 0
        np.add.at(losses, (numbers[owners], sides[owners]), self.choices["first_loss"])
        return losses

    def _seated(self, number: int, record: Record) -> np.ndarray:
        """Note who appears in a game. Return each seat's entrant and appearance."""
        deck = self._decks.setdefault(bytes(record.decks[0]), len(self._decks))
        own: dict[Appearance, int] = {}
        seats = []
        for seat, name in enumerate(entrants_in(record)):
            entrant = self.entrants.setdefault(name, len(self.entrants))
            appearance = Appearance(entrant, deck, number, record.rules.side_of(seat))
            seats.append((entrant, own.setdefault(appearance, len(self.appearances) + len(own))))
        self.appearances += own
        return np.array(seats)

    def _add_candidate(self, choice: np.void, candidate: BlunderCandidate) -> None:
        own = self._candidates[choice["entrant"]]
        own.setdefault((candidate.view, choice["played"]), candidate)
        if len(own) > 2 * self._candidates_kept:
            worst = heapq.nlargest(
                self._candidates_kept, own.items(), key=lambda pair: pair[1].loss
            )
            self._candidates[choice["entrant"]] = dict(worst)
