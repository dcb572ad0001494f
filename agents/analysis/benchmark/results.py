"""A benchmark's results, their file, and the references that come with Osprey."""

import dataclasses
import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agents.analysis.benchmark.limits import Standing
from agents.analysis.benchmark.tasks import BENCHMARK_VERSION, DATA, task
from agents.arena.statistics import Estimate
from agents.arena.statistics.methods import aggregate_interval
from osprey_env.support.files import header, read_json, reading
from osprey_env.support.outputs import FileKind, starts_with, writing
from osprey_env.support.settings import validated

REFERENCES = DATA / "references"
RESULT_FILE = FileKind("a benchmark's results", starts_with(rb'\{\s*"format": "osprey-benchmark"'))
_FILE_VERSION = 1
_MAX_BYTES = 100_000_000


@dataclasses.dataclass(frozen=True)
class SeedResult:
    """One seed's result in one task."""

    score: float
    steps: int | None
    weights_hash: str | None
    curve: list[tuple[int, float]]  # Each checkpoint has its steps and its score.


@dataclasses.dataclass(frozen=True)
class TaskResult:
    """A method's result in one task. `docs/benchmark.md` describes the fields."""

    score: float
    score_low: float
    score_high: float
    deck_error: float
    parts: dict[str, float]
    limits: dict[str, Standing]
    seeds: list[SeedResult]


@dataclasses.dataclass(frozen=True)
class MethodResult:
    """One method's results, by task."""

    name: str
    osprey: str  # This version of Osprey measured them.
    tasks: dict[str, TaskResult]
    skipped: dict[str, str]  # It has the reason for each task that could not be played.

    def aggregate_over(self, names: Sequence[str]) -> Estimate:
        """The interquartile mean of the seeds' normalised scores in these tasks."""
        scores, errors = [], []
        for name in names:
            own, normalised = self.tasks[name], task(name).normalised
            scores.append([normalised(seed.score) for seed in own.seeds])
            errors.append(abs(normalised(own.deck_error) - normalised(0)))
        return aggregate_interval(scores, errors)

    def as_dict(self) -> dict[str, Any]:
        """All the results, as `--json` prints them and the result file holds them."""
        aggregate = self.aggregate_over([*self.tasks])._asdict()
        own = json.loads(json.dumps(dataclasses.asdict(self)))  # This makes lists of the tuples.
        described = header("benchmark", _FILE_VERSION) | {"benchmark": BENCHMARK_VERSION}
        return described | own | {"aggregate": aggregate}


def write_result(path: Path, result: MethodResult) -> None:
    with writing(path, RESULT_FILE) as file:
        file.write(json.dumps(result.as_dict()).encode() + b"\n")


def read_result(path: Path) -> MethodResult:
    with reading(path):
        stored = read_json(path, "benchmark", _FILE_VERSION, _MAX_BYTES)
        return validated(
            MethodResult, {name: stored.get(name) for name in MethodResult.__match_args__}
        )


@functools.cache
def references() -> list[MethodResult]:
    """The methods that learn, and then the built-in agents. Each file has some tasks of one."""
    by_name: dict[str, MethodResult] = {}
    for result in map(read_result, sorted(REFERENCES.glob("*.json"))):
        by_name.setdefault(result.name, result).tasks.update(result.tasks)

    def order(result: MethodResult) -> tuple[bool, float]:
        is_fixed = all(len(each.seeds) == 1 for each in result.tasks.values())
        return is_fixed, result.tasks["duel"].score if "duel" in result.tasks else 1

    return sorted(by_name.values(), key=order)
