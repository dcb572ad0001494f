"""The routes that the page calls."""

import contextlib
import mimetypes
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, create_model

from agents.interactive.advice import advise
from agents.web import payloads
from agents.web.guard import Guard, refuse
from agents.web.lobby import LiveGame, Lobby, Refusal
from osprey_env.core.move import Move
from osprey_env.core.rules import SETTINGS, Rules
from osprey_env.data.records import line_of
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, one_line

_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".html": "text/html",
}
_RULES: dict[str, Any] = {name: (field.type, field.default) for name, field in SETTINGS.items()}
NewGame: Any = create_model(
    "NewGame",
    __config__=ConfigDict(extra="forbid", strict=True),
    agents=(list[str], ...),
    seat=(int | None, 0),  # None to watch.
    **_RULES,
)


class Turn(BaseModel, extra="forbid", strict=True):
    turn: int  # As last sent to the page, so that a repeated request plays nothing.
    move: str | None = None  # None lets the agent to move play.


def make_app(lobby: Lobby, host: str = "127.0.0.1") -> FastAPI:
    for suffix, kind in _TYPES.items():  # Windows takes these from a registry that may be wrong.
        mimetypes.add_type(kind, suffix)
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, host=host)
    app.include_router(_game_routes(lobby), prefix="/api/games")

    @app.exception_handler(OspreyError)
    def refused(request: Request, error: OspreyError) -> Response:
        return refuse(error.status if isinstance(error, Refusal) else 400, one_line(error))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refuse(400, ascii(f"{first['loc'][-1]}: {first['msg']}")[1:-1])

    @app.get("/api/lobby")
    def offer() -> Any:
        offered = {"agents": list(lobby.agents), "records": list(lobby.records)}
        return offered | payloads.of_form(lobby.rules)

    @app.get("/api/records/{number}/{step}")
    def review(number: int, step: int, adviser: str) -> Any:
        if not 0 <= number < len(lobby.records):
            raise Refusal(404, "there is no such record")
        record, agent = list(lobby.records.values())[number], lobby.agent(adviser)
        scene, game = payloads.of_record(record, whole_number("step", step, 0, len(record.moves)))
        if game.is_over:
            return scene
        with _blaming(adviser):
            advice = advise(agent, game.view(), np.random.default_rng(step))
        return scene | {"advice": payloads.of_advice(advice, scene["played"])}

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _game_routes(lobby: Lobby) -> APIRouter:
    routes = APIRouter()

    @contextlib.contextmanager
    def inside(key: str) -> Iterator[LiveGame]:
        live = lobby.live_game(key)
        with live.lock:
            yield live

    @routes.post("")
    def start(wish: NewGame) -> Any:
        rules = Rules(**wish.model_dump(exclude={"agents", "seat"}))
        return {"game": lobby.start_game(rules, wish.agents, wish.seat)}

    @routes.get("/{key}")
    def look(key: str) -> Any:
        with inside(key) as live:
            return payloads.of_live_game(live)

    @routes.delete("/{key}")
    def leave(key: str) -> Any:
        lobby.end_game(key)
        return {}

    @routes.post("/{key}/turns")
    def take_turn(key: str, turn: Turn) -> Any:
        with inside(key) as live:
            sitting = live.sitting
            if turn.turn != sitting.turns or sitting.game.is_over:
                raise Refusal(409, "that turn has been played")
            if sitting.is_agents_turn != (turn.move is None):
                raise Refusal(409, "it is not that seat's turn")
            if turn.move is None:
                sitting.advance()
            else:
                sitting.play(Move.parse(turn.move))
            return payloads.of_live_game(live)

    @routes.get("/{key}/hint")
    def hint(key: str, adviser: str) -> Any:
        with inside(key) as live:
            if live.sitting.game.is_over or live.person not in (None, live.sitting.game.seat):
                raise Refusal(409, "it is not your turn")
            agent = lobby.agent(adviser)
            with _blaming(adviser):
                return payloads.of_advice(live.sitting.hint(agent))

    @routes.get("/{key}/record")
    def record(key: str) -> Response:
        with inside(key) as live:
            if not live.sitting.game.is_over:
                raise Refusal(
                    409, "a record holds the hidden cards, so it waits for the game's end"
                )
            return Response(line_of(live.sitting.record()), media_type="application/jsonl")

    return routes


@contextlib.contextmanager
def _blaming(adviser: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        # Only the type: an agent that kept state could put another seat's cards in its message.
        raise Refusal(502, f"{adviser} gave no advice: it raised {type(error).__name__}") from None
