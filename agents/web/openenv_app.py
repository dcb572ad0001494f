"""`TextGame` as an OpenEnv server. Each WebSocket session has a game of its own."""

import threading
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from openenv.core.env_server.http_server import create_fastapi_app
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.types import Action, ConcurrencyConfig, Observation, State
from pydantic import Field

from agents.web.request_checks import RequestChecks, refuse
from osprey_env.support.errors import OspreyError, brief
from osprey_env.text import TextGame, Turn

MAX_REPLY = 100_000  # A reply may have this many characters.
MAX_MESSAGE_BYTES = 16 * MAX_REPLY  # JSON may spend 12 bytes on one character.
_IDLE_SECONDS = 3600
_ADVICE = "each plain request gets a new game, so play with the WebSocket client"


class Reply(Action):
    """A model's reply to the last prompt."""

    reply: str = Field(coerce_numbers_to_str=True, description="The model's whole reply")


class Prompt(Observation):
    """A `Turn`. Its one `reward` is for the seat that replied last."""

    prompt: str
    seat: int
    moves: list[str]
    rewards: list[float]
    bad_answer: str | None


class Osprey(Environment[Reply, Prompt, State]):
    """One client's games. OpenEnv shows the class's name as the environment's."""

    SUPPORTS_CONCURRENT_SESSIONS = True
    # Sessions share their opponent, and a person's own code need not be safe for threads.
    _LOCK = threading.Lock()

    def __init__(self, game: TextGame) -> None:
        super().__init__()
        self._game, self._state = game, State()

    @property
    def state(self) -> State:
        return self._state

    def reset(self, seed: int | None = None, episode_id: str | None = None, **more: Any) -> Prompt:
        for name in more:
            raise OspreyError(f"reset takes seed and episode_id, not {brief(name)}")
        with self._LOCK:
            turn = self._game.reset(seed)
        self._state = State(episode_id=episode_id)
        return _prompt_of(turn)

    def step(self, action: Reply, timeout_s: float | None = None, **_: Any) -> Prompt:
        if len(action.reply) > MAX_REPLY:
            raise OspreyError(f"a reply is limited to {MAX_REPLY:,} characters")
        with self._LOCK:
            turn = self._game.step(action.reply)
        self._state.step_count += 1
        return _prompt_of(turn)

    def close(self) -> None:
        with self._LOCK:
            self._game.close()


def make_app(new_game: Callable[[], TextGame], sessions: int) -> FastAPI:
    concurrency = ConcurrencyConfig(max_concurrent_envs=sessions, session_timeout=_IDLE_SECONDS)
    app = create_fastapi_app(
        lambda: Osprey(new_game()),
        Reply,
        Prompt,
        concurrency_config=concurrency,
        env_name="osprey",
        mode="simulation",
    )
    app.add_exception_handler(OspreyError, lambda _, error: refuse(400, f"{error}; {_ADVICE}"))
    app.add_middleware(RequestChecks, host="127.0.0.1", most_bytes=MAX_MESSAGE_BYTES)
    return app


def _prompt_of(turn: Turn) -> Prompt:
    fields = turn._asdict() | {"moves": [*map(str, turn.moves)]}
    return Prompt(**fields, reward=turn.rewards[turn.seat])
