"""What a review found."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from agents.analysis.reviews.formatting import loss_tables, worst_moves
from agents.analysis.reviews.losses import CHOICE, STAGES, LossTable
from agents.analysis.reviews.rows import Assessment, ReviewedMove
from agents.arena.statistics.intervals import Estimate, interval_from_sums
from agents.display.summaries import HasSummary, Summary
from osprey_env.core.one_game.move import captures, move_from
from osprey_env.core.ruleset.notation import ids_in
from osprey_env.support.errors import counted
from osprey_env.support.files import header

REVIEW_VERSION = 1
# These are indexed by whether the played move captures, and then whether the better one does.
KINDS = "wrong card laid", "missed capture", "needless capture", "wrong capture"


class Scope(NamedTuple):
    """What was reviewed, and by whom."""

    file: str
    adviser: str
    weights_hash: str | None
    seed: int
    left_out: int  # This many games were forfeited or unfinished.
    warnings: list[str]


class Review(HasSummary):
    """An adviser's opinion of a file of games.

    It comes from `review`. `review[name]` is that entrant's `Assessment`. As with a dict, `in` and
    loops go by the names.
    """

    def __init__(
        self, scope: Scope, loss_table: LossTable, worst_rows: list[int], files: dict[str, int]
    ) -> None:
        self.scope, self._choices, self._worst_rows = scope, loss_table.choices, worst_rows
        self._entrants, self._decks, games, _ = np.array(loss_table.appearances).T
        self.files: dict[str, int] = files
        """Each file that was reviewed, with the number that its first game has in `moves`."""
        self.names: list[str] = [*loss_table.entrants]
        """The entrants, in the order in which the file first has them."""
        self.games: int = len(np.unique(games))
        """How many games were judged. Forfeited and unfinished ones are left out."""
        self.decks: int = len(np.unique(self._decks))
        """How many different decks those games began with."""

    def __getitem__(self, name: str) -> Assessment:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    @property
    def standings(self) -> list[Assessment]:
        """A row for each entrant, with the least loss first."""
        return sorted(self._by_name.values(), key=lambda each: each.loss)

    @functools.cached_property
    def moves(self) -> list[ReviewedMove]:
        """Every move that had an alternative, in the order of play."""
        return [*self.each_move()]

    def each_move(self) -> Iterator[ReviewedMove]:
        return map(self._move_at, range(len(self._choices)))

    def place_of(self, move: ReviewedMove) -> tuple[str, int]:
        """The move's file, and the number of its game there."""
        file, first = [each for each in self.files.items() if each[1] <= move.game][-1]
        return file, move.game - first

    def where(self, move: ReviewedMove) -> str:
        file, game = self.place_of(move)
        start = f"{file}, game" if len(self.files) > 1 else "Game"
        return f"{start} {game}, move {move.number}"

    def parts_seen(self, split: str) -> list[str]:
        """The keys of `by_stage` or `by_kind` under which some entrant has a loss."""
        rows = [getattr(each, split) for each in self.standings]
        return [key for key in rows[0] if any(row[key].value for row in rows)]

    @property
    def caption(self) -> str:
        file, adviser, _, seed, left_out, _ = self.scope
        judged = f"{counted(self.games, 'game')} on {counted(self.decks, 'deck')}"
        rest = f" Left out as forfeited or unfinished: {counted(left_out, 'game')}."
        return (
            f"{file}: {judged}, judged by {adviser} with seed {seed}.{rest * bool(left_out)}\n"
            f"A loss is the share of the win that a move gave away, in the opinion of {adviser}.\n"
            "It is not a measured score, and another adviser would give other figures.\n"
            "Only the last deal of a two-player game, with small hands, is judged exactly."
        )

    def rows(self) -> list[dict[str, Any]]:
        """Each entrant's figures as a flat dict. `pandas.DataFrame` takes these, or `moves`."""
        return [
            {name: vars(row)[name] for name in ("name", "games", "loss", "loss_low", "loss_high")}
            | {part: loss.value for part, loss in (row.by_stage | row.by_kind).items()}
            for row in self.standings
        ]

    def summary(self) -> Summary:
        warnings = (f"Warning: {each}." for each in self.scope.warnings)
        parts = {split: self.parts_seen(split) for split in ("by_stage", "by_kind")}
        tables = loss_tables(self.standings, parts)
        worst = ([*worst_moves(row, self.where)] for row in self.standings)
        return Summary([self.caption.split("\n"), *warnings, *tables, *worst])

    def as_dict(self) -> dict[str, Any]:
        """All but `moves`, as `--json` prints it."""
        facts = self.scope._asdict() | {"games": self.games, "decks": self.decks}
        facts |= {"files": self.files} if len(self.files) > 1 else {}
        entrants = [each.as_dict() for each in self.standings]
        return header("review", REVIEW_VERSION) | facts | {"entrants": entrants}

    @functools.cached_property
    def _by_name(self) -> dict[str, Assessment]:
        return {name: self._assessment(entrant) for entrant, name in enumerate(self.names)}

    def _assessment(self, entrant: int) -> Assessment:
        own = self._choices[self._choices["entrant"] == entrant]
        kinds = _kinds(own["played"], own["first_better"])
        games = np.bincount(self._decks[self._entrants == entrant], minlength=self.decks)
        most = float(np.bincount(own["appearance"], minlength=1).max())  # A move loses at most 1.

        def per_game(choices: np.ndarray) -> Estimate:
            decks = self._decks[choices["appearance"]]
            losses = np.bincount(decks, choices["first_loss"], self.decks)
            # If no such loss was seen, the interval allows for a rare game that loses the win.
            return _ratio_interval(losses[games > 0], games[games > 0], most if losses.any() else 1)

        worst = (row for row in self._worst_rows if self._choices["entrant"][row] == entrant)
        return Assessment(
            self.names[entrant],
            int(games.sum()),
            *per_game(own),
            by_stage={name: per_game(own[own["stage"] == at]) for at, name in enumerate(STAGES)},
            by_kind={name: per_game(own[kinds == at]) for at, name in enumerate(KINDS)},
            worst=[*map(self._move_at, worst)],
        )

    def _move_at(self, row: int) -> ReviewedMove:
        facts: dict[str, Any] = dict(zip(CHOICE.names or (), self._choices.item(row), strict=True))
        played, better = facts["played"], facts["better"]
        facts |= {
            "entrant": self.names[facts["entrant"]],
            "stage": STAGES[facts["stage"]],
            "hand": ids_in(facts["hand"]),
            "table": ids_in(facts["table"]),
            "played": move_from(played),
            "better": None if better == played else move_from(better),
            "kind": None if better == played else KINDS[_kinds(played, better)],
            "error": None if math.isnan(facts["error"]) else facts["error"],
        }
        return ReviewedMove(*(facts[name] for name in ReviewedMove._fields))


def _kinds(played: np.ndarray, better: np.ndarray) -> np.ndarray:
    return 2 * captures(played) + captures(better)


def _ratio_interval(totals: np.ndarray, counts: np.ndarray, most: float) -> Estimate:
    """The mean of clustered samples, from each cluster's total and count, by the delta method."""
    mean = totals.sum() / counts.sum()
    if len(counts) == 1:
        return Estimate(float(mean), 0.0, most)
    linearised = mean + (totals - mean * counts) / counts.mean()
    return interval_from_sums(len(counts), linearised.sum(), linearised @ linearised, 0.0, most)
