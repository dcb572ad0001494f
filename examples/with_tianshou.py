"""PPO from Tianshou on the Gymnasium environment. It needs the `examples` extra."""

import argparse

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory, LRSchedulerFactoryLinear
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import MLP
from tianshou.utils.torch_utils import policy_within_training_step

import agents

GAMES, ROLLOUT = 64, 2048

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", type=int, nargs="?", default=200_000, help="steps to train for")
parser.add_argument("--decks", type=int, default=20_000, help="decks against each rival")
options = parser.parse_args()


def make_env() -> gymnasium.Env:
    return gymnasium.make("osprey_env:Osprey-v0", opponent=agents.load("greedy"), actions="moves")


class Actor(MLP):
    """Tianshou's PPO knows nothing of masks, so the actor rules out the illegal actions."""

    def forward(self, seen: Batch, **_: object) -> tuple[torch.Tensor, None]:
        logits = super().forward(seen.observation)
        return logits.masked_fill(torch.as_tensor(seen.action_mask == 0), -torch.inf), None


class Critic(MLP):
    def forward(self, seen: Batch) -> torch.Tensor:
        return super().forward(seen.observation)


torch.manual_seed(0)
np.random.seed(0)  # noqa: NPY002 (Tianshou shuffles its batches with the global generator.)
env, envs = make_env(), DummyVectorEnv([make_env] * GAMES)
envs.seed(0)
(size,), places = env.observation_space["observation"].shape, int(env.action_space.n)
actor = Actor(input_dim=size, output_dim=places, hidden_sizes=[64, 64])
schedule = LRSchedulerFactoryLinear(1, options.steps, ROLLOUT)
learner = PPO(
    policy=DiscreteActorPolicy(
        actor=actor,
        dist_fn=lambda logits: torch.distributions.Categorical(logits=logits),
        action_space=env.action_space,
    ),
    critic=Critic(input_dim=size, output_dim=1, hidden_sizes=[64, 64]),
    optim=AdamOptimizerFactory(lr=1.5e-3).with_lr_scheduler_factory(schedule),
    gamma=1,
    gae_lambda=0.7,
)

collector = Collector(learner, envs, VectorReplayBuffer(ROLLOUT, GAMES))
collector.reset()
with policy_within_training_step(learner.policy):
    for _ in range(0, options.steps, ROLLOUT):
        collector.collect(n_step=ROLLOUT)
        learner.update(collector.buffer, batch_size=256, repeat=2)
        collector.reset_buffer(keep_statistics=True)


@torch.no_grad()
def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    logits, _ = actor(Batch(observation=observations, action_mask=masks))
    return logits.argmax(1).numpy()


agent = agents.from_policy(policy, actions="moves")

for rival in ("random", "greedy", "expert"):
    played = agents.tournament({"mine": agent, rival: rival}, decks=options.decks, seed=2026)
    mine = played["mine"]
    print(f"Against {rival}: {mine.score:.3f} ({mine.score_low:.3f} to {mine.score_high:.3f})")
