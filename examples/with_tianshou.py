"""DQN from Tianshou on the PettingZoo environment. It needs the `examples` extra."""

import numpy as np
import torch
from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import agents
from osprey_env import osprey_v0


def make_env() -> PettingZooEnv:
    return PettingZooEnv(osprey_v0.raw_env())


torch.manual_seed(0)
env = make_env()
network = Net(
    state_shape=env.observation_space["observation"].shape, action_shape=52, hidden_sizes=[64]
)
learner = DQN(
    policy=DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.2),
    optim=AdamOptimizerFactory(lr=1e-3),
)
opponent = MARLRandomDiscreteMaskedOffPolicyAlgorithm(env.action_space)
seats = MultiAgentOffPolicyAlgorithm(algorithms=[learner, opponent], env=env)

collector = Collector(
    seats, DummyVectorEnv([make_env] * 4), VectorReplayBuffer(5000, 4), exploration_noise=True
)
collector.reset()
with policy_within_training_step(seats.policy):
    for _ in range(5):
        collector.collect(n_step=200)
        seats.update(collector.buffer, sample_size=64)


@torch.no_grad()
def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return np.where(masks, network(observations)[0], -np.inf).argmax(axis=1)


results = agents.tournament(
    {"mine": agents.from_policy(policy), "random": "random"}, decks=200, seed=99
)
print(f"Score against random: {results['mine'].score:.3f}")
