"""The server's games, and the agents and files that it was given."""

import dataclasses
import functools
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from agents.arena.results.catalogue import Catalogue
from agents.arena.results.saved_games import saved_game
from agents.interactive.advice import advise
from agents.interactive.review import Review
from agents.interactive.sitting import Sitting, fill_seats
from agents.players.value_agent import ValueAgent
from osprey_env.core.agent import Agent
from osprey_env.core.one_game.game import Game
from osprey_env.core.ruleset.rules import Rules
from osprey_env.data.records import Record
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import OspreyError

MAX_GAMES = 100
IDLE_SECONDS = 3600
_ENDS_KEPT, _REVIEWS_KEPT = 10_000, 8


class Refusal(OspreyError):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


@dataclasses.dataclass
class LiveGame:
    sitting: Sitting
    person: int | None  # Their seat; None if they watch.
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    last_used: float = dataclasses.field(default_factory=time.monotonic)
    is_put_aside: bool = False  # Whether its page has gone on to another game.

    @property
    def is_spare(self) -> bool:
        is_idle = time.monotonic() - self.last_used > IDLE_SECONDS
        return self.sitting.game.is_over or self.is_put_aside or is_idle


class Lobby:
    """With a `seed`, the first game has that seed, the next has one more, and so on."""

    def __init__(
        self,
        agents: Mapping[str, Agent],
        records: Mapping[str, Record],
        rules: Rules,
        seed: int | None,
        files: Sequence[Path] = (),
    ) -> None:
        self.agents, self.records, self.rules = agents, records, rules
        self.catalogues = [*map(Catalogue, files)]
        self.review_of = functools.lru_cache(_REVIEWS_KEPT)(self._review_of)
        self._ends: dict[str, str] = {}  # Why each of the latest games to go has gone.
        self._next_seed = seed
        self._games: dict[str, LiveGame] = {}
        self._lock = threading.Lock()

    def warm_up(self) -> None:
        """Compile the built-in agents now, so that no page stands still while they do."""
        for agent in self.agents.values():
            if isinstance(agent, ValueAgent):
                advise(agent, Game(self.rules, seed=0).view(), np.random.default_rng(0))

    def agent(self, name: str) -> Agent:
        return self.agents[one_of("the agent", name, self.agents)]

    def catalogue(self, file: int) -> Catalogue:
        if not 0 <= file < len(self.catalogues):
            raise Refusal(404, "there is no such file")
        return self.catalogues[file]

    def start_game(self, rules: Rules, names: Sequence[str], person: int | None) -> str:
        """Start a game, and return the key to it, which cannot be guessed."""
        if person is not None:
            whole_number("seat", person, 0, rules.players - 1)
        seats = [
            None if name is None else (name, self.agent(name))
            for name in fill_seats(names, rules, person)
        ]
        with self._lock:
            if len(self._games) >= MAX_GAMES:
                self._drop_a_game()
            key = secrets.token_urlsafe(16)
            self._games[key] = LiveGame(Sitting(rules, seats, self._next_seed), person)
            if self._next_seed is not None:
                self._next_seed += 1
        return key

    def live_game(self, key: str) -> LiveGame:
        live = self._games.get(key)
        if live is None:
            unknown = "there is no such game; the server may have been restarted"
            raise Refusal(404, self._ends.get(key, unknown))
        live.last_used = time.monotonic()
        return live

    def end_game(self, key: str) -> None:
        with self._lock:
            live = self._remove(key, "that game was closed")
        if live:
            with live.lock:
                live.sitting.leave()

    def _drop_a_game(self) -> None:
        spare = [key for key, live in self._games.items() if live.is_spare]
        if not spare:
            raise Refusal(429, f"the server is at its limit of {MAX_GAMES} games in play")
        oldest = min(spare, key=lambda key: self._games[key].last_used)
        self._games[oldest].sitting.leave()
        self._remove(oldest, f"that game made way for newer ones: the server keeps {MAX_GAMES}")

    def _remove(self, key: str, cause: str) -> LiveGame | None:
        if live := self._games.pop(key, None):
            self._ends[key] = cause
        if len(self._ends) > _ENDS_KEPT:
            del self._ends[next(iter(self._ends))]
        return live

    def _review_of(self, file: int | None, number: int) -> Review:
        """Of a game of one of the files, or else of one of the `records`."""
        if file is not None:
            record = saved_game(self.catalogue(file).path, number, None, ())
        elif 0 <= number < len(self.records):
            record = [*self.records.values()][number]
        else:
            raise Refusal(404, "there is no such record")
        return Review.of(record, self.agents)
