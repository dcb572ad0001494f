"""A grid of training settings, and the file that lets it resume."""

import dataclasses
import itertools
import math
import re
import shlex
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

from agents import run_files
from agents.training.config import (
    TrainConfig,
    names_command,
    refuse_stored_paths,
    runs_code,
    with_league_of_checkpoints,
)
from osprey_env.core.ruleset.rules import SETTINGS
from osprey_env.support.errors import OspreyError, brief, hint
from osprey_env.support.files import header, read_json, reading, write_json
from osprey_env.support.settings import overridden, parse_value, validated

DESCRIPTION = "sweep.json"
MAX_GROUPS = 64
_VERSION = 2  # Version 1 has no `league_steps`.
_FIELDS = {field.name: field for field in dataclasses.fields(TrainConfig)}


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A grid search: a base config, the values of the settings that vary, and the seeds."""

    config: TrainConfig
    vary: dict[str, list[str]]  # It holds each setting's values as they were typed.
    seeds: list[int]
    # It is true if Osprey 0.2.0 began the sweep, and the sweep varies `checkpoint_steps`.
    league_follows_checkpoints: bool = False

    def __post_init__(self) -> None:
        for name in self.vary:
            if name not in _FIELDS:
                raise OspreyError(f"there is no setting {brief(name)} to vary{hint(name, _FIELDS)}")
            if name == "seed":
                raise OspreyError("to vary the seed, use --seeds")
            if name in (*SETTINGS, "mix"):
                raise OspreyError(
                    f"methods are compared under one set of rules, so {name} cannot vary"
                )
        if not 1 <= (count := math.prod(map(len, self.vary.values()))) <= MAX_GROUPS:
            raise OspreyError(f"a sweep has from 1 to {MAX_GROUPS} combinations, not {count:,}")
        if len(set(self.grid().values())) < count:
            raise OspreyError("a value is given twice in --vary")

    def grid(self) -> dict[str, TrainConfig]:
        """Each combination's settings, by its name."""
        grid = {}
        for values in itertools.product(*self.vary.values()):
            typed = dict(zip(self.vary, values, strict=True))
            changes = {name: _value_of(name, text) for name, text in typed.items()}
            name = ",".join(f"{name}={text}" for name, text in typed.items())
            grid[name] = TrainConfig(**overridden(vars(self.config), changes))
            if self.league_follows_checkpoints:
                grid[name] = with_league_of_checkpoints(grid[name])
        return grid

    def joined(self, stored: "Sweep", out: Path) -> "Sweep":
        """Merge this sweep with the `stored` one in `out`, in order to resume that.

        The result has the seeds of both, and keeps each stored value whose training has begun.
        """
        if self.vary.keys() != stored.vary.keys():
            raise OspreyError(f"the sweep varies {' and '.join(stored.vary)}, which cannot change")
        combinations = zip(itertools.product(*stored.vary.values()), stored.grid(), strict=True)
        pattern = f"*/{run_files.PROGRESS}"
        begun = [values for values, name in combinations if any(folder_of(out, name).glob(pattern))]
        vary = {}
        for place, name in enumerate(stored.vary):
            by_value: dict[str, str] = {}
            for text in (*(values[place] for values in begun), *self.vary[name]):
                if runs_code(text) and text not in self.vary[name]:
                    raise OspreyError(
                        f"the sweep uses {text}; if you trust that, name it in --vary"
                    )
                by_value.setdefault(repr(_value_of(name, text)), text)
            vary[name] = list(by_value.values())
        seeds = list(dict.fromkeys(stored.seeds + self.seeds))
        return dataclasses.replace(stored, config=self.config, vary=vary, seeds=seeds)

    def save(self, out: Path) -> None:
        with reading(out, "write"):
            out.mkdir(parents=True, exist_ok=True)
        write_json(out / DESCRIPTION, header("sweep", _VERSION) | dataclasses.asdict(self))


def folder_of(out: Path, name: str) -> Path:
    """The folder that holds the runs of one combination of settings."""
    return out / urllib.parse.quote(name.replace(" ", "_"), safe="=,")


def read_sweep(out: Path) -> Sweep | None:
    if not (out / DESCRIPTION).exists():
        return None
    with reading(out / DESCRIPTION):
        stored = read_json(out / DESCRIPTION, "sweep", _VERSION, run_files.MAX_DESCRIPTION_BYTES)
        refuse_stored_paths(stored.get("config"))
        sweep = validated(
            Sweep, {name: stored[name] for name in stored.keys() & Sweep.__match_args__}
        )
    if stored["version"] == 1:
        config = with_league_of_checkpoints(sweep.config)
        return Sweep(config, sweep.vary, sweep.seeds, "checkpoint_steps" in sweep.vary)
    return sweep


def parse_vary(words: Sequence[str]) -> dict[str, list[str]]:
    """Parse words such as `entropy=0,0.01`. Values that hold commas are separated by semicolons."""
    vary: dict[str, list[str]] = {}
    for word in words:
        name, _, text = word.partition("=")
        values = [" ".join(value.split()) for value in text.split(";" if ";" in text else ",")]
        if not all(values):
            raise OspreyError(f"--vary takes values as in entropy=0,0.01,0.05, not {brief(word)}")
        if (name := name.strip().replace("-", "_")) in vary:
            raise OspreyError(f"--vary names {name} twice")
        vary[name] = values
    return vary


def _value_of(name: str, text: str) -> object:
    if name == "layers":
        return [*map(parse_value, re.split("[ x]+", text))]
    if name == "opponents":
        return _words_in(text) if names_command(text) else text.split()
    if "str" in str(_FIELDS[name].type):
        return text
    value = parse_value(text)
    return int(value) if type(value) is float and value.is_integer() else value


def _words_in(text: str) -> list[str]:
    """A command has spaces of its own, so it stands in quotes."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise OspreyError(f"cannot split {brief(text)} into opponents: {error}") from None
