"""Whole games through TorchRL's PettingZoo wrapper. It needs the `examples` extra."""

from torchrl.envs import PettingZooWrapper

from osprey_env import osprey_v0

# TorchRL takes the mask from the observation, and cannot have it in the infos as well.
games = osprey_v0.parallel_env(players=4, teams=2, on_illegal="raise", info_mask=False)
env = PettingZooWrapper(games, use_mask=True, seed=0)

steps = env.rollout(200)  # With no policy, it draws legal actions.
rewards = steps["next", "player", "reward"].sum(0).flatten()
print(f"A game of {len(steps)} steps paid the seats {rewards.tolist()}.")
