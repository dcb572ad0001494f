"""How fast training runs and learns, beside stock MaskablePPO."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

import agents
from agents.run_files import checkpoints_of, steps_of
from benchmarks.timing import run_named
from osprey_env import Rules

STEPS = 2**19
GOAL, GOAL_DECKS, GOAL_SEED = 0.66, 20_000, 2026


class IdleEnv(agents.OspreyVecEnv):
    """Osprey's spaces, and no game: every step shows the first observations again."""

    def reset(self) -> Any:
        self._seen = super().reset()
        self._nothing = np.zeros(self.num_envs, np.float32), np.zeros(self.num_envs, bool)
        self._infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        return self._seen

    def step_wait(self) -> Any:
        return self._seen, *self._nothing, self._infos


def stock_steps() -> float:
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
    start = time.perf_counter()
    model.learn(STEPS // 2)
    return model.num_timesteps / (time.perf_counter() - start)


def learner_steps() -> float:
    """What `train.py` shows: with the league, the checkpoints and their scoring."""
    rates = []
    with tempfile.TemporaryDirectory() as folder:
        config = agents.TrainConfig(steps=STEPS)
        agents.train(
            config,
            folder,
            watcher=lambda progress, _: rates.append(progress.steps / progress.seconds),
        )
    return rates[-1]


def cpu_seconds_to_goal(seed: int) -> float:
    """Of the whole process, imports included, up to the first checkpoint that reaches the goal."""
    spent: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        config = agents.TrainConfig(steps=STEPS, seed=seed)
        agents.train(
            config,
            folder,
            watcher=lambda progress, _: spent.update({progress.steps: time.process_time()}),
        )
        for path in checkpoints_of(Path(folder)):
            results = agents.tournament([path, "greedy"], decks=GOAL_DECKS, seed=GOAL_SEED)
            if results.score_of(0).value >= GOAL:
                return spent[steps_of(path) or 0]
    return float("inf")


if __name__ == "__main__":
    run_named(globals())
