"""The routes that step through a game and rank its moves, the same for every kind of game."""

import time
from collections.abc import Callable
from typing import Annotated

import anyio.from_thread
from fastapi import APIRouter, Depends, Request

from agents.interactive.advice import Advice
from agents.interactive.walkthrough import FORECASTER
from agents.web import payloads
from agents.web.advisers import warning_of
from agents.web.lobby import Refusal
from agents.web.payloads import Payload, ShownGame
from osprey_env.core.players.player import Player
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError

_VERDICT_SECONDS = 0.3  # A request ends after this long, so that the page can show progress.


def review_routes(find: Callable[..., ShownGame]) -> APIRouter:
    """Make the routes. `find` looks the game up from the path parameters in their prefix."""
    routes = APIRouter()
    from_prefix = Depends(find)

    @routes.get("/scenes/{step}")
    def scene(shown: Annotated[ShownGame, from_prefix], step: int) -> Payload:
        return payloads.of_step(shown, _checked_step(shown, step))

    @routes.get("/rules")
    def explain(shown: Annotated[ShownGame, from_prefix]) -> dict[str, str]:
        return shown.walkthrough.steps[0].game.rules.sections()

    @routes.get("/rankings/{step}")
    def ranking(
        request: Request,
        shown: Annotated[ShownGame, from_prefix],
        step: int,
        adviser: str | None = None,
    ) -> Payload:
        """Rank the legal moves after `step`. With no adviser, the agent to move ranks them."""
        return _ranking_at(request, shown, _checked_step(shown, step), adviser)

    @routes.get("/verdicts/{first}")
    def verdicts(
        request: Request, shown: Annotated[ShownGame, from_prefix], first: int, adviser: str
    ) -> Payload:
        """Judge a few moves, starting with the one after step `first`."""
        walkthrough, agent, found, unit = shown.walkthrough, shown.adviser(adviser), [], {}
        if shown.viewer is not None:
            raise Refusal(409, "a review shows every hand, so it waits for the game's end")
        step, deadline = _checked_step(shown, first), time.monotonic() + _VERDICT_SECONDS
        while step < len(walkthrough.steps) - 1 and (step == first or time.monotonic() < deadline):
            if move := walkthrough.steps[step + 1].move:
                advice = _advice(request, shown, step, adviser, agent)
                found.append(
                    payloads.of_verdict(walkthrough, step, walkthrough.verdict(step, move, advice))
                )
                if not advice.is_exact or advice.unit == agent.traits.unit:
                    unit = payloads.of_unit(advice.unit)  # That of `endgame` is its base's.
            step += 1
        is_forecast = agent.traits.unit != FORECASTER.traits.unit
        rules = walkthrough.steps[0].game.rules
        warning = warning_of("champion", FORECASTER, rules) if is_forecast else None
        return unit | {"verdicts": found, "next": step, "forecast_warning": warning}

    return routes


def _checked_step(shown: ShownGame, step: int) -> int:
    return whole_number("step", step, 0, len(shown.walkthrough.steps) - 1)


def _ranking_at(request: Request, shown: ShownGame, step: int, adviser: str | None) -> Payload:
    walkthrough = shown.walkthrough
    game, following = walkthrough.steps[step].game, walkthrough.steps[step + 1 : step + 2]
    if game.is_over or shown.viewer not in (None, game.seat):
        raise Refusal(409, "it is not your turn")
    mover = (found := walkthrough.movers[game.seat]) and found.player
    agent = mover if adviser is None else shown.adviser(adviser)
    if agent is None:
        raise Refusal(404, "no agent on offer has that seat")
    advice = _advice(request, shown, step, adviser or walkthrough.names[game.seat], agent)
    played = following[0].move if following else None
    return payloads.of_advice(advice, played) | {"is_own": agent is mover}


def _advice(request: Request, shown: ShownGame, step: int, name: str, agent: Player) -> Advice:
    def check_wanted() -> None:
        if anyio.from_thread.run(request.is_disconnected):
            raise Refusal(499, "the page has stopped waiting")

    try:
        return shown.walkthrough.advice(step, agent, check_wanted)
    except (Exception, SystemExit) as error:
        if isinstance(error, OspreyError) and not agent.traits.runs_user_code:
            raise Refusal(502, f"{name} gave no advice: {error}") from None
        # The message is left out, since an agent with state could name hidden cards in it.
        raise Refusal(502, f"{name} gave no advice: it raised {type(error).__name__}") from None
