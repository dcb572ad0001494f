"""Self-play PPO for two teams of two, with a critic that sees every hand and the pack.

The critic only judges choices in training. The actor sees a seat's own moves, so it plays fairly.
"""

import argparse
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import agents
from osprey_env import Rules, Tables, feature_names, osprey_v0

RULES = Rules(players=4, teams=2)
TABLES = 320  # This many games are played between updates.
BATCH_SIZE = 1024
LEARNING_RATE = 2e-3  # It falls linearly to 0.
GAE_LAMBDA = 0.3  # There is no discount.
CLIP = 0.2
ENTROPY_WEIGHT = 0.01
CRITIC_WEIGHT = 30
ESTIMATE_GAIN = 50  # A move's estimated reward, times this, is added to its logit.

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", type=int, nargs="?", default=1_000_000, help="choices to train on")
parser.add_argument("--decks", type=int, default=20_000, help="decks against each rival")
options = parser.parse_args()

torch.manual_seed(0)
state_high = torch.tensor(osprey_v0.env(RULES).state_space.high)
trunk = nn.Sequential(
    nn.Linear(len(feature_names(RULES)), 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
)
actor = nn.Linear(64, 2)
state_encoder = nn.Sequential(nn.Linear(len(state_high), 32), nn.ReLU())
critic = nn.Sequential(nn.Linear(64 + 32, 32), nn.ReLU(), nn.Linear(32, 1))
networks = nn.ModuleList([trunk, actor, state_encoder, critic])
for layer in networks.modules():
    if isinstance(layer, nn.Linear):
        nn.init.orthogonal_(layer.weight, gain=0.01 if layer in (actor, critic[-1]) else 1)
        nn.init.zeros_(layer.bias)
optimiser = torch.optim.Adam(networks.parameters(), eps=1e-5)


def score(hidden: Tensor) -> tuple[Tensor, Tensor]:
    """Return each move's logit, and the actor's own estimate of the reward that follows it."""
    preferences, estimates = actor(hidden).unbind(1)
    return preferences + ESTIMATE_GAIN * estimates.detach(), estimates


def evaluate(
    features: Tensor, starts: Tensor, counts: Tensor, states: Tensor
) -> tuple[Categorical, Tensor, Tensor]:
    """Return the policy, the actor's estimates and the critic's, each as [choice, move].

    Choice i has `counts[i]` rows of `features`, from `starts[i]` on. The critic corrects the
    actor's estimate by what the hidden cards tell it, so it need not learn the game a second time.
    """
    places = torch.arange(int(counts.max()))
    is_move = places < counts[:, None]
    hidden = trunk(features[(starts[:, None] + places)[is_move]])
    logits, estimates = score(hidden)
    encoded = state_encoder(states / state_high).repeat_interleave(counts, 0)
    informed = estimates.detach() + critic(torch.cat([hidden.detach(), encoded], 1)).squeeze(1)

    def padded(rows: Tensor, padding: float = 0.0) -> Tensor:
        return torch.full(is_move.shape, padding).masked_scatter(is_move, rows)

    policy = Categorical(logits=padded(logits, -1e9), validate_args=False)
    return policy, padded(estimates), padded(informed)


class Choices(NamedTuple):
    features: Tensor  # It has a row for each legal move. The other fields have one for each choice.
    counts: Tensor
    states: Tensor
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
        states = torch.from_numpy(tables.full_state()[live])  # They start from the mover's seat.
        policy, _, informed = evaluate(features, offsets[live], counts, states)
        actions, values = policy.sample(), (policy.probs * informed).sum(1)
        turns.append(Choices(features, counts, states, actions, policy.log_prob(actions), values))

        seats, indices = tables.seats[live], np.full(TABLES, -1)
        indices[live] = actions.numpy()
        rewards, _ = tables.choose(indices)
        outcomes.append((live, seats, values.numpy(), rewards))

    # This is GAE, for each table and seat. A choice bootstraps from the same seat's next one.
    # Partners are paid alike, and rewards also come on other seats' turns.
    returns, advantages = np.zeros((TABLES, RULES.players), np.float32), []
    for live, seats, values, rewards in reversed(outcomes):
        returns += rewards
        advantages.append(returns[live, seats] - values)
        returns[live, seats] = values + GAE_LAMBDA * advantages[-1]
    choices = Choices(*map(torch.cat, zip(*turns, strict=True)))
    return choices, torch.from_numpy(np.concatenate(advantages[::-1]))


def learn(choices: Choices, advantages: Tensor) -> None:
    """Run one epoch of PPO. Both estimates of the move taken are fitted to the critic's returns."""
    starts, returns = choices.counts.cumsum(0) - choices.counts, choices.values + advantages
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    for batch in torch.randperm(len(starts)).tensor_split(max(len(starts) // BATCH_SIZE, 1)):
        policy, estimates, informed = evaluate(
            choices.features, starts[batch], choices.counts[batch], choices.states[batch]
        )
        actions, gains = choices.actions[batch], advantages[batch]
        ratios = (policy.log_prob(actions) - choices.log_probs[batch]).exp()
        objective = torch.min(ratios * gains, ratios.clamp(1 - CLIP, 1 + CLIP) * gains)
        taken = torch.arange(len(batch)), actions
        errors = (estimates[taken] - returns[batch]) ** 2 + (informed[taken] - returns[batch]) ** 2
        loss = CRITIC_WEIGHT * errors - objective - ENTROPY_WEIGHT * policy.entropy()
        optimiser.zero_grad()
        loss.mean().backward()
        nn.utils.clip_grad_norm_(networks.parameters(), 0.5)
        optimiser.step()


tables = Tables(RULES, TABLES, seed=0, reward="win", autoreset=False, skip_forced=True)
steps = 0
while steps < options.steps:
    optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - steps / options.steps)
    choices, advantages = play(tables)
    learn(choices, advantages)
    steps += len(advantages)
    tables.restart(np.arange(TABLES), tables.deck_numbers + TABLES)

networks.requires_grad_(False)
agent = agents.from_scorer(lambda features: score(trunk(torch.from_numpy(features)))[0])

for rival in ("random", "greedy", "expert"):
    played = agents.tournament({"mine": agent, rival: rival}, RULES, decks=options.decks, seed=2026)
    mine = played["mine"]
    print(f"Against {rival}: {mine.score:.3f} ({mine.score_low:.3f} to {mine.score_high:.3f})")
