"""A recurrent network that reads the round's history, for Scopone.

osprey train --variant scopone --policy py:examples/sequence_model.py:Net --out runs/sequence
"""

import tempfile

import torch
from torch import nn

import agents
from osprey_env import Rules

EVENTS, SEATS, RANKS, SUITS = 4, 6, 13, 4


class Net(nn.Module):
    """A GRU sums up each view's history. A move gets what that says about its card's rank."""

    def __init__(self, features: int, width: int = 64, memory: int = 32, hints: int = 4) -> None:
        super().__init__()
        self.tokens = nn.Embedding(EVENTS * SEATS * RANKS, memory)
        self.gru = nn.GRU(memory, memory, batch_first=True)
        self.by_rank = nn.Linear(memory, RANKS * hints)
        self.scorer = nn.Sequential(
            nn.Linear(features + hints, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 2),
        )
        nn.init.normal_(self.scorer[-1].weight, std=0.001)  # At first it tries every move alike.

    def forward(
        self,
        features: torch.Tensor,
        history: torch.Tensor,
        cards: torch.Tensor,
        owners: torch.Tensor,
    ) -> torch.Tensor:
        """`history` has a row for each view, and the other inputs have one for each move."""
        events, seats, named = history.long().unbind(2)
        lengths = (events > 0).sum(1)  # The event 0 pads the end of a history.
        # One token of padding is read too, so that an empty history also has a summary.
        tokens = ((events * SEATS + seats) * RANKS + named // SUITS)[:, : lengths.max() + 1]
        states, _ = self.gru(self.tokens(tokens))
        summaries = states[torch.arange(len(states)), lengths.clamp(max=tokens.shape[1] - 1)]
        hints = self.by_rank(summaries).unflatten(1, (RANKS, -1))[owners, cards // SUITS]
        return self.scorer(torch.cat([features, hints], dim=1))


if __name__ == "__main__":
    config = agents.TrainConfig(variant="scopone", policy=Net, steps=50_000)
    with tempfile.TemporaryDirectory() as folder:
        agent = agents.train(config, folder)
    results = agents.tournament([agent, "random"], Rules(variant="scopone"), decks=200, seed=2026)
    print("random", results.score_of(0))
