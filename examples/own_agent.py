"""A rule-based agent. Enter it anywhere as py:examples/own_agent.py:Hoarder."""

import numpy as np

import agents
from osprey_env import Move, View


class Hoarder:
    """Takes the most cards, counting clubs double, or else lays a rank that it holds twice."""

    def act(self, view: View, rng: np.random.Generator) -> Move:
        def preference(move: Move) -> float:
            if move.captured:
                return sum(2 if card % 4 == 0 else 1 for card in (move.card, *move.captured))
            return sum(card // 4 == move.card // 4 for card in view.hand) / 10

        return max(view.legal_moves(), key=preference)


if __name__ == "__main__":
    results = agents.tournament([Hoarder(), "random"], decks=500)
    print(f"Score against random: {results['Hoarder'].score:.3f}")
