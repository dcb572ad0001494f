"""The server's games, and the agents and records that it was given."""

import dataclasses
import secrets
import threading
import time
from collections.abc import Mapping, Sequence

import numpy as np

from agents.interactive.advice import advise
from agents.interactive.sitting import Sitting, fill_seats
from agents.players.rating import RatingAgent
from osprey_env.core.agent import Agent
from osprey_env.core.game import Game
from osprey_env.core.rules import Rules
from osprey_env.data.records import Record
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import OspreyError

MAX_GAMES = 100
IDLE_SECONDS = 3600


class Refusal(OspreyError):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


@dataclasses.dataclass
class Room:
    sitting: Sitting
    person: int | None  # Their seat; None if they watch.
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    last_used: float = dataclasses.field(default_factory=time.monotonic)

    @property
    def is_spare(self) -> bool:
        return self.sitting.game.is_over or time.monotonic() - self.last_used > IDLE_SECONDS


class Parlour:
    """With a `seed`, the first game has that seed, the next has one more, and so on."""

    def __init__(
        self,
        agents: Mapping[str, Agent],
        records: Mapping[str, Record],
        rules: Rules,
        seed: int | None,
    ) -> None:
        self.agents, self.records, self.rules = agents, records, rules
        self._next_seed = seed
        self._rooms: dict[str, Room] = {}
        self._lock = threading.Lock()

    def warm_up(self) -> None:
        """Compile the built-in agents now, so that no page stands still while they do."""
        for agent in self.agents.values():
            if isinstance(agent, RatingAgent):
                advise(agent, Game(self.rules, seed=0).view(), np.random.default_rng(0))

    def agent(self, name: str) -> Agent:
        return self.agents[one_of("the agent", name, self.agents)]

    def open_room(self, rules: Rules, names: Sequence[str], person: int | None) -> str:
        """Start a game, and return the key to it, which cannot be guessed."""
        if person is not None:
            whole_number("seat", person, 0, rules.players - 1)
        seats = [
            None if name is None else (name, self.agent(name))
            for name in fill_seats(names, rules, person)
        ]
        with self._lock:
            if len(self._rooms) >= MAX_GAMES:
                self._free_a_room()
            key = secrets.token_urlsafe(16)
            self._rooms[key] = Room(Sitting(rules, seats, self._next_seed), person)
            if self._next_seed is not None:
                self._next_seed += 1
        return key

    def room(self, key: str) -> Room:
        room = self._rooms.get(key)
        if room is None:
            raise Refusal(404, "there is no such game; the server may have been restarted")
        room.last_used = time.monotonic()
        return room

    def close_room(self, key: str) -> None:
        with self._lock:
            self._rooms.pop(key, None)

    def _free_a_room(self) -> None:
        spare = [key for key, room in self._rooms.items() if room.is_spare]
        if not spare:
            raise Refusal(429, f"the server is at its limit of {MAX_GAMES} games in play")
        del self._rooms[min(spare, key=lambda key: self._rooms[key].last_used)]
