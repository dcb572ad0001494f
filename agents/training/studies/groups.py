"""The runs of one method, one for each seed."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from agents import run_files
from agents.arena.entrants import named
from agents.players.loading import split_code
from agents.training.config import TrainConfig, is_code, read_config
from agents.training.studies.sweep import folder_of, read_sweep
from osprey_env.support.checks import checked_path
from osprey_env.support.errors import OspreyError, brief


@dataclasses.dataclass(frozen=True)
class Group:
    name: str
    runs: Sequence[Path]
    code: str | None = None  # Of a person's own network, if they have named it.

    @classmethod
    def of_seeds(cls, name: str, out: Path, seeds: Sequence[int], code: str | None) -> "Group":
        return cls(name, [seed_folder(out, seed) for seed in seeds], code)

    def configs(self) -> list[TrainConfig]:
        """An unfinished run would pass for a weak seed, so it is refused."""
        for run in self.runs:
            if not (run / run_files.FINAL_AGENT).exists():
                raise OspreyError(f"the run in {run} has not finished; go on with train --resume")
        return [read_config(run) for run in self.runs]

    def sources(self) -> list[str]:
        """For `load`, in any process."""
        return [
            f"{run.absolute()}" + (f"@{self.code}" if self.code and is_code(config.policy) else "")
            for run, config in zip(self.runs, self.configs(), strict=True)
        ]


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
                Group.of_seeds(prefix + each, folder_of(out, each), sweep.seeds, code)
                for each in sweep.grid()
            ]
        elif seeds := seeds_in(out):
            own = [Group.of_seeds(name, out, seeds, code)]
        elif (out / run_files.DESCRIPTION).exists():
            own = [Group(name, [out], code)]
        else:
            raise OspreyError(f"{where} is not a folder that osprey train --seeds made")
        if code and not any(is_code(each.policy) for group in own for each in group.configs()):
            raise OspreyError(f"{where} has Osprey's own layers, which take no {code}")
        groups += own
    return groups
