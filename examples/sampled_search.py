"""A small, fair search: try each move in deals that fit the view, and keep the best."""

import numpy as np

import agents
from osprey_env import Game, Move, View

GREEDY = agents.load("greedy")


def outcome(world: Game, move: Move, rng: np.random.Generator) -> int:
    """Return how many more cards the mover has won than the next seat, four greedy turns later."""
    game, seat = world.clone(), world.seat
    game.play(move)
    for _ in range(4):
        if not game.is_over:
            game.play(GREEDY.act(game.view(), rng))
    return len(game.piles[seat]) - len(game.piles[(seat + 1) % game.rules.players])


class Sampler:
    def act(self, view: View, rng: np.random.Generator) -> Move:
        worlds = [view.sample(rng) for _ in range(6)]
        return max(view.legal_moves(), key=lambda move: sum(outcome(w, move, rng) for w in worlds))


if __name__ == "__main__":
    results = agents.tournament([Sampler(), "random"], decks=20)
    print(f"Score against random: {results['Sampler'].score:.3f}")
