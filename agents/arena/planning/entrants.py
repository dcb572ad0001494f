"""Loading and naming a tournament's entrants, and choosing the rules that they play by."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from agents.arena.planning.plan import MAX_ENTRANTS, Entrant
from agents.arena.running.time_limits import TimedPlayer
from agents.players.loading import (
    BUILT_IN,
    Source,
    is_code_alone,
    load_player,
    partners_in,
    split_code,
)
from agents.players.solving.endgame import base_source
from agents.players.wrappers import mixed
from agents.players.wrappers.team import JOINT
from agents.run_files import checkpoints_of, latest_if_unfinished, steps_of
from osprey_env.core.players.adapters import name_of
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import CLASSIC, SETTINGS, Rules, RuleSettings
from osprey_env.support.checks import checked_path, whole_number
from osprey_env.support.errors import OspreyError, brief


class Entry(NamedTuple):
    """An entrant's stored description, with the player that makes its moves."""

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
        path = Path(split_code(base_source(text or ""))[0])
        steps = steps_of(latest_if_unfinished(path) or path) if text else None
        entries.append(Entry(Entrant(str(name), text, player.identity.weights_hash, steps), player))
    return entries


def load_entrant(name: str, source: Source, *, is_timed: bool) -> Player:
    """Under a time limit, `py:` code runs only in a process that ends with all that it starts."""
    if is_timed and isinstance(source, str) and is_code_alone(source):
        return TimedPlayer(source, name)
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
        is_text = isinstance(source, str | os.PathLike)
        name = stem = _with_steps(os.fspath(source)) if is_text else name_of(source)  # type: ignore[arg-type]
        copies = 1
        while name in by_name:
            copies += 1
            name = f"{stem} ({copies})"
        by_name[name] = source
    return by_name


def _with_steps(source: str) -> str:
    """The source, with each unfinished run in it named as its checkpoint is, such as `run@4096`."""
    names = []
    for text in partners_in(source, os.path.exists):
        base = base_source(text)
        path = split_code(base.removesuffix(mixed.SUFFIX))[0]
        checkpoint = None if path in BUILT_IN else latest_if_unfinished(Path(path))
        name = base.replace(path, f"{path}@{steps_of(checkpoint)}", 1) if checkpoint else base
        names.append(text.removesuffix(base) + name)
    return JOINT.join(names)


class RuleFlags(dict[str, Any]):
    """The settings of the rules that were typed, which change the default rules."""

    @classmethod
    def among(cls, typed: Mapping[str, Any]) -> "RuleFlags":
        return cls({name: typed[name] for name in typed.keys() & SETTINGS})

    def applied_to(self, rules: Rules) -> Rules:
        """A variant brings its own settings, and a number of players its own teams."""
        if "variant" in self or rules == CLASSIC:
            return RuleSettings().rules(**self)
        return rules.rules(**({"teams": None} if "players" in self else {}) | self)


def rules_for(players: Iterable[tuple[str, Player]], flags: Rules | RuleFlags) -> Rules:
    """The given rules, or else those that the trained ones among the named players share."""
    if isinstance(flags, Rules):
        return flags
    trained = [
        (member.identity.source or name, [*map(flags.applied_to, member.identity.rules)])
        for name, player in players
        for member in player.members
        if member.identity.rules
    ]
    usual = flags.applied_to(CLASSIC) if not trained else CLASSIC
    first, shared = trained[0] if trained else ("", [usual])
    for name, own in trained:
        if not (still_shared := [rules for rules in shared if rules in own]):
            raise OspreyError(
                f"{first} was trained for {shared[0]}, but {name} for {own[0].beside(shared[0])}. "
                "Give the rules to play by, such as --players or --variant"
            )
        shared = still_shared
    return usual if usual in shared else shared[0]
