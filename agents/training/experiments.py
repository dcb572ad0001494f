"""Studies made of whole trainings: the spread over seeds, and the best response to an agent."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from agents import run_files
from agents.arena.running.executors import open_pool
from agents.arena.statistics import Estimate
from agents.arena.tournament import Source, tournament
from agents.training.config import TrainConfig
from agents.training.progress import YARDSTICKS, Watcher
from agents.training.run_folder import check_unused
from agents.training.trainer import train
from osprey_env.core.rules import Rules
from osprey_env.core.seeds import seed_for
from osprey_env.support.errors import OspreyError

_TEST_ROUNDS = 4000
_TEST_SEED = seed_for(0, "test")  # The same for every run, so that runs meet the same decks.


def scoring_decks(rules: Rules) -> int:
    return max(_TEST_ROUNDS // rules.usual_rounds, 2)


def train_seeds(
    config: TrainConfig,
    seeds: Sequence[int],
    out: Path,
    *,
    resume: bool = False,
    workers: int = 1,
    cluster: str | None = None,
    command: str | None = None,
) -> Iterator[dict[str, float]]:
    """Train into `out/seed-N`, and give each seed's scores against the yardsticks, in order."""
    if len(set(seeds)) < len(seeds):
        raise OspreyError("a seed is given twice")
    jobs = [
        (dataclasses.replace(config, seed=seed), out.absolute() / f"seed-{seed}") for seed in seeds
    ]
    if not resume:
        for _, folder in jobs:
            check_unused(folder)
    work = functools.partial(_train_and_test, resume=resume, command=command)
    with open_pool(workers, cluster) as pool:
        yield from pool.map(work, jobs)


def _train_and_test(
    job: tuple[TrainConfig, Path], resume: bool, command: str | None
) -> dict[str, float]:
    config, folder = job
    has_begun = resume and (folder / run_files.DESCRIPTION).exists()
    agent, rules = train(config, folder, resume=has_begun, command=command), config.all_rules()[0]
    match = functools.partial(tournament, rules=rules, decks=scoring_decks(rules), seed=_TEST_SEED)
    return {name: match([agent, name]).score_of(0).value for name in YARDSTICKS}


def exploit(
    target: str,
    config: TrainConfig,
    out: Path,
    decks: int,
    resume: bool,
    command: str,
    watcher: Watcher,
) -> tuple[Estimate, int]:
    """Train against `target` alone. Return the score of one side of the result, and the decks."""
    opponent = f"./{target}" if target == "self" else target
    config = dataclasses.replace(config, opponents=(opponent,))
    response = train(config, out, resume=resume, command=command, watcher=watcher)
    entrants: list[Source] = [response, target]
    results = tournament(entrants, config.rules(), decks=decks, seed=_TEST_SEED, schedule="solo")
    return results.score_of(0), results.decks
