"""How well a search does if it sees every card. It takes a whole `Game`, so it is no agent."""

import sys

import numpy as np

import agents
from agents.players.search.rollouts import add_playouts
from osprey_env import Game, Move
from osprey_env.core.one_game.move import code_of
from osprey_env.core.seeds import draw_key

SEED = 2026
PLAYOUTS = 32


class Clairvoyant:
    """Plays as `search` does, but with the true deal as its only world."""

    def peek_and_move(self, game: Game, rng: np.random.Generator) -> Move:
        moves = game.legal_moves()
        codes, values = np.array([code_of(move) for move in moves]), np.zeros(len(moves))
        for _ in range(PLAYOUTS if len(moves) > 1 else 0):
            add_playouts(game._state[0], codes, draw_key(rng), 1.0, values)
        return moves[values.argmax()]


def score_against(name: str, decks: int) -> agents.statistics.Estimate:
    rival, rng, scores = agents.load(name), np.random.default_rng(0), np.zeros((decks, 2))
    for deck, seat in np.ndindex(decks, 2):
        game = Game(seed=SEED, deck_number=deck)
        while not game.is_over:
            is_own_turn = game.seat == seat
            game.play(
                Clairvoyant().peek_and_move(game, rng)
                if is_own_turn
                else rival.act(game.view(), rng)
            )
        scores[deck, seat] = game.scores[seat]
    return agents.statistics.mean_interval(scores.mean(axis=1))


if __name__ == "__main__":
    decks = int(sys.argv[1]) if sys.argv[1:] else 1000
    for name in ("greedy", "expert"):
        print("Against {}: {:.3f} ({:.3f} to {:.3f})".format(name, *score_against(name, decks)))
