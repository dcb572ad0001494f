"""Training methods once for each seed."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from agents import run_files
from agents.arena.running.executors import Pool
from agents.training.config import TrainConfig
from agents.training.run import train
from agents.training.storage.run_folder import check_unused
from agents.training.studies.groups import seed_folder
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import reading

Job = tuple[TrainConfig, Path]


def jobs_for(methods: Mapping[Path, TrainConfig], seeds: Sequence[int], resume: bool) -> list[Job]:
    """Every method gets its first seed before any gets a second, so a fault shows early."""
    if len(set(seeds)) < len(seeds):
        raise OspreyError("a seed is given twice")
    jobs = [
        (dataclasses.replace(config, seed=seed), seed_folder(out.absolute(), seed))
        for seed in seeds
        for out, config in methods.items()
    ]
    for _, folder in () if resume else jobs:
        check_unused(folder)
    return jobs


def train_all(jobs: Sequence[Job], pool: Pool, command: str | None = None) -> Iterator[None]:
    """It yields as each run finishes."""
    for _, folder in jobs:  # So that a resumed study knows its seeds, begun or not.
        with reading(folder, "write"):
            folder.mkdir(parents=True, exist_ok=True)
    yield from pool.map(functools.partial(_train, command=command), jobs)


def _train(job: Job, command: str | None) -> None:
    """A cluster may run a job again after losing its worker, so it goes on from what it finds."""
    config, folder = job
    train(config, folder, resume=(folder / run_files.DESCRIPTION).exists(), command=command)
