"""The command `osprey serve`, which serves the browser table."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

from agents.arena.results.saved_games import saved_games
from agents.cli import flags
from agents.cli.listening import listen
from agents.players.loading import load
from osprey_env.core.ruleset.rules import Rules, RuleSettings
from osprey_env.core.seeds import MAX_SEED
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import missing_extra

_CHECKED_GAMES = 200  # A file is refused at the start if one of its first games is damaged.


@dataclasses.dataclass(frozen=True)
class Options(RuleSettings):
    """The arguments of `osprey serve`."""

    agents: tuple[str, ...] = flags.positional(
        ("champion", "ppo", "expert", "greedy", "random", "nash")
    )
    """The agents on offer. The page can load no other."""
    records: tuple[Path, ...] = ()
    """Files of records, or tournaments' results, whose games the page lists and reviews."""
    games: tuple[Path, ...] = ()
    """Files of definitions, whose games the page offers beside the built-in ones and --variant."""
    seed: int | None = None
    """Seeds the decks and all other randomness; by default, new games each time."""
    host: str = "127.0.0.1"
    """The address to listen on. Whoever can reach it can play."""
    port: int = 8000
    """The port to listen on. 0 takes any free port."""


def run(arguments: Sequence[str]) -> None:
    options, _ = flags.parse(Options, "serve", arguments)
    try:
        import uvicorn  # noqa: PLC0415 (an extra)

        from agents.web.app import make_app  # noqa: PLC0415
        from agents.web.lobby import Lobby  # noqa: PLC0415
    except ImportError:
        raise missing_extra("serving", "web") from None
    if options.seed is not None:
        whole_number("seed", options.seed, 0, MAX_SEED)
    for path in options.records:
        list(itertools.islice(saved_games(path), _CHECKED_GAMES))
    games = [*map(Rules.from_file, options.games)]
    offered = {name: load(name) for name in options.agents}
    lobby = Lobby(offered, options.rules(), options.seed, options.records, games)
    for player in lobby.agents.values():
        player.start(lobby.rules)
    lobby.warm_up()
    listener = listen(options.host, options.port)
    config = uvicorn.Config(make_app(lobby, options.host), log_level="warning")
    uvicorn.Server(config).run([listener])
