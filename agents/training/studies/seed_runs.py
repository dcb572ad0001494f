"""Training methods once for each seed."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from agents import run_files
from agents.arena.running.executors import Pool
from agents.training.config import TrainConfig, read_config
from agents.training.progress import read_progress
from agents.training.resuming import resumed_config
from agents.training.run import train
from agents.training.storage.run_folder import RunFolder, check_unused
from agents.training.studies.groups import seed_folder
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import reading

Job = tuple[TrainConfig, Path]


def jobs_for(methods: Mapping[Path, TrainConfig], seeds: Sequence[int], resume: bool) -> list[Job]:
    """List a run for each method and seed.

    Every method gets its first seed before any gets a second, so that a broken one fails early.
    """
    if len(set(seeds)) < len(seeds):
        raise OspreyError("a seed is given twice")
    jobs = [
        (dataclasses.replace(config, seed=seed), seed_folder(out.absolute(), seed))
        for seed in seeds
        for out, config in methods.items()
    ]
    for config, folder in jobs:
        if not resume:
            check_unused(folder)
        elif _has_begun(folder):
            _check_budget(folder, resumed_config(read_config(folder), config))
    if resume and not all((folder / run_files.FINAL_AGENT).exists() for _, folder in jobs):
        for config, folder in jobs:
            if _has_begun(folder) and read_config(folder).learning_rate != config.learning_rate:
                raise OspreyError(
                    "a study's learning rate can change only once all its seeds have finished, "
                    "since they would otherwise not be one method"
                )
    return jobs


def _has_begun(folder: Path) -> bool:
    return (folder / run_files.PROGRESS).exists()


def _check_budget(run: Path, asked: TrainConfig) -> None:
    """Refuse a budget that a run has already passed, since it would be compared unfairly."""
    stored, progress = read_config(run), read_progress(run)
    shares = [each.share_done(progress.steps, progress.seconds) for each in (stored, asked)]
    if shares[1] > max(shares[0], 1):
        raise OspreyError(f"{run} has already trained for longer than that")


def train_all(jobs: Sequence[Job], pool: Pool, command: str | None = None) -> Iterator[None]:
    """Train all the jobs in the pool, and yield once for each run that finishes."""
    # Every run is set up first. A study that is stopped then resumes with all its seeds, and with
    # its latest settings.
    for config, folder in jobs:
        with reading(folder, "write"):
            folder.mkdir(parents=True, exist_ok=True)
        if _has_begun(folder):
            with (run := RunFolder(folder)).locked():
                asked, progress = resumed_config(read_config(folder), config), read_progress(folder)
                if asked.share_done(progress.steps, progress.seconds) < 1:
                    run.change_config(asked)
    yield from pool.map(functools.partial(_train, command=command), jobs)


def _train(job: Job, command: str | None) -> None:
    """Train one job, and resume it if it has begun: a cluster reruns a job whose worker is lost."""
    config, folder = job
    train(config, folder, resume=(folder / run_files.DESCRIPTION).exists(), command=command)
