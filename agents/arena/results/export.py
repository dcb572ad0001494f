"""Results as CSV, and the command that gives them again."""

import contextlib
import csv
import dataclasses
import io
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agents.arena.plan import Plan
from agents.arena.results.store import Store
from agents.arena.results.summary import Results, Standing
from agents.arena.running.block import offenders, settled
from osprey_env.support.files import replacing


def write_standings(results: Results, path: Path) -> None:
    columns = [field.name for field in dataclasses.fields(Standing)]
    _write_csv(path, columns, map(dataclasses.astuple, results.standings))


def write_games(stored: Path, path: Path) -> None:
    """One row for each side of each stored game."""
    columns = ["game", "deck", "dealer", "side", "name", "points", "score", "forfeit"]
    with contextlib.closing(Store(stored)) as store:
        _write_csv(path, columns, _sides(store))


def command_for(plan: Plan) -> str:
    """An entrant that was passed as an object stands as a `py:` name to fill in."""
    sources = [entrant.source or "py:FILE.py:NAME" for entrant in plan.entrants]
    names = [entrant.name for entrant in plan.entrants]
    words = ["osprey", "evaluate", *sources, *plan.rules.flags()]
    settings: dict[str, Any] = {"schedule": plan.kind, "decks": plan.decks, "seed": plan.seed}
    settings |= {"move_timeout": plan.move_timeout, "level": plan.level}
    for name, value in settings.items():
        words += [] if value is None else [f"--{name.replace('_', '-')}", str(value)]
    words += [] if plan.level is None else ["--until-decided"]
    return shlex.join(words + ([] if names == sources else ["--names", *names]))


def _sides(store: Store) -> Iterator[tuple[Any, ...]]:
    names = [entrant.name for entrant in store.plan.entrants]
    for block in store.blocks():
        games = block.first_game + np.arange(len(block.outcomes))
        decks, lineups = store.plan.schedule.games(games)
        outcomes, forfeits = settled(block.outcomes, lineups), offenders(block.outcomes, lineups)
        facts = (outcomes[name] for name in ("dealer", "points", "scores"))
        columns = (column.tolist() for column in (games, decks, lineups, forfeits, *facts))
        for game, deck, lineup, has_lost, dealer, points, scores in zip(*columns, strict=True):
            for side, entrant in enumerate(lineup):
                result = points[side], scores[side], int(has_lost[side])
                yield game, deck, dealer, side, names[entrant], *result


def _write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        writer = csv.writer(text)
        writer.writerow(columns)
        writer.writerows([_inert(cell) for cell in row] for row in rows)
        text.detach()


def _inert(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and (
        cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in tuple("\t\r")
    )
    return f"'{cell}" if is_formula else cell
