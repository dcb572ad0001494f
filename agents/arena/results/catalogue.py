"""A list of a file's games, to pick one from by its deck, its entrants and its result."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.arena.results.saved_games import holds_results
from agents.arena.results.store import Store
from agents.arena.running.block import offenders, settled
from osprey_env.core.ruleset.rules import ALLOWED
from osprey_env.data.records import read_records
from osprey_env.rendering.commentary import entrants_in
from osprey_env.support.checks import one_of

RESULTS = "won", "shared", "lost", "forfeited", "unfinished"
_EMPTY, _MOST_SIDES = -1, ALLOWED["players"][-1]


class Side(NamedTuple):
    entrant: str
    points: int
    result: str


class ListedGame(NamedTuple):
    number: int
    deck: int | None  # Only a tournament numbers its decks.
    sides: list[Side]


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
class Catalogue:
    """The games of one file.

    A tournament is read anew each time, since it may still be running. Records are read only once.
    """

    path: Path

    def entrants(self) -> list[str]:
        if not holds_results(self.path):
            return self._of_records[0]
        with contextlib.closing(Store(self.path)) as store:
            return [*store.plan.names]

    def find(
        self, places: range, deck: int | None, entrant: str | None, result: str | None
    ) -> tuple[int, list[ListedGame]]:
        """Count the games on `deck` in which `entrant` had `result`, and list those at `places`.

        A filter that is None matches every game.
        """
        names, total, found = self.entrants(), 0, []
        number = None if entrant is None else names.index(one_of("entrant", entrant, names))
        code = None if result is None else RESULTS.index(one_of("result", result, RESULTS))
        for games in self._in_parts():
            fits = games.entrants != _EMPTY if number is None else games.entrants == number
            fits = (fits if code is None else fits & (games.results == code)).any(axis=1)
            (rows,) = np.nonzero(fits if deck is None else fits & (games.decks == deck))
            shown = rows[max(places.start - total, 0) : max(places.stop - total, 0)]
            found += [_listed_game(games, row, names) for row in shown.tolist()]
            total += len(rows)
        return total, found

    def _in_parts(self) -> Iterator[_Games]:
        if not holds_results(self.path):
            yield self._of_records[1]
            return
        with contextlib.closing(Store(self.path)) as store:
            for block in store.blocks():
                numbers = np.arange(block.games.start, block.games.stop)
                decks, lineups = store.plan.seatings(numbers)
                outcomes = settled(block.outcomes, lineups)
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
            own = np.full((3, _MOST_SIDES), _EMPTY)
            own[:, : len(sides)] = entrants, game.points, results
            columns.append(own)
        by_column = np.array(columns, np.int64).reshape(-1, 3, _MOST_SIDES).swapaxes(0, 1)
        return [*numbers], _Games(np.arange(len(columns)), None, *by_column)


def _results(scores: np.ndarray, has_forfeited: np.ndarray) -> np.ndarray:
    """Each side's result, as a place in RESULTS. A game with no scores is unfinished."""
    is_over = scores.any(axis=-1, keepdims=True)
    cases = {"forfeited": has_forfeited, "won": scores == 1, "shared": scores > 0, "lost": is_over}
    return np.select([*cases.values()], [*map(RESULTS.index, cases)], RESULTS.index("unfinished"))


def _listed_game(games: _Games, row: int, names: list[str]) -> ListedGame:
    sides = zip(*(column[row].tolist() for column in games[2:]), strict=True)
    return ListedGame(
        games.numbers.item(row),
        None if games.decks is None else games.decks.item(row),
        [Side(names[who], points, RESULTS[how]) for who, points, how in sides if who != _EMPTY],
    )
