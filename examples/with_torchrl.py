"""PPO from TorchRL on the Gymnasium environment. It needs the `examples` extra."""

import gymnasium
import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss

import agents

torch.manual_seed(0)
env = GymWrapper(
    gymnasium.make("osprey_env:Osprey-v0", on_illegal="raise"), categorical_action_encoding=True
)
env.set_seed(0)
size = env.observation_spec["observation"].shape[-1]
chooser, judge = MLP(size, 52, num_cells=[64]), MLP(size, 1, num_cells=[64])

actor = ProbabilisticActor(
    TensorDictModule(
        lambda seen, mask: (chooser(seen.float()), mask.bool()),
        in_keys=["observation", "action_mask"],
        out_keys=["logits", "mask"],
    ),
    in_keys=["logits", "mask"],
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = TensorDictModule(lambda seen: judge(seen.float()), ["observation"], ["state_value"])
losses = ClipPPOLoss(actor, critic, functional=False)
losses.make_value_estimator(gamma=1.0, lmbda=0.9, deactivate_vmap=True)
optimiser = torch.optim.Adam(nn.ModuleList([chooser, judge]).parameters(), lr=1e-3)

for _ in range(3):
    with torch.no_grad():
        steps = losses.value_estimator(env.rollout(200, actor, break_when_any_done=False))
    loss = losses(steps)
    optimiser.zero_grad()
    (loss["loss_objective"] + loss["loss_critic"] + loss["loss_entropy"]).backward()
    optimiser.step()


@torch.no_grad()
def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return np.where(masks, chooser(torch.tensor(observations).float()), -np.inf).argmax(axis=1)


results = agents.tournament(
    {"mine": agents.from_policy(policy), "random": "random"}, decks=200, seed=99
)
print(f"Score against random: {results['mine'].score:.3f}")
