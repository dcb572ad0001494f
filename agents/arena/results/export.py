"""Results as CSV files, and the commands that reproduce a tournament."""

import contextlib
import csv
import dataclasses
import io
import itertools
import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.arena.planning.cross_play import singles_in
from agents.arena.planning.plan import Plan
from agents.arena.planning.schedule import CROSS_PLAY
from agents.arena.results.standing import Standing
from agents.arena.results.store import Store
from agents.arena.results.summary import Results
from agents.arena.running.block import offenders, with_forfeits_applied
from osprey_env.support.outputs import FileKind, starts_with, writing

_UNKNOWN = "py:FILE.py:NAME"
_REPRODUCED = "reproduced.sqlite"


class CsvLayout(NamedTuple):
    """The columns of one kind of CSV file."""

    name: str
    columns: Sequence[str]
    settings: Sequence[str]  # These last columns say what was measured.

    @property
    def kind(self) -> FileKind:
        """A file is known by its headings. Those of release 0.3.0 lack the settings."""
        headings = f"(\ufeff)?{','.join(self.columns)}(,{','.join(self.settings)})?\r?\n"
        return FileKind(self.name, starts_with(headings.encode()))


STANDINGS_CSV = CsvLayout(
    "Osprey's CSV of standings",
    [field.name for field in dataclasses.fields(Standing)],
    ["rules", "schedule", "seed", "decks"],
)
GAMES_CSV = CsvLayout(
    "Osprey's CSV of games",
    ["game", "deck", "dealer", "side", "name", "points", "score", "forfeit"],
    ["rules", "seed"],
)


def write_standings(results: Results, path: Path) -> None:
    plan = results.plan
    settings = json.dumps(plan.rules.stored()), plan.kind, plan.seed, results.decks
    write_csv(path, STANDINGS_CSV, map(dataclasses.astuple, results.standings), settings)


def write_games(stored: Path, path: Path, games: int | None = None) -> None:
    """Write a row for each side of each stored game, or of only the first `games` games."""
    with contextlib.closing(Store(stored)) as store:
        sides = None if games is None else games * store.plan.rules.sides
        settings = json.dumps(store.plan.rules.stored()), store.plan.seed
        write_csv(path, GAMES_CSV, itertools.islice(_sides(store), sides), settings)


def commands_for(plan: Plan) -> list[str]:
    """The commands that reproduce a tournament. One that gained entrants has one for each stage."""
    if not plan.earlier:
        return [shlex.join(_command_words(plan))]
    stages = [*map(plan.before, range(len(plan.earlier))), plan]
    return [shlex.join([*_command_words(stage), "--out", _REPRODUCED]) for stage in stages]


def _command_words(plan: Plan) -> list[str]:
    """The words of one command. An entrant that was given as an object gets a `py:` placeholder."""
    entrants, against = plan.entrants, None
    if plan.kind == CROSS_PLAY:
        entrants, against = singles_in(plan), plan.entrants[0].source or _UNKNOWN
    sources = [entrant.source or _UNKNOWN for entrant in entrants]
    names = [entrant.name for entrant in entrants]
    words = ["osprey", "evaluate", *sources, *plan.rules.flags()]
    settings: dict[str, object] = {"schedule": plan.kind, "against": against, "decks": plan.decks}
    settings |= {"seed": plan.seed, "move_timeout": plan.move_timeout, "level": plan.level}
    for name, value in settings.items():
        words += [] if value is None else [f"--{name.replace('_', '-')}", str(value)]
    words += [] if plan.level is None else ["--until-decided"]
    return words + ([] if names == sources else ["--names", *names])


def _sides(store: Store) -> Iterator[tuple[object, ...]]:
    names = store.plan.names
    for block in store.blocks():
        games = np.array(block.games)
        decks, lineups = store.plan.seatings(games)
        outcomes, forfeits = (
            with_forfeits_applied(block.outcomes, lineups),
            offenders(block.outcomes, lineups),
        )
        facts = (outcomes[name] for name in ("dealer", "points", "scores"))
        columns = (column.tolist() for column in (games, decks, lineups, forfeits, *facts))
        for game, deck, lineup, has_lost, dealer, points, scores in zip(*columns, strict=True):
            for side, entrant in enumerate(lineup):
                result = points[side], scores[side], int(has_lost[side])
                yield game, deck, dealer, side, names[entrant], *result


def write_csv(
    path: Path, layout: CsvLayout, rows: Iterable[Sequence[object]], settings: Sequence[object]
) -> None:
    last = [*map(_escape_formula, settings)]
    with writing(path, layout.kind) as file:
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        writer = csv.writer(text)
        writer.writerow([*layout.columns, *layout.settings])
        writer.writerows([*map(_escape_formula, row), *last] for row in rows)
        text.detach()


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula (CSV injection)."""
    is_formula = isinstance(cell, str) and (
        cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in tuple("\t\r")
    )
    return f"'{cell}" if is_formula else cell
