"""A learner of your own: Deep Monte Carlo, which fits each move's estimate to the game's result.

osprey train --algorithm py:examples/own_learner.py:DeepMonteCarlo --out runs/dmc
"""

import tempfile
from typing import Protocol

import numpy as np
import torch

import agents
from osprey_env import MoveBatch

TURNS, BATCH_SIZE, EXPLORATION = 96, 512, 0.05

# A turn holds the tables, seats, chosen moves' features and rewards, and which games ended.
Turn = tuple[np.ndarray, np.ndarray, torch.Tensor, np.ndarray, np.ndarray]


class Games(Protocol):
    def turns(self) -> tuple[np.ndarray, np.ndarray, MoveBatch]: ...
    def step(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


class Setup(Protocol):
    """The parts of a run's setup that this learner uses. docs/own-training.md lists them all."""

    module: torch.nn.Module
    seed: int

    def games(self) -> Games: ...
    def average(self, tensor: torch.Tensor) -> None: ...


class DeepMonteCarlo:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.module, self.games = setup, setup.module, setup.games()
        self.device = next(self.module.parameters()).device
        self.rng = np.random.default_rng(setup.seed)
        self.optimiser = torch.optim.RMSprop(self.module.parameters())

    def update(self, learning_rate: float) -> dict[str, float]:
        features, returns = with_returns([self.play_a_turn() for _ in range(TURNS)])
        self.optimiser.param_groups[0]["lr"] = learning_rate / 4
        # Every worker must average equally often, so the number of batches is fixed.
        for batch in torch.randint(len(returns), (TURNS // 2, BATCH_SIZE)):
            loss = (self.module(features[batch])[:, 1] - returns[batch]).square().mean()
            self.optimiser.zero_grad()
            loss.backward()
            for weights in self.module.parameters():
                self.setup.average(weights.grad)
            self.optimiser.step()
        return {"steps": len(returns), "loss": loss.item()}

    @torch.no_grad()
    def play_a_turn(self) -> Turn:
        tables, seats, moves = self.games.turns()
        features = torch.from_numpy(moves.features()).to(self.device)
        numbers = moves.best(self.module(features)[:, 1])
        explores = self.rng.random(len(tables)) < EXPLORATION
        numbers[explores] = self.rng.integers(np.diff(moves.offsets)[explores])
        return tables, seats, features[moves.offsets[:-1] + numbers], *self.games.step(numbers)

    def policy(self) -> torch.nn.Module:
        return self.module

    def state_dict(self) -> dict[str, torch.Tensor]:
        return self.module.state_dict()  # RMSprop's state is left out, since it soon recovers.

    def load_state_dict(self, tensors: dict[str, torch.Tensor]) -> None:
        self.module.load_state_dict(tensors)


def with_returns(turns: list[Turn]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the features and the Monte Carlo returns of the moves whose games have ended."""
    return_to_go, rows, returns = np.nan, [], []
    for tables, seats, features, rewards, finished in reversed(turns):
        return_to_go = np.where(finished[:, None], 0, return_to_go) + rewards
        rows.append(features)
        returns.append(torch.tensor(return_to_go[tables, seats], dtype=torch.float32))
    features = torch.cat(rows)
    targets = torch.cat(returns).to(features.device)
    return features[targets.isfinite()], targets[targets.isfinite()]


if __name__ == "__main__":
    config = agents.TrainConfig(algorithm=f"py:{__file__}:DeepMonteCarlo", steps=200_000)
    with tempfile.TemporaryDirectory() as folder:
        agent = agents.train(config, folder)
    for opponent in ("random", "greedy"):
        print(opponent, agents.tournament([agent, opponent], decks=500, seed=2026).score_of(0))
