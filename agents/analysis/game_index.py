"""A list of a file's games, to pick one from by its deck, its entrants and its result."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.arena.results.saved_games import holds_results
from agents.arena.results.store import Store
from agents.arena.running.block import offenders, with_forfeits_applied
from osprey_env.core.ruleset.rules import MOST_SIDES
from osprey_env.data.records import read_records
from osprey_env.rendering.commentary import entrants_in
from osprey_env.support.checks import one_of
from osprey_env.support.errors import OspreyError

RESULTS = "won", "shared", "lost", "forfeited", "unfinished"
_EMPTY = -1


class Side(NamedTuple):
    """One side of a listed game: who played it, and how it did."""

    entrant: str
    points: int
    result: str
    loss: float | None  # A game has losses only if it has been reviewed.


class ListedGame(NamedTuple):
    """One row of a list of games."""

    number: int
    deck: int | None  # Only a tournament numbers its decks.
    sides: list[Side]


class Filter(NamedTuple):
    """A query for the games on `deck` in which `entrant` had `result` against `opponent`.

    A field that is None matches all games.
    """

    deck: int | None = None
    entrant: str | None = None
    opponent: str | None = None
    result: str | None = None
    by_loss: bool = False  # List only reviewed games, with the matching side's greatest loss first.


class _Games(NamedTuple):
    """Games as arrays. `entrants`, `points` and `results` are indexed by game and side.

    Where a game has fewer sides than the arrays have columns, the entrant is _EMPTY.
    """

    numbers: np.ndarray
    decks: np.ndarray | None
    entrants: np.ndarray
    points: np.ndarray
    results: np.ndarray


@dataclasses.dataclass
class GameIndex:
    """The games of one file.

    A tournament is read anew each time, since it may still be running. Records are read only once.
    """

    path: Path
    # A review gives these for the first games, by game and side.
    losses: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))

    def entrants(self) -> list[str]:
        if not holds_results(self.path):
            return self._of_records[0]
        with contextlib.closing(Store(self.path)) as store:
            return [*store.plan.names]

    def find(self, places: range, wanted: Filter) -> tuple[int, list[ListedGame]]:
        """Count the games that fit, and list those at `places` among them."""
        names, total, found = self.entrants(), 0, []
        for games in [self._reviewed()] if wanted.by_loss else self._in_parts():
            fits = _fitting_sides(games, wanted, names)
            if wanted.by_loss:
                losses = self.losses[games.numbers, : fits.shape[1]]
                worst = np.where(fits & ~np.isnan(losses), losses, -1).max(axis=1)
                rows = np.argsort(-worst, kind="stable")[: np.count_nonzero(worst >= 0)]
            else:
                rows = np.flatnonzero(fits.any(axis=1))
            shown = rows[max(places.start - total, 0) : max(places.stop - total, 0)]
            found += [self._listed(games, row, names) for row in shown.tolist()]
            total += len(rows)
        return total, found

    def _listed(self, games: _Games, row: int, names: list[str]) -> ListedGame:
        number = games.numbers.item(row)
        is_reviewed = number < len(self.losses)
        losses = self.losses[number].tolist() if is_reviewed else [math.nan] * MOST_SIDES
        sides = zip(*(column[row].tolist() for column in games[2:]), losses, strict=False)
        return ListedGame(
            number,
            None if games.decks is None else games.decks.item(row),
            [
                Side(names[who], points, RESULTS[how], None if math.isnan(loss) else loss)
                for who, points, how, loss in sides
                if who != _EMPTY
            ],
        )

    def _reviewed(self) -> _Games:
        if not (count := len(self.losses)):
            raise OspreyError("to sort by loss, run osprey review on the file as it is now")
        parts = itertools.takewhile(lambda games: games.numbers[0] < count, self._in_parts())
        columns = zip(*parts, strict=True)
        return _Games(*(None if c[0] is None else np.concatenate(c)[:count] for c in columns))  # type: ignore[arg-type]

    def _in_parts(self) -> Iterator[_Games]:
        if not holds_results(self.path):
            yield self._of_records[1]
            return
        with contextlib.closing(Store(self.path)) as store:
            for block in store.blocks():
                numbers = np.arange(block.games.start, block.games.stop)
                decks, lineups = store.plan.seatings(numbers)
                outcomes = with_forfeits_applied(block.outcomes, lineups)
                results = _results(outcomes["scores"], offenders(outcomes, lineups))
                yield _Games(numbers, decks, lineups, outcomes["points"], results)

    @functools.cached_property
    def _of_records(self) -> tuple[list[str], _Games]:
        numbers: dict[str, int] = {}
        columns = []
        for record in read_records(self.path):
            game, names, sides = record.replay(), entrants_in(record), range(record.rules.sides)
            teams = (" and ".join(dict.fromkeys(names[side :: len(sides)])) for side in sides)
            entrants = [numbers.setdefault(team, len(numbers)) for team in teams]
            results = _results(np.array(game.scores), np.array(sides) == game.forfeiter)
            own = np.full((3, MOST_SIDES), _EMPTY)
            own[:, : len(sides)] = entrants, game.points, results
            columns.append(own)
        by_column = np.array(columns, np.int64).reshape(-1, 3, MOST_SIDES).swapaxes(0, 1)
        return [*numbers], _Games(np.arange(len(columns)), None, *by_column)


def _results(scores: np.ndarray, has_forfeited: np.ndarray) -> np.ndarray:
    """Each side's result, as a place in RESULTS. A game with no scores is unfinished."""
    is_over = scores.any(axis=-1, keepdims=True)
    cases = {"forfeited": has_forfeited, "won": scores == 1, "shared": scores > 0, "lost": is_over}
    return np.select([*cases.values()], [*map(RESULTS.index, cases)], RESULTS.index("unfinished"))


def _fitting_sides(games: _Games, wanted: Filter, names: list[str]) -> np.ndarray:
    def sides_of(role: str, name: str | None) -> np.ndarray:
        if name is None:
            return games.entrants != _EMPTY
        return games.entrants == names.index(one_of(role, name, names))

    fits, opponents = sides_of("entrant", wanted.entrant), sides_of("opponent", wanted.opponent)
    if wanted.result is not None:
        result = one_of("result", wanted.result, RESULTS)
        kinds = ["lost", "forfeited"] if result == "lost" else [result]
        fits &= np.isin(games.results, [*map(RESULTS.index, kinds)])
    if wanted.result == "lost":  # With three sides, the opponent might have lost too.
        opponents &= np.isin(games.results, [RESULTS.index("won"), RESULTS.index("shared")])
    fits &= opponents.sum(axis=1, keepdims=True) > opponents
    return fits if wanted.deck is None else fits & np.reshape(games.decks == wanted.deck, (-1, 1))
