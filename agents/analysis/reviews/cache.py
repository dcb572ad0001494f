"""What reviews have found, in an SQLite file beside the games. `docs/formats.md` has the layout."""

import contextlib
import hashlib
import json
import sqlite3
import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.arena.results.store import database_errors
from osprey_env.core.ruleset.rules import MOST_SIDES
from osprey_env.data.records import Record
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import check_header, header, is_database, parse_json
from osprey_env.support.settings import validated

OPINIONS_VERSION = 1
WHOLE_GAME = 0  # Moves count from 1, so this number stands for all the moves of a game.
_MOST_BYTES_HASHED = 2**28  # SQLite gives a database's bytes only all at once.
_REMEDY = "it holds only what reviews have found, so you may delete it"
_SCHEMA = (
    "CREATE TABLE archive (description TEXT NOT NULL)",
    "CREATE TABLE opinions (adviser TEXT, game TEXT, move INTEGER, searches INTEGER, figures BLOB,"
    " PRIMARY KEY (adviser, game, move, searches))",
    "CREATE TABLE latest (description TEXT, losses BLOB)",
)


class Topic(NamedTuple):
    """The key of some cached move values: a move of a game, and its number of searches."""

    game: str  # This is the game's digest, so an opinion outlives the game's place in the file.
    move: int
    searches: int


class Latest(NamedTuple):
    """The last review that was finished."""

    name: str  # This is the adviser as it was named.
    adviser: str  # This is the key of its opinions.
    file: str  # This is the digest that the file of games had then.
    warnings: list[str]
    losses: np.ndarray  # It is float64[games, MOST_SIDES], with NaN where nothing was judged.


def cache_path(games: Path) -> Path:
    return Path(f"{games}.review")


def digest_of_game(record: Record) -> str:
    play = record.rules.stored(), record.dealer, record.decks, [*map(str, record.moves)]
    return hashlib.sha256(json.dumps(play).encode()).hexdigest()[:32]


def digest_of_file(path: Path) -> str:
    """The file's SHA-256. A very large database is known by its size and time instead."""
    with database_errors(path, "read"):
        if not is_database(path):
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        if (status := path.stat()).st_size > _MOST_BYTES_HASHED:
            return f"{status.st_size} {status.st_mtime_ns}"
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as db:
            return hashlib.sha256(db.serialize()).hexdigest()


class ReviewCache:
    """The open database of move values for a file of games.

    With `may_write`, it is created if it is missing.
    """

    def __init__(self, games: Path, *, may_write: bool = False) -> None:
        self.path = cache_path(games)
        with self._errors("open"), contextlib.ExitStack() as stack:
            self._db = self._for_writing() if may_write else sqlite3.connect(self.path, timeout=60)
            stack.callback(self.close)
            (description,) = self._db.execute("SELECT description FROM archive").fetchone()
            check_header(parse_json(description), "opinions", OPINIONS_VERSION)
            stack.pop_all()

    def close(self) -> None:
        self._db.close()

    def opinions(self, adviser: str, game: str) -> dict[Topic, np.ndarray]:
        """All that is kept on a game: for each topic, the move values by search and legal move."""
        query = "SELECT move, searches, figures FROM opinions WHERE adviser = ? AND game = ?"
        with self._errors("read"):
            return {
                Topic(game, move, searches): np.frombuffer(move_values, "<f8").reshape(searches, -1)
                for move, searches, move_values in self._db.execute(query, (adviser, game))
            }

    def add(self, adviser: str, opinions: dict[Topic, np.ndarray]) -> None:
        rows = [
            (adviser, *topic, _bytes_of(move_values)) for topic, move_values in opinions.items()
        ]
        with self._writing():
            self._db.executemany("INSERT OR REPLACE INTO opinions VALUES (?, ?, ?, ?, ?)", rows)

    def latest(self) -> Latest | None:
        with self._errors("read"):
            for description, losses in self._db.execute("SELECT * FROM latest"):
                facts = validated(tuple[str, str, str, list[str]], parse_json(description))
                return Latest(*facts, np.frombuffer(losses, "<f8").reshape(-1, MOST_SIDES))
        return None

    def set_latest(self, latest: Latest) -> None:
        row = json.dumps(latest[:-1]), _bytes_of(latest.losses)
        with self._writing():
            self._db.execute("DELETE FROM latest")
            self._db.execute("INSERT INTO latest VALUES (?, ?)", row)

    def damaged(self) -> OspreyError:
        return OspreyError(f"cannot read {self.path}: it is damaged; {_REMEDY}")

    @contextlib.contextmanager
    def _errors(self, verb: str) -> Iterator[None]:
        try:
            with database_errors(self.path, verb):
                yield
        except OspreyError as error:
            raise OspreyError(f"{error}; {_REMEDY}") from None

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """A transaction. If it fails, as on a full disk, the review goes on in memory."""
        with self._errors("write"):
            try:
                with self._db:
                    yield
            except sqlite3.OperationalError as error:
                self._db.close()
                self._db = self._in_memory(error)

    def _for_writing(self) -> sqlite3.Connection:
        try:
            return _with_tables(self.path)
        except sqlite3.OperationalError as error:
            return self._in_memory(error)

    def _in_memory(self, cause: sqlite3.Error) -> sqlite3.Connection:
        warnings.warn(f"this review is not kept: {self.path}: {cause}", stacklevel=1)
        return _with_tables(":memory:")


class ReviewCaches:
    """The caches of a review's files, open for writing. Each game is kept beside its own file."""

    def __init__(self, paths: Sequence[Path]) -> None:
        with contextlib.ExitStack() as stack:
            self.by_path = {
                path: stack.enter_context(contextlib.closing(ReviewCache(path, may_write=True)))
                for path in paths
            }
            self.close = stack.pop_all().close
        self._holders: dict[str, set[ReviewCache]] = {}

    def note_file(self, game: str, path: Path) -> None:
        if len(self.by_path) > 1:
            self._holders.setdefault(game, set()).add(self.by_path[path])

    def of(self, game: str) -> Collection[ReviewCache]:
        """The caches of the files that have this game."""
        return self._holders.get(game) or self.by_path.values()

    def add(self, adviser: str, opinions: dict[Topic, np.ndarray]) -> None:
        for cache in {cache for topic in opinions for cache in self.of(topic.game)}:
            cache.add(adviser, {t: own for t, own in opinions.items() if cache in self.of(t.game)})


def _with_tables(path: Path | str) -> sqlite3.Connection:
    with contextlib.ExitStack() as stack:
        db = stack.enter_context(contextlib.closing(sqlite3.connect(path, timeout=60)))
        with db:
            db.execute("BEGIN IMMEDIATE")
            if not db.execute("SELECT name FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
                description = json.dumps(header("opinions", OPINIONS_VERSION))
                db.execute("INSERT INTO archive VALUES (?)", [description])
        stack.pop_all()
    return db


def _bytes_of(move_values: np.ndarray) -> bytes:
    return move_values.astype("<f8").tobytes()
