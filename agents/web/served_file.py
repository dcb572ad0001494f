"""A file of games that the server shows. It may grow, be reviewed or be replaced meanwhile."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from agents.analysis.game_index import GameIndex
from agents.analysis.reviews.cache import (
    Latest,
    ReviewCache,
    cache_path,
    digest_of_file,
    digest_of_game,
)
from agents.analysis.reviews.cached_adviser import CachedAdviser
from agents.arena.results.saved_games import saved_game
from agents.interactive.walkthrough import Walkthrough
from agents.players.solving.endgame import Endgame
from osprey_env.core.players.player import Player
from osprey_env.support.errors import OspreyError, one_line

_WALKTHROUGHS_KEPT = 8


class OpenGame(NamedTuple):
    """One game of a served file, ready to be stepped through."""

    walkthrough: Walkthrough
    identity: str  # It differs for another game, and for another review of this one.


class FileSnapshot:
    """A file of games and its review, as they were at one time."""

    def __init__(self, path: Path, agents: Mapping[str, Player]) -> None:
        self.path, self._agents = path, agents
        self.game = functools.lru_cache(_WALKTHROUGHS_KEPT)(self._game)
        self.review: Latest | None = None
        self.fault: str | None = None  # A review that cannot be read must not hide the games.
        if cache_path(path).is_file():
            with self._noting_faults(), contextlib.closing(ReviewCache(path)) as cache:
                self.review = cache.latest()

    @functools.cached_property
    def game_index(self) -> GameIndex:
        """It has losses only if the file is still the one that was reviewed."""
        if self.review and self.review.file == digest_of_file(self.path):
            return GameIndex(self.path, self.review.losses)
        return GameIndex(self.path)

    def _game(self, number: int) -> OpenGame:
        record = saved_game(self.path, number, None, ())
        walkthrough, identity = Walkthrough.of(record, self._agents), digest_of_game(record)
        if self.review:
            with self._noting_faults(), contextlib.closing(ReviewCache(self.path)) as cache:
                if kept := CachedAdviser.on(record, cache, self.review):
                    walkthrough.reviewers = {f"{self.review.name} (review)": Endgame(kept)}
                    identity += f" {self.review.adviser}"
        return OpenGame(walkthrough, identity)

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except OspreyError as error:
            self.fault = one_line(error)


class ServedFile:
    """A file of games on offer. Its snapshot is renewed when it or its review changes."""

    def __init__(self, path: Path, agents: Mapping[str, Player]) -> None:
        self.path = path
        self._snapshot_at = functools.lru_cache(1)(lambda _: FileSnapshot(path, agents))

    def current(self) -> FileSnapshot:
        return self._snapshot_at((_stamp_of(self.path), _stamp_of(cache_path(self.path))))


def _stamp_of(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
