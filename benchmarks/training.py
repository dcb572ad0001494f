"""How fast training runs and learns."""

import contextlib
import dataclasses
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

import agents
from agents.arena.statistics import Estimate
from agents.run_files import checkpoints_of
from agents.training.learners.sb3 import LeagueEnv
from agents.training.progress import Progress
from benchmarks.timing import serve
from osprey_env import Agent, Rules

STEPS, SECONDS = 2**18, 10
GOAL, DECKS, SEED = 0.555, 20_000, 2026


class IdleEnv(agents.OspreyVecEnv):
    """It has Osprey's spaces but plays no game: every step shows the first observations again."""

    def reset(self) -> dict[str, np.ndarray]:
        self._seen = super().reset()
        self._nothing = np.zeros(self.num_envs, np.float32), np.zeros(self.num_envs, bool)
        self._infos: list[dict[str, object]] = [{} for _ in range(self.num_envs)]
        return self._seen

    def step_wait(self) -> VecEnvStepReturn:
        return self._seen, *self._nothing, self._infos


def stock_steps() -> Iterator[float]:
    """The stock network with our widths, rollout and batch, on an environment that does nothing."""
    torch.set_num_threads(1)
    config = agents.TrainConfig()
    model = MaskablePPO(
        "MultiInputPolicy",
        IdleEnv(Rules(), config.tables),
        n_steps=config.rollout_steps,
        batch_size=config.batch_size,
        n_epochs=config.epochs,
        policy_kwargs={"net_arch": list(config.layers), "activation_fn": torch.nn.ReLU},
    )
    model.set_logger(Logger(None, []))
    model.learn(config.rollout)
    while True:
        start = time.perf_counter()
        model.learn(STEPS)
        yield model.num_timesteps / (time.perf_counter() - start)


def steps_a_second(workers: int = 1, **settings: int | str) -> Iterator[float]:
    """Yield the rate that `train.py` shows, which includes the league and scoring checkpoints."""
    config, reports = agents.TrainConfig(minutes=SECONDS / 60, **settings), []
    while True:
        with tempfile.TemporaryDirectory() as folder:
            agents.train(
                config, folder, workers=workers, watcher=lambda now, _: reports.append(now)
            )
        yield reports[-1].steps / reports[-1].seconds


def sb3_choices() -> Iterator[float]:
    """Yield the steps a second of `sb3`, counting only those with more than one legal action."""
    shares, step_wait = [], LeagueEnv.step_wait

    def counting(env: LeagueEnv) -> VecEnvStepReturn:
        outcome = step_wait(env)
        shares.append((outcome[0]["action_mask"].sum(1) > 1).mean())
        return outcome

    with mock.patch.object(LeagueEnv, "step_wait", counting):
        for steps in steps_a_second(algorithm="sb3"):
            yield steps * float(np.mean(shares))


def score(agent: Agent | Path, opponent: str) -> Estimate:
    return agents.tournament([agent, opponent], decks=DECKS, seed=SEED).score_of(0)


def cpu_seconds_to_goal(seed: int, algorithm: str) -> float:
    """Time `train` from its start to the first checkpoint that reaches GOAL against expert.

    The curve is nearly flat at that score, so the figure is rough.
    """
    gap = 2**18 if algorithm == "sb3" else 2**17  # Both gaps hold about as many real choices.
    config = agents.TrainConfig(
        steps=16 * gap, checkpoint_steps=gap, algorithm=algorithm, seed=seed
    )
    with tempfile.TemporaryDirectory() as folder:
        warm_up = dataclasses.replace(config, steps=2 * config.rollout, checkpoint_steps=1)
        agents.train(warm_up, Path(folder, "warm-up"))
        run, start = Path(folder, "run"), [time.process_time()]

        def watch(progress: Progress, _: float) -> None:
            if progress.steps == progress.last_checked:
                spent = time.process_time() - start[0]
                if score(checkpoints_of(run)[-1], "expert").value >= GOAL:
                    raise StopIteration(spent)
                start[0] = time.process_time() - spent

        try:
            agents.train(config, run, watcher=watch)
        except StopIteration as reached:
            return reached.value
    return float("inf")


def times_to_goal(algorithm: str) -> Iterator[float]:
    """Yield 1 / seconds, so that more is better as with a rate. Each turn has a new seed."""
    return (1 / cpu_seconds_to_goal(seed, algorithm) for seed in itertools.count(21))


def megabytes_of_make_run() -> Iterator[float]:
    """Yield the peak resident memory of all the run's processes, sampled ten times a second."""
    peak = 0
    with tempfile.TemporaryDirectory() as folder:
        make = psutil.Popen(["make", "run", f"RUN={folder}"], stdout=subprocess.DEVNULL)
        while make.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in make.children(True)))
            time.sleep(0.1)
    if make.returncode:
        sys.exit("make run failed")
    yield peak / 1e6


if __name__ == "__main__":
    serve(globals())
