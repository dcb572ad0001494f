"""The server's games, and the agents and files that it was given."""

import dataclasses
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from agents.interactive.game_session import GameSession, fill_seats
from agents.interactive.walkthrough import FORECASTER
from agents.players.base.value_player import kernels_to_play
from agents.web.served_file import FileSnapshot, ServedFile
from osprey_env.core.players.adapters import as_player
from osprey_env.core.players.agent import Agent
from osprey_env.core.ruleset.definition_reader import BUILT_IN
from osprey_env.core.ruleset.rules import Rules
from osprey_env.jit.building import compile_ahead
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import OspreyError

MAX_GAMES = 100
IDLE_SECONDS = 3600


class Refusal(OspreyError):
    """An error that the server answers with its own HTTP status."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


@dataclasses.dataclass
class LiveGame:
    """A game that is being played on the server."""

    session: GameSession
    person: int | None  # This is the person's seat, or None if they only watch.
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    last_used: float = dataclasses.field(default_factory=time.monotonic)
    is_put_aside: bool = False  # It is true once its page has gone on to another game.

    @property
    def can_be_evicted(self) -> bool:
        is_idle = time.monotonic() - self.last_used > IDLE_SECONDS
        return self.session.game.is_over or self.is_put_aside or is_idle


class Lobby:
    """The server's state: its games in play, and the agents and files on offer.

    With a `seed`, the games get the seeds `seed`, `seed + 1` and so on.
    """

    def __init__(
        self,
        agents: Mapping[str, Agent],
        rules: Rules,
        seed: int | None,
        files: Sequence[Path] = (),
        games: Sequence[Rules] = (),
    ) -> None:
        self.agents = {name: as_player(name, agent) for name, agent in agents.items()}
        self.rules = rules
        # A request picks a game by its key here, so it can bring no definition and name no file.
        variants = dict.fromkeys(each.variant for each in (rules, *games))
        defined = (variant for variant in variants if not isinstance(variant, str))
        self.variants: dict[str, Any] = {name: name for name in BUILT_IN}
        self.variants |= {f"file-{number}": each for number, each in enumerate(defined, 1)}
        self.files = [ServedFile(path, self.agents) for path in files]
        self._next_seed = seed
        self._games: dict[str, LiveGame] = {}
        self._lock = threading.Lock()

    def rules_for(self, settings: Mapping[str, Any]) -> Rules:
        """The rules that a request asks for."""
        key = one_of("variant", settings["variant"], self.variants)
        return Rules(**{**settings, "variant": self.variants[key]})

    def warm_up(self) -> None:
        """Start compiling the built-in agents in other processes, while this one serves."""
        compile_ahead(kernels_to_play([*self.agents.values(), FORECASTER]), in_background=True)

    def file(self, number: int) -> FileSnapshot:
        if not 0 <= number < len(self.files):
            raise Refusal(404, "there is no such file")
        return self.files[number].current()

    def start_game(self, rules: Rules, names: Sequence[str], person: int | None) -> str:
        """Start a game, and return the key to it, which cannot be guessed."""
        if person is not None:
            whole_number("seat", person, 0, rules.players - 1)
        seats = [
            None if name is None else (name, self.agents[one_of("the agent", name, self.agents)])
            for name in fill_seats(names, rules, person)
        ]
        with self._lock:
            if len(self._games) >= MAX_GAMES:
                self._evict_a_game()
            key = secrets.token_urlsafe(16)
            self._games[key] = LiveGame(GameSession(rules, seats, self._next_seed), person)
            if self._next_seed is not None:
                self._next_seed += 1
        return key

    def live_game(self, key: str) -> LiveGame:
        live = self._games.get(key)
        if live is None:
            raise Refusal(
                404, "there is no such game; the server was restarted, or dropped it for newer ones"
            )
        live.last_used = time.monotonic()
        return live

    def _evict_a_game(self) -> None:
        evictable = [key for key, live in self._games.items() if live.can_be_evicted]
        if not evictable:
            raise Refusal(429, f"the server is at its limit of {MAX_GAMES} games in play")
        oldest = min(evictable, key=lambda key: self._games[key].last_used)
        self._games.pop(oldest).session.leave()
