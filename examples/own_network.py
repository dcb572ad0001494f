"""A network of your own, trained by Osprey's learner against its league.

osprey train --policy py:examples/own_network.py:Net --out runs/net
osprey evaluate runs/net@py:examples/own_network.py:Net expert
"""

import tempfile

import torch
from torch import nn

import agents


class Net(nn.Module):
    """Maps [moves, features] to a preference and an estimate of the reward, for each move."""

    def __init__(self, features: int, width: int = 64) -> None:
        super().__init__()
        self.first = nn.Linear(features, width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU())
        self.last = nn.Linear(width, 2)
        nn.init.normal_(self.last.weight, std=0.001)  # At first it tries every move alike.

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        hidden = self.first(features).relu()
        return self.last(hidden + self.block(hidden))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        agent = agents.train(agents.TrainConfig(policy=f"py:{__file__}:Net", steps=100_000), folder)
    for opponent in ("random", "greedy"):
        print(opponent, agents.tournament([agent, opponent], decks=500, seed=2026).score_of(0))
