"""The command `osprey openenv`, which serves the game in words to OpenEnv's clients."""

import dataclasses
import functools
import os
from collections.abc import Sequence

from agents.cli import flags
from agents.cli.listening import listen
from agents.players.loading import load
from osprey_env.core.ruleset.rules import RuleSettings
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import missing_extra
from osprey_env.text import TextGame

MAX_SESSIONS = 1024


@dataclasses.dataclass(frozen=True)
class Options(RuleSettings):
    """The arguments of `osprey openenv`."""

    opponent: str = "expert"
    """The agent in the other seats; or self, to have the client play every seat."""
    partner: str | None = None
    """The agent in the seats of the client's partners. By default it is the opponent."""
    seat: int | None = None
    """The client's seat. By default it is drawn for each game."""
    tries: int = 2
    """How often one move is asked for, if the answers are bad."""
    on_failure: str = "forfeit"
    """What follows the last bad answer: forfeit, or a random move."""
    whole_positions: bool = False
    """Give the rules and the whole position in every prompt."""
    sessions: int = 64
    """How many clients may play at once, up to 1,024."""
    port: int = 8000
    """The port of 127.0.0.1 to listen on. 0 takes any free port."""


def run(arguments: Sequence[str]) -> None:
    options, _ = flags.parse(Options, "openenv", arguments)
    sessions = whole_number("sessions", options.sessions, 1, MAX_SESSIONS)
    new_game = functools.partial(
        TextGame,
        options.rules(),
        None if options.opponent == "self" else load(options.opponent),
        partner=None if options.partner is None else load(options.partner),
        **{
            name: getattr(options, name)
            for name in ("seat", "tries", "on_failure", "whole_positions")
        },
    )
    new_game().close()  # This refuses a bad setting now, and not at the first client.
    os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
    try:
        import uvicorn  # noqa: PLC0415 (an extra)

        from agents.web.openenv_app import MAX_MESSAGE_BYTES, make_app  # noqa: PLC0415
    except ImportError:
        raise missing_extra("OpenEnv", "openenv") from None
    app = make_app(new_game, sessions)
    config = uvicorn.Config(app, log_level="warning", ws_max_size=MAX_MESSAGE_BYTES)
    uvicorn.Server(config).run([listen("127.0.0.1", options.port)])
