"""What both sides of the benchmark share. It imports nothing that the peers' environment lacks."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

SECONDS = 1.5


def rate(work: Callable[[], int], seconds: float = SECONDS) -> float:
    """Units a second, where each call of `work` says how many it did. The first call is untimed."""
    work()
    done, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        done += work()
    return done / (time.perf_counter() - start)


def agent_iter_rate(env: Any) -> float:
    """PettingZoo's usual loop. Only decisions count, and not the steps of finished agents."""

    def one_game() -> int:
        env.reset()
        decisions = 0
        for agent in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(env.action_space(agent).sample(seen["action_mask"]))
                decisions += 1
        return decisions

    return rate(one_game)


def run_named(measures: Mapping[str, Any]) -> None:
    """Run the measure that the command line names, with the options that follow as JSON."""
    name, options = sys.argv[1:]
    print(json.dumps(measures[name](**json.loads(options))))
