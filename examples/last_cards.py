"""A network that also knows the last two cards played, which the features leave out.

Which card an opponent chose to lay hints at the one that it kept, so an equilibrium needs this.
docs/exploitability.md has the settings with which it nears one on Mini.
"""

import tempfile

import torch
from torch import nn

import agents
from osprey_env import Rules

LAID, CAPTURING, CARDS = 1, 2, 52
PLAYS = 3 * CARDS  # A play is an event and a card. The event 0 stands for no play.


class Net(nn.Module):
    def __init__(self, features: int, width: int = 96) -> None:
        super().__init__()
        self.last, self.before = nn.Embedding(PLAYS, width), nn.Embedding(PLAYS, width)
        self.first_layer = nn.Linear(features, width)
        self.rest = nn.Sequential(
            nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2)
        )
        for layer, size in ((self.last, 0.15), (self.before, 0.15), (self.rest[-1], 0.001)):
            nn.init.normal_(layer.weight, std=size)

    def forward(
        self, features: torch.Tensor, history: torch.Tensor, owners: torch.Tensor
    ) -> torch.Tensor:
        longest = int(history[:, :, 0].any(dim=0).sum())
        events, _, cards = history[:, :longest].long().unbind(2)
        is_play = (events == LAID) | (events == CAPTURING)
        plays, ages = is_play * (events * CARDS + cards), is_play.sum(1, True) - is_play.cumsum(1)
        last, before = ((plays * (ages == age)).sum(1)[owners] for age in (0, 1))
        return self.rest(self.first_layer(features) + self.last(last) + self.before(before))


if __name__ == "__main__":
    config = agents.TrainConfig(variant="scopa", policy=Net, steps=50_000)
    with tempfile.TemporaryDirectory() as folder:
        agent = agents.train(config, folder)
    results = agents.tournament([agent, "random"], Rules(variant="scopa"), decks=200, seed=2026)
    print("random", results.score_of(0))
