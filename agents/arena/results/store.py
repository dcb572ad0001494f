"""A tournament's games in SQLite, written block by block. `docs/formats.md` has the layout."""

import contextlib
import dataclasses
import functools
import itertools
import json
import os
import sqlite3
import warnings
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agents.arena.planning.plan import MAX_BLOCK, Plan, members_of
from agents.arena.results.summary import Results
from agents.arena.results.totals import Totals
from agents.arena.resuming.growth import cannot_shrink, reconciled
from agents.arena.running.block import Block, outcome_type
from osprey_env.core.one_game.game import Game
from osprey_env.core.ruleset.variant import refuse_stored_path
from osprey_env.data.records import Notes, Record, kept_notes
from osprey_env.support.checks import checked_path, whole_number
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import check_header, header, is_database, parse_json, reading
from osprey_env.support.settings import validated

RESULTS_VERSION = 4
_GAMES_AT_ONCE = 2**16
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS tournament (description TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS blocks (first_game INTEGER PRIMARY KEY,"
    " outcomes BLOB, choices BLOB, faults TEXT)",
    "CREATE TABLE IF NOT EXISTS early (first_game INTEGER PRIMARY KEY,"
    " outcomes BLOB, choices BLOB, faults TEXT)",
    "CREATE TABLE IF NOT EXISTS notes (game INTEGER, turn INTEGER, text TEXT,"
    " PRIMARY KEY (game, turn))",
    "CREATE TABLE IF NOT EXISTS times (first_game INTEGER, entrant TEXT, choices REAL,"
    " seconds REAL, PRIMARY KEY (first_game, entrant))",
)


@dataclasses.dataclass(frozen=True)
class _Fault:
    """The stored count of one entrant's faults of one kind."""

    entrant: int
    kind: str
    count: int
    example: str


class Store:
    """An open results file.

    Given a `plan`, it creates the file, or checks that the plan can continue the stored tournament.
    """

    def __init__(self, path: Path, plan: Plan | None = None) -> None:
        self.path = path
        # The last block read is kept, because games are mostly read in order.
        self._latest: Block | None = None
        with database_errors(self.path, "open"):
            if plan is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
            is_new = plan is not None and not (path.exists() and path.stat().st_size)
            if path.is_dir() or not (is_new or is_database(path)):
                raise OspreyError("it is not a results file")
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None)
            try:
                if plan is not None:
                    self._create_if_empty(plan)
                self.stored_plan, self._version = self._read_description()
                self.use_plan(
                    self.stored_plan if plan is None else reconciled(self.stored_plan, plan)
                )
            except BaseException:
                self._db.close()
                raise

    def use_plan(self, plan: Plan) -> None:
        """Read the games as those of this plan, which must number them as the stored one does."""
        self.plan, self._numbering = plan, plan.numbering
        # Stored faults number the entrants in the order in which they joined.
        stages = [*(stage.names for stage in self.plan.earlier), self.plan.names]
        self._joined = [*map(self.plan.names.index, dict.fromkeys(itertools.chain(*stages)))]

    def close(self) -> None:
        self._db.close()

    def check_end(self) -> None:
        """Refuse a plan that ends in the middle of a stored block, as a smaller plan can."""
        block = self._block_with(self.plan.games - 1)
        if block and block.games.stop > self.plan.games:
            with database_errors(self.path, "open"):
                raise cannot_shrink(self.stored_plan.decks, self.plan)

    def save_plan(self) -> None:
        """Store the plan that was asked for, unless it would leave out some stored games.

        Nothing else changes the plan of an existing file.
        """
        if self.plan != self.stored_plan and self._keeps_all_games():
            with self._writing():
                self._describe(self.plan)
                # Other games may get the numbers that the plan gives up.
                for table, column in (("early", "first_game"), ("notes", "game")):
                    self._db.execute(f"DELETE FROM {table} WHERE {column} >= ?", [self.plan.games])

    def add(self, blocks: Sequence[Block], early: Sequence[Block] = ()) -> None:
        """Store whole blocks, and games that have ended before the rest of their blocks."""
        every = [*blocks, *early]
        notes = [(game, *n) for block in every for game, own in block.notes.items() for n in own]
        if not every:
            return
        with self._writing():
            if self._version < RESULTS_VERSION:
                self._describe(self.stored_plan)
            for table, block in [*(("blocks", b) for b in blocks), *(("early", b) for b in early)]:
                self._db.execute(
                    f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?, ?)", self._row(block)
                )
            self._db.executemany("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", notes)
            times = [(b.first_game, name, *own) for b in blocks for name, own in b.times.items()]
            self._db.executemany("INSERT OR IGNORE INTO times VALUES (?, ?, ?, ?)", times)
            ends = [(block.games.stop,) for block in blocks[-1:]]
            self._db.executemany("DELETE FROM early WHERE first_game < ?", ends)

    def early_games(self) -> dict[int, Block]:
        """The games that are stored ahead of their blocks, by number, with their moves."""
        if self._version < 3:
            return {}
        query = "SELECT first_game, outcomes, faults, choices FROM early WHERE first_game < ?"
        with database_errors(self.path, "read"):
            rows = self._db.execute(query, (self.plan.games,)).fetchall()
            return {row[0]: self._block_in(row, 1) for row in rows}

    def blocks(self) -> Iterator[Block]:
        """The stored blocks in order, without their moves."""
        number = 0
        while number < self.plan.games and (block := self._block_with(number)):
            if block.first_game != number:
                return
            yield block
            number = block.games.stop

    def count_games(self) -> int:
        return sum(len(block.games) for block in self.blocks())

    def totals(self) -> Totals:
        totals, played = Totals(self.plan), 0
        for block in self.blocks():
            totals.add_faults(block.faults)
            played = block.games.stop
            if not self.plan.earlier:
                totals.add_outcomes(block.outcomes)
        for outcomes in self._in_cycles(played) if self.plan.earlier else ():
            totals.add_outcomes(outcomes)
            totals.flush()
        query = "SELECT entrant, TOTAL(choices), TOTAL(seconds) FROM times GROUP BY entrant"
        with database_errors(self.path, "read"):
            rows = self._db.execute(query) if self._version >= 4 else ()
            totals.times = {name: np.array(own) for name, *own in rows if own[0] > 0}
        return totals

    def deal(self, number: int) -> Game:
        """The game of that number, as it stood before its first move."""
        (deck,), _ = self.plan.seatings(np.array([number]))
        return Game(self.plan.rules, self.plan.seed, deck_number=deck)

    def record(self, number: int) -> Record:
        plan = self.plan
        number = whole_number("the game", number, 0, plan.games - 1)
        if self._latest is None or number not in self._latest.games:
            stored = self._block_with(number, with_choices=True)
            self._latest = stored or self.early_games().get(number)
        if (block := self._latest) is None or block.choices is None:
            raise OspreyError(f"game {number} of {self.path} has not been played")
        index = number - block.first_game
        (lineup,) = plan.seatings(np.array([number]))[1]
        game, outcome = self.deal(number), block.outcomes[index]
        with database_errors(self.path, "read"):
            for choice in block.choices[: outcome["moves"], index].tolist():
                game.play(game.legal_moves()[choice])
            if outcome["forfeiter"] >= 0:
                game.forfeit()
            if not game.is_over or list(game.points) != outcome["points"].tolist():
                raise OspreyError(f"game {number} does not replay to its stored points")
        entrants = [plan.entrants[each] for each in lineup]
        team_size = plan.rules.players // plan.rules.sides
        record = Record.of(game, [each.name for each in entrants] * team_size)
        members = [members_of(entrant, team_size) for entrant in entrants]
        agents = tuple(itertools.chain(*zip(*members, strict=True)))
        return dataclasses.replace(record, notes=self._notes_on(number, record), agents=agents)

    def _notes_on(self, number: int, record: Record) -> Notes:
        if self._version < 3:
            return ()
        query = "SELECT turn, text FROM notes WHERE game = ? AND turn BETWEEN 0 AND ? ORDER BY turn"
        with database_errors(self.path, "read"):
            rows = self._db.execute(query, (number, len(record.moves) - 1 + record.forfeit))
            return kept_notes(validated(list[tuple[int, str]], rows.fetchall()))

    def _row(self, block: Block) -> tuple[int, bytes, bytes, str]:
        assert block.choices is not None
        outcomes, choices = (zlib.compress(a.tobytes(), 1) for a in (block.outcomes, block.choices))
        faults = [each | {"entrant": self._joined.index(each["entrant"])} for each in block.faults]
        return block.first_game, outcomes, choices, json.dumps(faults)

    def _keeps_all_games(self) -> bool:
        query = "SELECT 1 FROM blocks WHERE first_game >= ? LIMIT 1"
        with database_errors(self.path, "read"):
            return self._db.execute(query, (self.plan.games,)).fetchone() is None

    def _in_cycles(self, played: int) -> Iterator[np.ndarray]:
        """Yield the outcomes of the whole cycles in the first `played` games, in schedule order."""
        cycle = self.plan.schedule.games_per_cycle
        step = cycle * max(_GAMES_AT_ONCE // cycle, 1)
        for start in range(0, self.plan.games, step):
            positions = np.arange(start, min(start + step, self.plan.games))
            numbers = self._numbering.numbers(positions).reshape(-1, cycle)
            if not len(whole := numbers[(numbers < played).all(axis=1)].ravel()):
                return
            yield self._outcomes_of(whole)

    def _outcomes_of(self, numbers: np.ndarray) -> np.ndarray:
        order, parts = np.argsort(numbers), []
        wanted = numbers[order]
        while len(wanted) and (block := self._block_with(wanted.item(0))):
            found, wanted = np.split(wanted, [np.searchsorted(wanted, block.games.stop)])
            parts.append(block.outcomes[found - block.first_game])
        return np.concatenate(parts)[np.argsort(order)]

    def _block_with(self, number: int, *, with_choices: bool = False) -> Block | None:
        columns = "first_game, outcomes, faults" + (", choices" if with_choices else "")
        query = f"SELECT {columns} FROM blocks WHERE first_game <= ? ORDER BY 1 DESC LIMIT 1"
        with database_errors(self.path, "read"):
            if (row := self._db.execute(query, (number,)).fetchone()) is None:
                return None
            games_left = max(self.plan.games, self.stored_plan.games) - row[0]
            block = self._block_in(row, min(MAX_BLOCK, games_left))
        return block if number in block.games else None

    def _block_in(self, row: Sequence[Any], most_games: int) -> Block:
        """Read a row of `first_game`, `outcomes`, `faults` and perhaps `choices`."""
        rules, choices = self.plan.rules, None
        outcomes = _decompressed(row[1], outcome_type(rules), most_games)
        faults = [vars(fault) for fault in validated(list[_Fault], parse_json(row[2]))]
        for fault in faults:
            joined = whole_number("a fault's entrant", fault["entrant"], 0, len(self._joined) - 1)
            fault["entrant"] = self._joined[joined]
        for blob in row[3:]:
            most = rules.most_rounds * rules.turns * len(outcomes)
            choices = _decompressed(blob, np.dtype("<u2"), most).reshape(-1, len(outcomes))
        return Block(row[0], outcomes, choices, faults)

    def _create_if_empty(self, plan: Plan) -> None:
        self._db.execute("BEGIN IMMEDIATE")
        if not self._db.execute("SELECT name FROM sqlite_master").fetchone():
            self._describe(plan)
        self._db.execute("COMMIT")

    def _describe(self, plan: Plan) -> None:
        """Store the plan, and bring the file up to the newest version."""
        self.stored_plan, self._version = plan, RESULTS_VERSION
        for statement in _SCHEMA:
            self._db.execute(statement)
        fields = dataclasses.asdict(plan) | {"rules": plan.rules.stored()}
        description = json.dumps(header("results", RESULTS_VERSION) | {"plan": fields})
        self._db.execute("DELETE FROM tournament")
        self._db.execute("INSERT INTO tournament VALUES (?)", [description])

    def _read_description(self) -> tuple[Plan, int]:
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'tournament'").fetchone():
            raise OspreyError("it is not a results file")
        (text,) = self._db.execute("SELECT description FROM tournament").fetchone()
        return _plan_and_version_in(text)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with database_errors(self.path, "write"), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            plan, self._version = self._read_description()
            if plan != self.stored_plan:
                raise OspreyError("another process has made its tournament larger")
            yield


@contextlib.contextmanager
def database_errors(path: Path, verb: str) -> Iterator[None]:
    """Turn SQLite's errors, and those of damaged content, into one line that names the file."""
    with reading(path, verb):
        try:
            yield
        except OspreyError:
            raise
        except sqlite3.Error as error:
            raise OspreyError(str(error)) from None
        except (zlib.error, ValueError, TypeError, IndexError):
            raise OspreyError("it is damaged") from None


def stored_plan_in(path: Path) -> Plan | None:
    """None if the file holds no tournament. `Store` says what is wrong with it, if anything is."""
    with contextlib.suppress(OspreyError), contextlib.closing(Store(path)) as store:
        return store.plan
    return None


def open_results(path: str | os.PathLike[str]) -> Results:
    """The results that a tournament has stored so far."""
    with contextlib.closing(Store(checked_path("the results' file", path))) as store:
        entrants = store.plan.names
        while True:
            (totals := store.totals()).flush()
            if totals.cycles:
                break
            if not store.plan.earlier:
                raise OspreyError(f"{path} holds no whole cycle of games yet")
            store.use_plan(store.plan.before(len(store.plan.earlier) - 1))
        if waiting := [name for name in entrants if name not in store.plan.names]:
            news = f"{' and '.join(waiting)} had not played a whole cycle when {path} was stopped"
            warnings.warn(f"{news}, so these results are from before that", stacklevel=2)
        return Results(totals)


@functools.lru_cache(maxsize=1)
def _plan_and_version_in(text: str) -> tuple[Plan, int]:
    description = parse_json(text)
    check_header(description, "results", RESULTS_VERSION)
    if isinstance(plan := description.get("plan"), dict) and isinstance(plan.get("rules"), dict):
        refuse_stored_path(plan["rules"].get("variant"))
    return validated(Plan, plan), description["version"]


def _decompressed(blob: bytes, dtype: np.dtype, most: int) -> np.ndarray:
    """Decompress an array of at most `most` items, so that a hostile file cannot fill memory."""
    stream = zlib.decompressobj()
    content = stream.decompress(blob, max(most, 0) * dtype.itemsize + 1)
    if not (stream.eof and content):
        raise OspreyError("it is damaged")
    return np.frombuffer(content, dtype)
