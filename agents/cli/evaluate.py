"""The command `osprey evaluate`, which plays a tournament."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from agents.arena.planning.entrants import RuleFlags, checkpoints, named
from agents.arena.tournament import tournament
from agents.cli import flags, terminal
from agents.cli.report import OutputOptions
from agents.players.loading import Source
from osprey_env.core.ruleset.rules import RuleSettings
from osprey_env.support.errors import OspreyError, printable


@dataclasses.dataclass(frozen=True)
class Options(flags.ScaleOptions, OutputOptions, RuleSettings):
    """The arguments of `osprey evaluate`."""

    entrants: tuple[str, ...] = flags.positional(())
    """Built-in names, runs, agent files, py:file.py:Name, sb3:model.zip, cmd:COMMAND, or a+b."""
    names: tuple[str, ...] = ()
    """What to call the entrants, in order."""
    checkpoints: tuple[Path, ...] = ()
    """Also enter all the checkpoints of these runs."""
    schedule: str = "round-robin"
    """round-robin; gauntlet, the first against each; solo, likewise on one side; or cross-play."""
    against: str | None = None
    """In cross-play, the opponent of every team. By default, expert."""
    decks: int | None = None
    """How many decks each group plays. By default 1,000, or up to 1,000,000 if until decided."""
    seed: int | None = None
    """Seeds the decks and all other randomness. By default, the test decks, or those in --out."""
    until_decided: bool = False
    """Play two entrants until one is shown better, or they are shown level."""
    level: float = 0.01
    """With --until-decided, entrants within this of an even score count as level."""
    move_timeout: float | None = None
    """Seconds after which a move forfeits its game."""
    concurrency: int = 1
    """Questions in flight for each entrant that is not built in. Its code must allow threads."""
    out: Path | None = None
    """Store the games in this SQLite file. Later commands play only the missing games."""
    vouch: bool = False
    """Reuse the games in --out without checking the entrants' code, files and moves."""
    logs: Path | None = None
    """Keep the standard error of each cmd: entrant in a file in this folder."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "evaluate", arguments)
    rules = RuleFlags.among(typed)
    entrants = _entrants(options)
    options.prepare(options.out)
    settings = flags.only(tournament, typed | {"entrants": entrants, "rules": rules})
    with terminal.results_only():
        results = tournament(**settings, progress=True)
    options.show(results, options.out)
    files = options.out, options.csv, options.games_csv, options.report
    if any(files) and not options.json:
        names = ", ".join(str(file) for file in files if file)
        print(printable(f"The results are in {names}."), file=sys.stderr)


def _entrants(options: Options) -> dict[str, Source]:
    if options.names and not len(set(options.names)) == len(options.names) == len(options.entrants):
        raise OspreyError(
            f"--names needs {len(options.entrants)} different names, one for each entrant"
        )
    entrants = dict(zip(options.names or named(options.entrants), options.entrants, strict=True))
    everyone: dict[str, Source] = {**entrants}
    for run_folder in options.checkpoints:
        everyone |= checkpoints(run_folder)
    return everyone
