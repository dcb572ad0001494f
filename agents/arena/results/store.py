"""A tournament's games in SQLite, written block by block. `docs/formats.md` has the layout."""

import contextlib
import dataclasses
import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from agents.arena.plan import Plan
from agents.arena.results.summary import Results
from agents.arena.results.totals import Totals
from agents.arena.running.block import Block, outcome_type
from osprey_env.core.game import Game
from osprey_env.core.notation import names_of
from osprey_env.core.rules import version_for
from osprey_env.data.records import Record
from osprey_env.support.checks import checked_path, whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.files import check_header, header, parse_json, reading
from osprey_env.support.settings import validated

RESULTS_VERSION = 2
_SQLITE_MARK = b"SQLite format 3\0"
_SCHEMA = (
    "CREATE TABLE tournament (description TEXT NOT NULL)",
    "CREATE TABLE blocks (first_game INTEGER PRIMARY KEY,"
    " outcomes BLOB, choices BLOB, faults TEXT)",
)


@dataclasses.dataclass(frozen=True)
class _Fault:
    entrant: int
    kind: str
    count: int
    example: str


class Store:
    """An open results file. Given a `plan`, it makes the file, or checks that it matches."""

    def __init__(self, path: Path, plan: Plan | None = None) -> None:
        self.path = path
        with self._guard("open"):
            if plan is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir() or (plan is None and not is_results_file(path)):
                raise OspreyError("it is not a results file")
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None)
            try:
                if plan is not None:
                    self._create_if_empty(plan)
                self.plan = self._stored_plan()
                if plan is not None:
                    _check_same(self.plan, plan)
            except BaseException:
                self._db.close()
                raise

    def close(self) -> None:
        self._db.close()

    def add(self, blocks: Iterable[Block]) -> None:
        with self._guard("write"), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for first_game, outcomes, choices, faults in blocks:
                assert choices is not None
                arrays = (zlib.compress(array.tobytes(), 1) for array in (outcomes, choices))
                row = (first_game, *arrays, json.dumps(faults))
                self._db.execute("INSERT OR IGNORE INTO blocks VALUES (?, ?, ?, ?)", row)

    def blocks(self) -> Iterator[Block]:
        """The stored blocks in order, without their moves."""
        for games in self.plan.blocks():
            block = self._block(games, with_choices=False)
            if block is None:
                return
            yield block

    def totals(self) -> Totals:
        totals = Totals(self.plan)
        for block in self.blocks():
            totals.add(block)
        return totals

    def deal(self, number: int) -> Game:
        """One of the games, before its first move."""
        (deck,), _ = self.plan.schedule.games(np.array([number]))
        return Game(self.plan.rules, self.plan.seed, deck_number=deck)

    def record(self, number: int) -> Record:
        plan = self.plan
        number = whole_number("the game", number, 0, plan.games - 1)
        index = number % plan.block_size
        block = self._block(plan.block_at(number - index), with_choices=True)
        if block is None or block.choices is None:
            raise OspreyError(f"game {number} of {self.path} has not been played")
        (lineup,) = plan.schedule.games(np.array([number]))[1]
        game, outcome = self.deal(number), block.outcomes[index]
        with self._guard("read"):
            for choice in block.choices[: outcome["moves"], index].tolist():
                game.play(game.legal_moves()[choice])
            if outcome["forfeiter"] >= 0:
                game.forfeit()
            if not game.is_over or list(game.points) != outcome["points"].tolist():
                raise OspreyError(f"game {number} does not replay to its stored points")
        seats = range(plan.rules.players)
        return Record.of(
            game, [plan.entrants[lineup[plan.rules.side_of(seat)]].name for seat in seats]
        )

    def _block(self, games: range, *, with_choices: bool) -> Block | None:
        columns = "outcomes, faults" + (", choices" if with_choices else "")
        with self._guard("read"):
            query = f"SELECT {columns} FROM blocks WHERE first_game = ?"
            row = self._db.execute(query, (games.start,)).fetchone()
            if row is None:
                return None
            outcomes = _unpacked(row[0], outcome_type(self.plan.rules), len(games))
            faults = [vars(fault) for fault in validated(list[_Fault], parse_json(row[1]))]
            for fault in faults:
                whole_number("a fault's entrant", fault["entrant"], 0, len(self.plan.entrants) - 1)
            choices = None
            if with_choices:
                most = self.plan.rules.most_rounds * self.plan.rules.turns * len(games)
                choices = _unpacked(row[2], np.dtype("<u2"), most).reshape(-1, len(games))
            return Block(games.start, outcomes.reshape(len(games)), choices, faults)

    def _create_if_empty(self, plan: Plan) -> None:
        self._db.execute("BEGIN IMMEDIATE")
        if not self._db.execute("SELECT name FROM sqlite_master").fetchone():
            for statement in _SCHEMA:
                self._db.execute(statement)
            description = {"plan": dataclasses.asdict(plan) | {"rules": plan.rules.stored()}}
            text = json.dumps(header("results", version_for(plan.rules)) | description)
            self._db.execute("INSERT INTO tournament VALUES (?)", (text,))
        self._db.execute("COMMIT")

    def _stored_plan(self) -> Plan:
        (text,) = self._db.execute("SELECT description FROM tournament").fetchone()
        description = parse_json(text)
        check_header(description, "results", RESULTS_VERSION)
        return validated(Plan, description.get("plan"))

    @contextlib.contextmanager
    def _guard(self, verb: str) -> Iterator[None]:
        with reading(self.path, verb):
            try:
                yield
            except OspreyError:
                raise
            except sqlite3.Error as error:
                raise OspreyError(str(error)) from None
            except (zlib.error, ValueError, TypeError, IndexError):
                raise OspreyError("it is damaged") from None


def is_results_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MARK)) == _SQLITE_MARK


def open_results(path: str | os.PathLike[str]) -> Results:
    """The results that a tournament has stored so far."""
    with contextlib.closing(Store(checked_path("the results' file", path))) as store:
        totals = store.totals()
        totals.flush()
        if not totals.cycles:
            raise OspreyError(f"{path} holds no whole cycle of games yet")
        return Results(totals)


def _unpacked(blob: bytes, dtype: np.dtype, most: int) -> np.ndarray:
    stream = zlib.decompressobj()
    content = stream.decompress(blob, most * dtype.itemsize + 1)
    if not stream.eof:
        raise OspreyError("it is damaged")
    return np.frombuffer(content, dtype)


def _check_same(stored: Plan, asked: Plan) -> None:
    def facts(plan: Plan) -> dict[str, Any]:
        return {
            "entrants": [entrant.name for entrant in plan.entrants],
            **{f"weights of {entrant.name}": entrant.weights_hash for entrant in plan.entrants},
            **{f"source of {entrant.name}": entrant.source for entrant in plan.entrants},
            "variant": plan.rules.variant,
            **vars(plan.rules) | {"cards": names_of(plan.rules.cards)},
            "schedule": plan.kind,
            **{name: getattr(plan, name) for name in ("decks", "seed", "level", "move_timeout")},
        }

    for (name, old), new in zip(facts(stored).items(), facts(asked).values(), strict=False):
        if old != new:
            raise OspreyError(
                f"it holds another tournament, with {name} {brief(old)}, not {brief(new)}"
            )
