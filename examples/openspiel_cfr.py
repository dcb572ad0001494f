"""Solve a six-card pack with OpenSpiel's CFR+, and enter the solution beside Osprey's agents."""

import argparse

import pyspiel
from open_spiel.python.algorithms import cfr, exploitability

import agents
import osprey_env.openspiel  # noqa: F401 (registers the game)
from osprey_env import Rules

SETTINGS = {"variant": "mini", "cards": "Ac Ad 2c 2d 3c 3d", "table_size": 0}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("iterations", type=int, nargs="?", default=50)
    parser.add_argument("--decks", type=int, default=2000)
    options = parser.parse_args()

    game, rules = pyspiel.load_game("python_osprey", SETTINGS), Rules(**SETTINGS)
    solver = cfr.CFRPlusSolver(game)
    for _ in range(options.iterations):
        solver.evaluate_and_update_policy()
    solution = solver.average_policy()
    agent = agents.from_openspiel(solution)

    print(f"Exploitability by OpenSpiel: {exploitability.exploitability(game, solution):.6f}")
    print(f"Exploitability by Osprey:    {agents.best_response_score(agent, rules) - 0.5:.6f}")
    for opponent in ("random", "greedy", "expert"):
        entrants = {"cfr": agent, opponent: opponent}
        results = agents.tournament(entrants, rules, decks=options.decks, seed=2026)
        print(opponent, results.score_of(0))
