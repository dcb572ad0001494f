"""A training method as a list of seeds, each of which is a run of Osprey's or any other agent."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from agents import run_files
from agents.arena.planning.entrants import named
from agents.players.loading import BUILT_IN, Source, load_player, split_code
from agents.players.wrappers import mixed
from agents.training.config import TrainConfig
from agents.training.progress import CheckpointScores, Progress, read_progress
from agents.training.studies.groups import RunGroup, groups_in
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import CLASSIC, Rules
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, brief

MAX_SEEDS = 1000

GivenSeed: TypeAlias = Source | Mapping[int, Source]  # A mapping has checkpoints by their steps.
GivenMethod: TypeAlias = GivenSeed | Sequence[GivenSeed]


@dataclasses.dataclass(frozen=True, eq=False)
class Seed:
    """One independent result of a method."""

    agent: Source
    checkpoints: Mapping[int, Source] = dataclasses.field(default_factory=dict)
    # A run of Osprey's has these two.
    run: Path | None = None
    config: TrainConfig | None = None

    @functools.cached_property
    def player(self) -> Player:
        return load_player("a seed", self.agent)

    @functools.cached_property
    def progress(self) -> Progress | None:
        return read_progress(self.run) if self.run else None

    @property
    def checks(self) -> list[CheckpointScores]:
        return self.progress.checks if self.progress else []

    @property
    def trained_on(self) -> Sequence[Rules]:
        """The rules that it was trained under, if those are known."""
        return self.config.all_rules() if self.config else self.player.identity.rules


@dataclasses.dataclass(frozen=True)
class Method:
    """The seeds of one method. Those that are runs must differ in nothing but their seed."""

    name: str
    seeds: Sequence[Seed]

    def __post_init__(self) -> None:
        whole_number(f"the number of seeds of {self.name}", len(self.seeds), 1, MAX_SEEDS)
        if runs := [seed.run for seed in self.seeds if seed.run]:
            _ = RunGroup(self.name, runs).configs

    @classmethod
    def of_runs(cls, group: RunGroup, suffix: str = "") -> "Method":
        seeds = []
        for run, config, source in zip(group.runs, group.configs, group.sources(), strict=True):
            ending = source.removeprefix(str(run.absolute())) + suffix
            paths = run_files.checkpoints_of(run.absolute())
            checkpoints = {run_files.steps_of(path) or 0: f"{path}{ending}" for path in paths}
            seeds.append(Seed(source + suffix, checkpoints, run, config))
        return cls(group.name, seeds)

    @property
    def numbers(self) -> list[int]:
        """Each run's seed. Other agents are numbered by their place."""
        return [seed.config.seed if seed.config else at for at, seed in enumerate(self.seeds)]


def methods_in(given: Sequence[Source] | Mapping[str, GivenMethod]) -> list[Method]:
    """Read the first argument of `compare`. A sweep's folder holds several methods."""
    if isinstance(given, str) or not isinstance(given, Sequence | Mapping) or not given:
        raise OspreyError(f"give a list or a dict of methods, not {brief(given)}")
    methods = []
    for name, method in (given if isinstance(given, Mapping) else named(given)).items():
        if _is_folder(method) or _is_unknown(method):
            methods += _methods_in_folder(method, str(name), is_alone=len(given) == 1)
        else:
            methods.append(Method(str(name), seeds_of(method)))
    return methods


def seeds_of(given: GivenMethod) -> list[Seed]:
    """The seeds in a list, or in anything that a list of seeds can hold."""
    seeds = []
    listed: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    for each in listed:
        if isinstance(each, Mapping):
            seeds.append(_with_checkpoints(each))
        elif _is_folder(each) and each not in BUILT_IN:
            method, *others = _methods_in_folder(each, os.fspath(each), is_alone=False)
            if others:
                raise OspreyError(f"{each} holds a sweep, so name one of the methods in it")
            seeds += method.seeds
        else:
            seeds.append(Seed(each))
    return seeds


def shared_rules(methods: Sequence[Method]) -> Rules:
    """The rules that all the seeds trained under. One with a mix counts as its first rules."""
    trained = [seed.trained_on for method in methods for seed in method.seeds]
    first, *others = dict.fromkeys(own[0] for own in trained if own) or [CLASSIC]
    if others:
        raise OspreyError(
            f"the runs trained under different rules ({first}; {others[0]}), "
            "so give the rules to compare them under, starting with the variant"
        )
    return first


def _is_folder(given: Any) -> bool:
    if not isinstance(given, str | os.PathLike):
        return False
    path = split_code(os.fspath(given).removesuffix(mixed.SUFFIX))[0]
    return os.path.isdir(os.path.expanduser(path))


def _is_unknown(given: object) -> bool:
    """Whether this is a plain name that is neither a path nor a built-in agent."""
    is_plain = isinstance(given, str) and not {*":+@"} & {*given}
    return is_plain and given not in BUILT_IN and not os.path.exists(os.path.expanduser(str(given)))


def _methods_in_folder(given: Any, name: str, *, is_alone: bool) -> list[Method]:
    text = os.fspath(given)
    plain = text if os.path.exists(text) else text.removesuffix(mixed.SUFFIX)
    groups = groups_in(plain, split_code(name)[0], is_alone=is_alone)
    return [Method.of_runs(group, text.removeprefix(plain)) for group in groups]


def _with_checkpoints(given: Mapping[int, Source]) -> Seed:
    if not given:
        raise OspreyError("a seed has no checkpoint")
    last = max(whole_number("a checkpoint's steps", steps, 0, 10**12) for steps in given)
    return Seed(given[last], given)
