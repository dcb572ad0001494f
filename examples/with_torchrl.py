"""PPO from TorchRL on Gymnasium's vector environment. It needs the `examples` extra."""

import argparse
import warnings

import gymnasium
import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss

import agents

GAMES, ROLLOUT, BATCH_SIZE, EPOCHS, LEARNING_RATE = 128, 32, 512, 2, 1.5e-3

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", type=int, nargs="?", default=500_000, help="steps to train for")
parser.add_argument("--decks", type=int, default=20_000, help="decks against each rival")
options = parser.parse_args()


class WithoutInfos(gymnasium.vector.VectorWrapper):
    """TorchRL cannot read a final observation that is a dict, and PPO needs none here."""

    autoreset_mode = gymnasium.vector.AutoresetMode.SAME_STEP  # TorchRL ignores `metadata`.

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        return self.env.reset(seed=seed, options=options)[0], {}

    def step(self, actions: np.ndarray) -> tuple[dict, np.ndarray, np.ndarray, np.ndarray, dict]:
        return *self.env.step(actions)[:4], {}


torch.manual_seed(0)
greedy = agents.load("greedy")
games = gymnasium.make_vec("osprey_env:Osprey-v0", GAMES, opponent=greedy, actions="moves")
with warnings.catch_warnings(action="ignore"):  # TorchRL probes with actions outside the mask.
    env = GymWrapper(WithoutInfos(games), categorical_action_encoding=True)
env.set_seed(0)

size, places = (env.observation_spec[key].shape[-1] for key in ("observation", "action_mask"))
policy_net, value_net = MLP(size, places, num_cells=[64, 64]), MLP(size, 1, num_cells=[64, 64])
actor = ProbabilisticActor(
    TensorDictModule(policy_net, in_keys=["observation"], out_keys=["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    # Osprey's masks are int8, as Gymnasium's `sample` wants them.
    distribution_class=lambda logits, mask: MaskedCategorical(logits, mask=mask.bool()),
    return_log_prob=True,
)
losses = ClipPPOLoss(actor, ValueOperator(value_net), normalize_advantage=True, functional=False)
losses.make_value_estimator(gamma=1.0, lmbda=0.7, deactivate_vmap=True)
optimiser = torch.optim.Adam(losses.parameters())

now = env.reset()
for done in range(0, options.steps, GAMES * ROLLOUT):
    optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / options.steps)
    with torch.no_grad():
        turns = []
        for _ in range(ROLLOUT):
            turn, now = env.step_and_maybe_reset(actor(now))
            turns.append(turn)
        steps = losses.value_estimator(torch.stack(turns, 1)).exclude("next").reshape(-1)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(steps)).split(BATCH_SIZE):
            loss = losses(steps[batch])
            optimiser.zero_grad()
            (loss["loss_objective"] + loss["loss_critic"] + loss["loss_entropy"]).backward()
            optimiser.step()


@torch.no_grad()
def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return np.where(masks, policy_net(torch.from_numpy(observations)), -np.inf).argmax(axis=1)


agent = agents.from_policy(policy, actions="moves")

for rival in ("random", "greedy", "expert"):
    played = agents.tournament({"mine": agent, rival: rival}, decks=options.decks, seed=2026)
    mine = played["mine"]
    print(f"Against {rival}: {mine.score:.3f} ({mine.score_low:.3f} to {mine.score_high:.3f})")
