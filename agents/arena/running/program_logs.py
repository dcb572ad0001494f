"""Keeping the standard error of a tournament's programs."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from agents.arena.planning.entrants import Entry
from agents.players.programs.program import Program
from agents.players.wrappers.wrapper import Wrapper
from osprey_env.core.players.player import Player
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import reading

_LONGEST_NAME = 60


@contextlib.contextmanager
def logging_programs(folder: Path, entries: Sequence[Entry]) -> Iterator[None]:
    """Give each entrant that has a program a log in the folder, named by its place and its name."""
    logs: dict[Program, Path] = {}
    for place, (entrant, player) in enumerate(entries, 1):
        name = re.sub(r"\W+", "-", entrant.name).strip("-")[:_LONGEST_NAME]
        logs |= dict.fromkeys(_programs_in(player), folder.absolute() / f"{place}-{name}.log")
    if not logs:
        raise OspreyError("logs would have no effect, because no entrant is a cmd: program")
    with reading(folder, "write"):
        folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        for program, log in logs.items():
            stack.enter_context(program.logging_to(log))
        yield


def _programs_in(player: Player) -> Iterator[Program]:
    for member in player.members:
        if isinstance(member, Wrapper):
            yield from _programs_in(member.inner)
        elif isinstance(member, Program):
            yield member
