"""Make one file of the benchmark's references: python -m benchmarks.references NAME RUNS.

A name is a method and a task, such as move-ppo.duel, or a built-in agent. `figure` draws them all.
"""

import sys
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import FloatSchedule

import agents
from agents.analysis.benchmark import report
from agents.analysis.benchmark.results import REFERENCES, write_result
from agents.analysis.benchmark.tasks import all_tasks

SEEDS = range(1, 6)
FIGURE = Path("docs/images/benchmark.png")


def move_ppo(task: str, seed: int, runs: Path) -> Path:
    out = runs / f"{task}-{seed}"
    agents.train(agents.task(task).config(seed=seed), out, resume=out.exists())
    return out


def stock_sb3(task: str, seed: int, runs: Path) -> agents.TaskRun:
    """MaskablePPO with its stock network, as in `examples/stock_maskable_ppo.py`, for one epoch."""
    torch.set_num_threads(1)
    run, path = agents.task(task).start(seed), runs / f"sb3-{task}-{seed}.zip"
    model = MaskablePPO(
        "MultiInputPolicy",
        run.vec_env(256),
        n_steps=32,
        batch_size=512,
        n_epochs=1,
        gamma=1,
        gae_lambda=0.7,
        seed=seed,
    )
    while not run.is_over:
        model.lr_schedule = FloatSchedule(1.5e-3 * max(1 - run.steps / run.task.budget, 0.05))
        model.learn(1, reset_num_timesteps=False)
        if run.is_checkpoint_due:
            model.save(path)
            run.save(f"sb3:{path}")
    return run


METHODS = {"move-ppo": move_ppo, "sb3": stock_sb3}

if __name__ == "__main__":
    name, runs = sys.argv[1], Path(sys.argv[2])
    runs.mkdir(parents=True, exist_ok=True)
    method, _, task = name.partition(".")
    if name == "figure":
        report.draw(runs / FIGURE.name, [], [n for n, each in all_tasks().items() if each.budget])
        FIGURE.write_bytes((runs / FIGURE.name).read_bytes())
    else:
        train = METHODS.get(method)
        seeds = [train(task, seed, runs) for seed in SEEDS] if train else method
        write_result(
            REFERENCES / f"{name}.json", agents.benchmark(seeds, task or None, name=method)
        )
