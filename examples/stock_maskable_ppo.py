"""Stock MaskablePPO, with its stock network, choosing among moves. It writes model.zip."""

import argparse

from sb3_contrib import MaskablePPO

import agents
from osprey_env import Rules

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", type=int, nargs="?", default=500_000, help="steps to train for")
parser.add_argument("--decks", type=int, default=20_000, help="decks against each rival")
options = parser.parse_args()

# An action is a place in the list of legal moves, and the observation describes each of them.
env = agents.OspreyVecEnv(Rules(), 256, opponent=agents.load("greedy"), actions="moves")
model = MaskablePPO(
    "MultiInputPolicy",
    env,
    learning_rate=lambda remaining: 1.5e-3 * max(remaining, 0.05),
    n_steps=32,
    batch_size=512,
    n_epochs=2,
    gamma=1,
    gae_lambda=0.7,
    seed=0,
)
model.learn(options.steps)
model.save("model.zip")
agent = agents.load("sb3:model.zip")

for rival in ("random", "greedy", "expert"):
    played = agents.tournament({"mine": agent, rival: rival}, decks=options.decks, seed=2026)
    mine = played["mine"]
    print(f"Against {rival}: {mine.score:.3f} ({mine.score_low:.3f} to {mine.score_high:.3f})")
