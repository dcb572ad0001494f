"""A learner of your own: Deep Monte Carlo, which fits each move's estimate to the game's result.

osprey train --algorithm py:examples/own_learner.py:DeepMonteCarlo --out runs/dmc
"""

import tempfile
from typing import Any

import numpy as np
import torch

import agents

TURNS, BATCH_SIZE, EXPLORATION = 96, 512, 0.05


class DeepMonteCarlo:
    def __init__(self, setup: Any) -> None:
        self.setup, self.module, self.games = setup, setup.module, setup.games()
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
    def play_a_turn(self) -> tuple[Any, ...]:
        tables, seats, moves = self.games.turns()
        features = torch.from_numpy(moves.features())
        numbers = moves.best(self.module(features)[:, 1])
        explores = self.rng.random(len(tables)) < EXPLORATION
        numbers[explores] = self.rng.integers(np.diff(moves.offsets)[explores])
        return tables, seats, features[moves.offsets[:-1] + numbers], *self.games.step(numbers)

    def policy(self) -> torch.nn.Module:
        return self.module

    def state_dict(self) -> dict[str, torch.Tensor]:
        return self.module.state_dict()  # RMSprop soon finds its scales again.

    def load_state_dict(self, tensors: dict[str, torch.Tensor]) -> None:
        self.module.load_state_dict(tensors)


def with_returns(turns: list[tuple[Any, ...]]) -> tuple[torch.Tensor, torch.Tensor]:
    """The moves of games that have ended, and what their seats earned after them."""
    to_come, rows, returns = np.nan, [], []
    for tables, seats, features, rewards, finished in reversed(turns):
        to_come = np.where(finished[:, None], 0, to_come) + rewards
        rows.append(features)
        returns.append(torch.tensor(to_come[tables, seats], dtype=torch.float32))
    is_known = torch.cat(returns).isfinite()
    return torch.cat(rows)[is_known], torch.cat(returns)[is_known]


if __name__ == "__main__":
    config = agents.TrainConfig(algorithm=f"py:{__file__}:DeepMonteCarlo", steps=200_000)
    with tempfile.TemporaryDirectory() as folder:
        agent = agents.train(config, folder)
    for opponent in ("random", "greedy"):
        print(opponent, agents.tournament([agent, opponent], decks=500, seed=2026).score_of(0))
