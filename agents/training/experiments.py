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
from agents.training.run import train
from agents.training.run_folder import check_unused
from osprey_env.core.rules import Rules
from osprey_env.core.seeds import seed_for
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import reading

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
    for _, folder in jobs:  # So that a resumed study knows its seeds, begun or not.
        with reading(folder, "write"):
            folder.mkdir(parents=True, exist_ok=True)
    work = functools.partial(_train_and_test, command=command)
    with open_pool(workers, cluster) as pool:
        yield from pool.map(work, jobs)


def _train_and_test(job: tuple[TrainConfig, Path], command: str | None) -> dict[str, float]:
    """A cluster may run a job again after losing its worker, so it goes on from what it finds."""
    config, folder = job
    has_begun = (folder / run_files.DESCRIPTION).exists()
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
    workers: int,
) -> tuple[Estimate, int]:
    """Train against `target` alone. Return the score of one side of the result, and the decks."""
    opponent = f"./{target}" if target == "self" else target
    for name in ("opponents", "mix"):
        if getattr(config, name) not in (getattr(TrainConfig, name), (opponent,)):
            raise OspreyError(f"a best response has one opponent and one game: drop {name}")
    config = dataclasses.replace(config, opponents=(opponent,))
    response = train(config, out, resume=resume, workers=workers, command=command, watcher=watcher)
    entrants: list[Source] = [response, target]
    results = tournament(entrants, config.rules(), decks=decks, seed=_TEST_SEED, schedule="solo")
    for fault in results.faults:  # Its forfeits would pass for the response's skill.
        raise OspreyError(
            f"{fault['entrant']} forfeited {fault['count']:,} games: {fault['example']}"
        )
    return results.score_of(0), results.decks
