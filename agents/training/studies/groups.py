"""The runs of one method, one for each seed."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from agents import run_files
from agents.arena.entrants import named
from agents.players.loading import split_code
from agents.training.config import TrainConfig, is_code, read_config
from agents.training.studies.sweep import folder_of, read_sweep
from osprey_env.core.ruleset.rules import SETTINGS
from osprey_env.support.checks import checked_path
from osprey_env.support.errors import OspreyError, brief

_MAY_DRIFT = ("steps", "minutes", "learning_rate")  # When a run is resumed by itself.


@dataclasses.dataclass(frozen=True)
class Group:
    name: str
    runs: Sequence[Path]
    code: str | None = None  # Of a person's own network, if they have named it.
    planned: TrainConfig | None = None  # In a sweep.

    @functools.cached_property
    def configs(self) -> list[TrainConfig]:
        """A run that is unfinished, or trained otherwise, would pass for a weak or lucky seed."""
        for run in self.runs:
            if not (run / run_files.FINAL_AGENT).exists():
                raise OspreyError(
                    f"{run} has not finished; resume its whole study with train --resume"
                )
        configs = [read_config(run) for run in self.runs]
        settings = _settings_of(configs[0])
        if self.planned:
            settings |= {name: getattr(self.planned, name) for name in _MAY_DRIFT}
        for run, config in zip(self.runs, configs, strict=True):
            for name, value in _settings_of(config).items():
                if value != settings[name]:
                    raise OspreyError(
                        f"the runs of {self.name} are not one method: {run.name} has {name} "
                        f"{brief(value)}, not {brief(settings[name])}"
                    )
        return configs

    def sources(self) -> list[str]:
        """For `load`, in any process."""
        return [
            f"{run.absolute()}" + (f"@{self.code}" if self.code and is_code(config.policy) else "")
            for run, config in zip(self.runs, self.configs, strict=True)
        ]


def _settings_of(config: TrainConfig) -> dict[str, object]:
    """Those that make a method. Code may have moved between one run and the next."""
    left_out = ("seed", "device", "mix", *SETTINGS)
    return {"rules": config.all_rules()} | {
        name: "its own code" if is_code(value) else value
        for name, value in vars(config).items()
        if name not in left_out
    }


def seed_folders(out: Path, seeds: Sequence[int]) -> list[Path]:
    return [seed_folder(out, seed) for seed in seeds]


def seed_folder(out: Path, seed: int) -> Path:
    return out / f"seed-{seed}"


def seeds_in(out: Path) -> list[int]:
    names = (path.name.removeprefix("seed-") for path in out.glob("seed-*"))
    return sorted(int(name) for name in names if name.isdecimal())


def groups_in(folders: Sequence[str | os.PathLike[str]]) -> list[Group]:
    """A folder holds seeds, a sweep or one run. A `@py:` after it names its networks' code."""
    if isinstance(folders, str) or not isinstance(folders, Sequence) or not folders:
        raise OspreyError(f"give a list of folders made with --seeds, not {brief(folders)}")
    groups = []
    for name, folder in named(folders).items():
        where, code = split_code(str(checked_path("a folder", folder)))
        out, name = Path(where).expanduser(), split_code(name)[0]
        if sweep := read_sweep(out):
            prefix = f"{name.rstrip('/')}/" if len(folders) > 1 else ""
            own = [
                Group(prefix + each, seed_folders(folder_of(out, each), sweep.seeds), code, config)
                for each, config in sweep.grid().items()
            ]
        elif seeds := seeds_in(out):
            own = [Group(name, seed_folders(out, seeds), code)]
        elif (out / run_files.DESCRIPTION).exists():
            own = [Group(name, [out], code)]
        else:
            raise OspreyError(f"{where} is not a folder that osprey train --seeds made")
        if code and not any(is_code(each.policy) for group in own for each in group.configs):
            raise OspreyError(f"{where} has Osprey's own layers, which take no {code}")
        groups += own
    return groups
