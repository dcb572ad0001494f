"""The rates of the loops that stock trainers run. Osprey plays `expert`, with moves as actions."""

import contextlib
import itertools
import runpy
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

import agents
from benchmarks.sides import ROOT
from benchmarks.timing import rates, serve
from osprey_env import Rules
from osprey_env.jit.compiler import Kernel

_SETTINGS = {"opponent": "expert", "actions": "moves"}


def _actions(name: str, count: int) -> Iterator[np.ndarray]:
    """They are drawn beforehand: CartPole's at random, and Osprey's always the first legal move."""
    drawn = np.random.default_rng(0).integers(2 if name == "CartPole-v1" else 1, size=(997, count))
    return itertools.cycle(drawn)


def single_steps(name: str = "Osprey-v0") -> Iterator[float]:
    """Osprey's action is always the first legal move, and CartPole's was drawn beforehand."""
    env = gymnasium.make(name, **_SETTINGS if name == "Osprey-v0" else {})
    actions = itertools.cycle([each[0] for each in itertools.islice(_actions(name, 1), 997)])
    env.reset(seed=0)

    def one_episode() -> int:
        for steps, action in enumerate(actions, 1):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
                return steps
        raise AssertionError

    return rates(one_episode)


def _stepper(env: Any, name: str, count: int) -> Callable[[], int]:
    actions = _actions(name, count)

    def whole_round() -> int:
        for _ in range(24):
            _ = env.step(next(actions))  # A trainer holds each result until the next comes.
        return 24 * count

    return whole_round


def _vector_stepper(name: str, count: int) -> Callable[[], int]:
    settings = _SETTINGS if name == "Osprey-v0" else {}
    env = gymnasium.make_vec(name, count, "vector_entry_point", **settings)
    env.reset(seed=0)
    return _stepper(env, name, count)


def vector_steps(count: int, name: str = "Osprey-v0") -> Iterator[float]:
    return rates(_vector_stepper(name, count))


def sb3_steps(count: int) -> Iterator[float]:
    env = agents.OspreyVecEnv(Rules(), count, 0, **_SETTINGS)
    env.reset()
    return rates(_stepper(env, "Osprey-v0", count))


@contextlib.contextmanager
def _timing(kind: type, *methods: str) -> Iterator[list[float]]:
    """Collect the seconds of each call of these methods."""
    seconds, originals = [], {name: getattr(kind, name) for name in methods}

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = method(*arguments, **options)
            seconds.append(time.perf_counter() - start)
            return result

        return call

    for name, method in originals.items():
        setattr(kind, name, timed(method))
    yield seconds
    for name, method in originals.items():
        setattr(kind, name, method)


def share_in_kernels(count: int) -> Iterator[float]:
    work = _vector_stepper("Osprey-v0", count)
    work()
    while True:
        with _timing(Kernel, "__call__") as seconds:
            start = time.perf_counter()
            for _ in range(10):
                work()
            total = time.perf_counter() - start
        yield sum(seconds) / total


def share_of_stock_example(steps: int) -> Iterator[float]:
    """The environment's share of the example's `learn`."""
    from sb3_contrib import MaskablePPO  # noqa: PLC0415 (slow to import)

    next(sb3_steps(1))
    sys.argv[1:] = [str(steps), "--decks", "2"]
    while True:
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            _timing(agents.OspreyVecEnv, "step_wait", "env_method") as seconds,
            _timing(MaskablePPO, "learn") as total,
        ):
            runpy.run_path(str(ROOT / "examples" / "stock_maskable_ppo.py"))
        yield sum(seconds) / sum(total)


if __name__ == "__main__":
    serve(globals())
