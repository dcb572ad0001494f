"""Stock MaskablePPO on the Gymnasium environment. Give it far more steps to see it learn."""

import gymnasium
from sb3_contrib import MaskablePPO

import agents

env = gymnasium.make("osprey_env:Osprey-v0", opponent=agents.load("greedy"))
model = MaskablePPO("MultiInputPolicy", env, n_steps=512, n_epochs=2, gamma=1, seed=0)
model.learn(1024)
model.save("model.zip")

results = agents.tournament({"mine": "sb3:model.zip", "random": "random"}, decks=200, seed=99)
print(f"Score against random: {results['mine'].score:.3f}")
