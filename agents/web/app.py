"""The routes that the page calls."""

import contextlib
import mimetypes
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, create_model

from agents.analysis.game_index import RESULTS, Filter
from agents.arena.results.saved_games import holds_results
from agents.web import payloads
from agents.web.lobby import LiveGame, Lobby, Refusal
from agents.web.payloads import Payload, ShownGame
from agents.web.request_checks import RequestChecks, refuse
from agents.web.reviewing import review_routes
from osprey_env.core.one_game.move import Move
from osprey_env.core.ruleset.rules import SETTINGS
from osprey_env.data.records import line_of
from osprey_env.jit import building
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, brief, one_line, printable

_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".html": "text/html",
}
_RULES: dict[str, Any] = {name: (field.type, field.default) for name, field in SETTINGS.items()}
_RULES["variant"] = str, SETTINGS["variant"].default
_FLAGS = re.compile(r", as with --.*| \(--[^)]*\)")  # The page has no use for such advice.
_GAMES_PER_PAGE = 50  # The page lists this many of a file's games at a time.
Settings: Any = create_model(
    "Settings", __config__=ConfigDict(extra="forbid", strict=True), **_RULES
)


class NewGame(Settings):
    """The request that starts a game: its rules, its agents and the person's seat."""

    agents: list[str]
    seat: int | None = 0  # With None, the person only watches.


class Turn(BaseModel, extra="forbid", strict=True):
    """The request that plays one turn."""

    # The page sends back the turn that it was last shown, so a repeated request plays nothing.
    turn: int
    move: str | None = None  # None lets the agent to move play.


def make_app(lobby: Lobby, host: str = "127.0.0.1") -> FastAPI:
    # Windows reads media types from its registry, which may be wrong.
    for suffix, kind in _MEDIA_TYPES.items():
        mimetypes.add_type(kind, suffix)
    app = FastAPI(openapi_url=None)
    app.add_middleware(RequestChecks, host=host)
    app.include_router(_game_routes(lobby), prefix="/api/games")
    app.include_router(_record_routes(lobby), prefix="/api")

    @app.exception_handler(OspreyError)
    def refused(request: Request, error: OspreyError) -> Response:
        cause = _FLAGS.sub("", one_line(error))
        return refuse(error.status if isinstance(error, Refusal) else 400, cause)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        place = [each for each in first["loc"] if isinstance(each, str)][-1]
        fault = "is missing" if first["type"] == "missing" else f"cannot be {brief(first['input'])}"
        return refuse(400, ascii(f"{place} {fault}")[1:-1])

    @app.get("/api/lobby")
    def offer() -> Payload:
        files = [printable(str(file.path)) for file in lobby.files]
        form = payloads.of_form(lobby.rules, lobby.variants, lobby.agents)
        return {"agents": list(lobby.agents), "files": files} | form

    @app.get("/api/compiling")
    async def compiling() -> Payload:
        """Report the compiler's progress. It is async, as every thread may be waiting on that."""
        progress = building.progress()
        return progress._asdict() if progress else {}

    @app.post("/api/rules")
    def explain(settings: Settings) -> dict[str, str]:
        return lobby.rules_for(settings.model_dump()).sections()

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _record_routes(lobby: Lobby) -> APIRouter:
    routes = APIRouter()

    def of_file(file: int, number: int) -> ShownGame:
        snapshot = lobby.file(file)
        walkthrough, identity = snapshot.game(number)
        title = f"Game {number} of {printable(str(snapshot.path))}. "
        return ShownGame(walkthrough, lobby.agents, title=title, identity=identity)

    @routes.get("/files/{file}")
    def game_index(
        file: int,
        first: int = 0,
        deck: int | None = None,
        entrant: str | None = None,
        opponent: str | None = None,
        result: str | None = None,
        by_loss: bool = False,
    ) -> Payload:
        snapshot, first = lobby.file(file), whole_number("first", first, 0, 2**62)
        games, wanted = snapshot.game_index, Filter(deck, entrant, opponent, result, by_loss)
        total, found = games.find(range(first, first + _GAMES_PER_PAGE), wanted)
        return {
            "entrants": games.entrants(),
            "has_decks": holds_results(games.path),
            "reviewer": snapshot.review.name if snapshot.review and len(games.losses) else None,
            "reviewed": len(games.losses),
            "review_fault": snapshot.fault,
            "results": RESULTS,
            "page": _GAMES_PER_PAGE,
            "total": total,
            "games": [
                each._asdict() | {"sides": [side._asdict() for side in each.sides]}
                for each in found
            ],
        }

    routes.include_router(review_routes(of_file), prefix="/files/{file}/{number}")
    return routes


def _game_routes(lobby: Lobby) -> APIRouter:
    routes = APIRouter()

    def of_game(key: str) -> ShownGame:
        return payloads.shown_game_of(lobby.live_game(key), lobby)

    routes.include_router(review_routes(of_game), prefix="/{key}")

    @contextlib.contextmanager
    def locked_game(key: str) -> Iterator[LiveGame]:
        live = lobby.live_game(key)
        with live.lock:
            yield live

    @routes.post("")
    def start(request: NewGame) -> Payload:
        rules = lobby.rules_for(request.model_dump(exclude={"agents", "seat"}))
        return {"game": lobby.start_game(rules, request.agents, request.seat)}

    @routes.get("/{key}")
    def look(key: str) -> Payload:
        with locked_game(key) as live:
            return payloads.of_live_game(live, lobby)

    @routes.post("/{key}/aside")
    def put_aside(key: str) -> Payload:
        """Keep the game, but let the server drop it if it needs the space."""
        lobby.live_game(key).is_put_aside = True
        return {}

    @routes.post("/{key}/turns")
    def take_turn(key: str, turn: Turn) -> Payload:
        with locked_game(key) as live:
            session, live.is_put_aside = live.session, False
            if turn.turn != session.turns or session.game.is_over:
                raise Refusal(409, "that turn has been played")
            if session.is_agents_turn != (turn.move is None):
                raise Refusal(409, "it is not that seat's turn")
            if turn.move is None:
                session.advance()
            else:
                session.play(Move.parse(turn.move))
            return payloads.of_live_game(live, lobby)

    @routes.get("/{key}/record")
    def record(key: str) -> Response:
        with locked_game(key) as live:
            if not live.session.game.is_over:
                raise Refusal(
                    409, "a record holds the hidden cards, so it waits for the game's end"
                )
            return Response(line_of(live.session.record()), media_type="application/jsonl")

    return routes
