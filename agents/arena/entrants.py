"""From what a caller enters to the entrants of a plan, and their players."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agents.arena.plan import MAX_ENTRANTS, Entrant
from agents.arena.timing.timed import Timed
from agents.players.loading import Source, is_code_alone, load_player, split_code
from agents.run_files import checkpoints_of, steps_of
from osprey_env.core.players.adapters import name_of
from osprey_env.core.players.player import Player
from osprey_env.support.checks import checked_path, whole_number
from osprey_env.support.errors import OspreyError, brief


class Entry(NamedTuple):
    entrant: Entrant
    player: Player


def enter(
    given: Sequence[Source] | Mapping[str, Source], fewest: int = 2, *, is_timed: bool = False
) -> list[Entry]:
    if isinstance(given, str) or not isinstance(given, Sequence | Mapping):
        raise OspreyError(f"entrants must be a list or a dict, not {brief(given)}")
    whole_number("the number of entrants", len(given), fewest, MAX_ENTRANTS)
    entries = []
    for name, source in (given if isinstance(given, Mapping) else named(given)).items():
        player = load_entrant(str(name), source, is_timed=is_timed)
        text = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        steps = steps_of(Path(split_code(text)[0])) if text else None
        entries.append(Entry(Entrant(str(name), text, player.weights_hash, steps), player))
    return entries


def load_entrant(name: str, source: Source, *, is_timed: bool) -> Player:
    """Under a time limit, `py:` code runs only in a process that ends with all that it starts."""
    if is_timed and isinstance(source, str) and is_code_alone(source):
        return Timed(None, source, name)
    return load_player(f"entrant {brief(name)}", source)


def checkpoints(run: str | os.PathLike[str]) -> dict[str, str | Path]:
    """All the checkpoints of a run folder, as a dict of entrants for `tournament`.

    A `@py:` that names the run's own network applies to each of them.
    """
    folder, code = split_code(str(checked_path("the run", run)))
    found = checkpoints_of(Path(folder))
    if not found:
        raise OspreyError(f"{folder} is not a run folder with checkpoints")
    name = folder if code else os.fspath(run)
    return {f"{name}@{steps_of(path)}": f"{path}@{code}" if code else path for path in found}


def named(sources: Sequence[Source]) -> dict[str, Source]:
    """A name for each entrant: what was typed, or its class's, with a number if that repeats."""
    by_name: dict[str, Source] = {}
    for source in sources:
        name = stem = (
            os.fspath(source) if isinstance(source, str | os.PathLike) else name_of(source)
        )
        copies = 1
        while name in by_name:
            copies += 1
            name = f"{stem} ({copies})"
        by_name[name] = source
    return by_name
