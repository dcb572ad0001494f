"""Train OpenSpiel's Deep CFR on a six-card pack, and measure its exact exploitability."""

import argparse

import pyspiel
import torch
from open_spiel.python.pytorch import deep_cfr

import agents
import osprey_env.openspiel  # noqa: F401 (registers the game)
from osprey_env import Rules

SETTINGS = {"variant": "mini", "cards": "Ac Ad 2c 2d 3c 3d", "table_size": 0}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("iterations", type=int, nargs="?", default=20)
    parser.add_argument("--decks", type=int, default=2000)
    options = parser.parse_args()

    torch.set_num_threads(1)
    deep_cfr.set_seed(0)
    game, rules = pyspiel.load_game("python_osprey", SETTINGS), Rules(**SETTINGS)
    solver = deep_cfr.DeepCFRSolver(
        game,
        policy_network_layers=(64, 64),
        advantage_network_layers=(64, 64),
        num_iterations=options.iterations,
        num_traversals=100,
        learning_rate=3e-3,
        batch_size_advantage=128,
        batch_size_strategy=256,
        memory_capacity=50_000,
        policy_network_train_steps=1000,
        advantage_network_train_steps=100,
    )
    solver.solve()
    agent = agents.from_openspiel(solver)

    for name, each in (("Deep CFR", agent), ("random", "random")):
        print(f"Exploitability of {name}: {agents.best_response_score(each, rules) - 0.5:.6f}")
    for opponent in ("random", "greedy"):
        entrants = {"deep-cfr": agent, opponent: opponent}
        results = agents.tournament(entrants, rules, decks=options.decks, seed=2026)
        print(opponent, results.score_of(0))
