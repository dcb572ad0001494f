"""The runs of one method, one for each seed."""

import collections
import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from agents import run_files
from agents.players.loading import split_code
from agents.training.config import TrainConfig, is_code, read_config
from agents.training.progress import read_progress
from agents.training.resuming import with_code_as_policy
from agents.training.studies.sweep import folder_of, read_sweep
from agents.user_code.loading import arguments_of, parts_of_code
from osprey_env.core.ruleset.rules import SETTINGS
from osprey_env.support.errors import OspreyError, brief

# These settings can change when one run of a study is resumed by itself.
_CHANGEABLE_ON_RESUME = ("steps", "minutes", "learning_rate")


@dataclasses.dataclass(frozen=True)
class RunGroup:
    """The run folders of one training method, one for each seed."""

    name: str
    runs: Sequence[Path]
    code: str | None = None  # This is the `py:` name of a person's own network, if they gave one.
    # In a sweep, these are the settings that the runs should have.
    planned: TrainConfig | None = None

    @functools.cached_property
    def configs(self) -> list[TrainConfig]:
        """The settings of each run, once all are known to be finished and of one method.

        A run that is unfinished, or was trained differently, would pass for a weak or a lucky seed.
        """
        configs = [_finished_config(run) for run in self.runs]
        for seed, count in collections.Counter(config.seed for config in configs).items():
            if count > 1:
                raise OspreyError(
                    f"{count} runs of {self.name} have the seed {seed}, so they are not independent"
                )
        settings = _settings_of(self.runs[0], configs[0])
        if self.planned:
            settings |= {name: getattr(self.planned, name) for name in _CHANGEABLE_ON_RESUME}
        for run, config in zip(self.runs, configs, strict=True):
            for name, value in _settings_of(run, config).items():
                if value != settings[name]:
                    raise OspreyError(
                        f"the runs of {self.name} are not one method: {run.name} has {name} "
                        f"{brief(value)}, not {brief(settings[name])}"
                    )
        return configs

    def sources(self) -> list[str]:
        """The name by which `load` finds each run's agent, from any working directory."""
        return [
            f"{run.absolute()}" + (f"@{self.code}" if self.code and is_code(config.policy) else "")
            for run, config in zip(self.runs, self.configs, strict=True)
        ]


def _finished_config(run: Path) -> TrainConfig:
    """A run's settings, once it is known to have trained for as long as they say."""
    unfinished = OspreyError(f"{run} has not finished; resume its whole study with train --resume")
    if not (run / run_files.FINAL_AGENT).exists():
        raise unfinished
    config, progress = read_config(run), read_progress(run)
    if config.share_done(progress.steps, progress.seconds) < 1:
        raise unfinished
    # Older releases let a resumed run store a smaller budget than it had already spent.
    if any(config.share_done(check.steps, check.seconds) >= 1 for check in progress.checks[:-1]):
        raise OspreyError(
            f"{run} has trained for longer than its settings say; resume its whole study with "
            f"--steps {progress.steps}"
        )
    return config


def _settings_of(run: Path, config: TrainConfig) -> dict[str, object]:
    """The settings that all the runs of one method must share.

    Of a person's code only the arguments count, since its file may have moved between two runs.
    """
    left_out = ("seed", "device", "mix", *SETTINGS)
    description = run_files.read_description(run)
    workers = max(
        start.get("workers", 1) for start in (description, *description.get("resumed", ()))
    )
    return {"rules": config.all_rules(), "workers": workers} | {
        name: arguments_of(value) if is_code(value) else value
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


def groups_in(folder: str, name: str, *, is_alone: bool) -> list[RunGroup]:
    """Find the methods in a folder that holds several seeds, a sweep or one run.

    A `@py:` after the folder gives the code of its networks. A sweep's methods are named by their
    settings, after the folder's `name` unless that `is_alone`.
    """
    where, code = split_code(folder)
    out = Path(os.path.expanduser(where))
    if sweep := read_sweep(out):
        prefix = "" if is_alone else f"{name.rstrip('/')}/"
        groups = [
            RunGroup(
                prefix + each,
                seed_folders(folder_of(out, each), sweep.seeds),
                code,
                with_code_as_policy(config),
            )
            for each, config in sweep.grid().items()
        ]
    elif seeds := seeds_in(out):
        groups = [RunGroup(name, seed_folders(out, seeds), code)]
    elif (out / run_files.DESCRIPTION).exists():
        groups = [RunGroup(name, [out], code)]
    else:
        raise OspreyError(f"{where} is not a folder that osprey train made, nor any other agent")
    if code and not any(is_code(each.policy) for group in groups for each in group.configs):
        raise OspreyError(f"{where} has Osprey's own layers, which take no {code}")
    networks = {
        parts_of_code(each.planned.policy)[:2]
        for each in groups
        if each.planned and is_code(each.planned.policy)
    }
    if code and len(networks) > 1:
        raise OspreyError(
            f"{where} varies the code of its networks, so name each of its folders with its own"
        )
    return groups
