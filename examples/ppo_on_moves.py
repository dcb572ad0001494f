"""Self-play PPO on MoveBatch. One network scores every legal move, and every seat learns."""

import argparse
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import agents
from osprey_env import Rules, Tables, feature_names

RULES = Rules()
TABLES = 320  # This many games are played between updates.
BATCH_SIZE = 1024
LEARNING_RATE = 2e-3  # It falls linearly to 0.
GAE_LAMBDA = 0.3  # There is no discount.
CLIP = 0.2
ENTROPY_WEIGHT = 0.01
CRITIC_WEIGHT = 30
ESTIMATE_GAIN = 50  # A move's estimated reward, times this, is added to its logit.

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", type=int, nargs="?", default=2_000_000, help="choices to train on")
parser.add_argument("--decks", type=int, default=20_000, help="decks against each rival")
options = parser.parse_args()

torch.manual_seed(0)
network = nn.Sequential(
    nn.Linear(len(feature_names(RULES)), 64),
    nn.ReLU(),
    nn.Linear(64, 64),
    nn.ReLU(),
    nn.Linear(64, 2),
)
for layer in network[::2]:
    nn.init.orthogonal_(layer.weight, gain=0.01 if layer is network[-1] else 1)
    nn.init.zeros_(layer.bias)
optimiser = torch.optim.Adam(network.parameters(), eps=1e-5)


def score(features: Tensor) -> tuple[Tensor, Tensor]:
    """Return each move's logit, and the estimate of the reward that follows it."""
    preferences, estimates = network(features).unbind(1)
    return preferences + ESTIMATE_GAIN * estimates.detach(), estimates


def evaluate(features: Tensor, starts: Tensor, counts: Tensor) -> tuple[Categorical, Tensor]:
    """Return the policy and the estimates. Choice i has `counts[i]` moves, from row `starts[i]`."""
    places = torch.arange(int(counts.max()))
    is_move = places < counts[:, None]
    logits, estimates = score(features[(starts[:, None] + places)[is_move]])
    logits = torch.full(is_move.shape, -1e9).masked_scatter(is_move, logits)
    estimates = torch.zeros(is_move.shape).masked_scatter(is_move, estimates)
    return Categorical(logits=logits, validate_args=False), estimates


class Choices(NamedTuple):
    features: Tensor  # It has a row for each legal move. The other fields have one for each choice.
    counts: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor


@torch.no_grad()
def play(tables: Tables) -> tuple[Choices, Tensor]:
    """Play every table's game to its end. Return the choices made, and their advantages."""
    turns, outcomes = [], []
    while len(moves := tables.legal_moves()):
        live = np.flatnonzero(~tables.is_over)
        features, offsets = torch.from_numpy(moves.features()), torch.tensor(moves.offsets)
        counts = offsets.diff()[live]
        policy, estimates = evaluate(features, offsets[live], counts)
        actions, values = policy.sample(), (policy.probs * estimates).sum(1)
        turns.append(Choices(features, counts, actions, policy.log_prob(actions), values))

        seats, indices = tables.seats[live], np.full(TABLES, -1)
        indices[live] = actions.numpy()
        rewards, _ = tables.choose(indices)
        outcomes.append((live, seats, values.numpy(), rewards))

    # This is GAE, for each table and seat. A choice bootstraps from the same seat's next one, since
    # another seat's value knows nothing of this hand. Rewards also come on other seats' turns.
    returns, advantages = np.zeros((TABLES, RULES.players), np.float32), []
    for live, seats, values, rewards in reversed(outcomes):
        returns += rewards
        advantages.append(returns[live, seats] - values)
        returns[live, seats] = values + GAE_LAMBDA * advantages[-1]
    choices = Choices(*map(torch.cat, zip(*turns, strict=True)))
    return choices, torch.from_numpy(np.concatenate(advantages[::-1]))


def learn(choices: Choices, advantages: Tensor) -> None:
    """Run one epoch of PPO. The critic fits the estimate of the move taken."""
    starts, returns = choices.counts.cumsum(0) - choices.counts, choices.values + advantages
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    for batch in torch.randperm(len(starts)).tensor_split(max(len(starts) // BATCH_SIZE, 1)):
        policy, estimates = evaluate(choices.features, starts[batch], choices.counts[batch])
        actions, gains = choices.actions[batch], advantages[batch]
        ratios = (policy.log_prob(actions) - choices.log_probs[batch]).exp()
        objective = torch.min(ratios * gains, ratios.clamp(1 - CLIP, 1 + CLIP) * gains)
        errors = estimates[torch.arange(len(batch)), actions] - returns[batch]
        loss = CRITIC_WEIGHT * errors**2 - objective - ENTROPY_WEIGHT * policy.entropy()
        optimiser.zero_grad()
        loss.mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step()


tables = Tables(RULES, TABLES, seed=0, reward="win", autoreset=False, skip_forced=True)
steps = 0
while steps < options.steps:
    optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - steps / options.steps)
    choices, advantages = play(tables)
    learn(choices, advantages)
    steps += len(advantages)
    tables.restart(np.arange(TABLES), tables.deck_numbers + TABLES)

network.requires_grad_(False)
agent = agents.from_scorer(lambda features: score(torch.from_numpy(features))[0])

for rival in ("random", "greedy", "expert"):
    played = agents.tournament({"mine": agent, rival: rival}, RULES, decks=options.decks, seed=2026)
    mine = played["mine"]
    print(f"Against {rival}: {mine.score:.3f} ({mine.score_low:.3f} to {mine.score_high:.3f})")
