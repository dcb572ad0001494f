"""A small, fair search: play each move out in deals that fit the view, and keep the best.

All the playouts of all the games run as one batch. Any agent can make their moves, such as a
network of your own: osprey evaluate py:examples/sampled_search.py:Sampler:player=runs/mine expert
"""

import numpy as np

import agents
from osprey_env import Move, View, Views


class Sampler:
    def __init__(self, player: str = "greedy", worlds: int = 16) -> None:
        self.player, self.worlds = agents.load(player), worlds

    def act_batch(self, views: Views, seeds: np.ndarray) -> list[Move]:
        moves = views.legal_moves()
        # The moves of one view share its seed, so they are tried in the same worlds.
        tables = views[moves.owners].sample(seeds[moves.owners], self.worlds)
        movers, numbers = tables.seats, np.arange(len(moves)) - moves.offsets[moves.owners]
        margins = tables.choose(numbers.repeat(self.worlds)).rewards
        margins += tables.play_out(self.player).rewards
        means = margins[np.arange(len(tables)), movers].reshape(-1, self.worlds).mean(axis=1)
        return [moves[row] for row in moves.offsets[:-1] + moves.best(means)]

    def act(self, view: View, rng: np.random.Generator) -> Move:
        return self.act_batch(Views.of([view]), rng.integers(2**63, size=1))[0]


if __name__ == "__main__":
    results = agents.tournament([Sampler(), "random"], decks=200)
    print(f"Score against random: {results['Sampler'].score:.3f}")
