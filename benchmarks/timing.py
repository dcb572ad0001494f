"""What both sides of the benchmark share. It imports nothing that the peers' environment lacks.

A measure is an iterator of measurements, one for each of its turns.
"""

import json
import random
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pettingzoo import AECEnv

Measurement = float | list[float]

WARM_UP, SLICE = 0.1, 0.2  # A turn runs untimed, and then timed, for these many seconds.


def rates(work: Callable[[], int]) -> Iterator[float]:
    """Yield the units of work done in a second. Each call of `work` returns how many it did.

    A turn starts untimed: after a sleep the caches are cold, and threads may share one core.
    """
    work()
    while True:
        _rate(work, WARM_UP)
        yield _rate(work, SLICE)


def _rate(work: Callable[[], int], seconds: float) -> float:
    done, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        done += work()
    return done / (time.perf_counter() - start)


def agent_iter_rates(env: "AECEnv") -> Iterator[float]:
    """Time PettingZoo's usual loop. Only decisions count, and not the steps of finished agents."""

    def one_game() -> int:
        env.reset()
        decisions = 0
        for _ in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(random.choice(seen["action_mask"].nonzero()[0].tolist()))
                decisions += 1
        return decisions

    return rates(one_game)


def serve(measures: Mapping[str, Callable[..., Iterator[Measurement]]]) -> None:
    """Take a turn for each line of input. The command line has the measure and its JSON options."""
    name, options = sys.argv[1:]
    answers, sys.stdout = sys.stdout, sys.stderr  # Some libraries print when they are imported.
    measurements = measures[name](**json.loads(options))
    print("ready", file=answers, flush=True)
    for _, measurement in zip(sys.stdin, measurements, strict=False):
        print(json.dumps(measurement), file=answers, flush=True)
