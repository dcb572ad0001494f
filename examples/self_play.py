"""Self-play in your own script, with the fast VecEnv and the move scorer."""

from sb3_contrib import MaskablePPO

import agents
from osprey_env import Rules

env = agents.OspreyVecEnv(Rules(), 256, reward="margin")
model = MaskablePPO(
    agents.MoveScorerPolicy,
    env,
    learning_rate=2e-3,
    n_steps=32,
    batch_size=1024,
    n_epochs=2,
    gamma=1,
    gae_lambda=0.7,
    seed=0,
)
for _ in range(4):
    model.learn(16_384, reset_num_timesteps=False)
    env.opponent = model.policy.agent()  # This is a frozen copy of the learner.

results = agents.tournament({"mine": env.opponent, "random": "random"}, decks=1000, seed=99)
print(f"Score against random: {results['mine'].score:.3f}")
