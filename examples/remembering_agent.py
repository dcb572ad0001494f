"""An agent with memory. Enter it anywhere as py:examples/remembering_agent.py:CardCounter.

One agent is asked about many games in turn, so what it remembers belongs in the player that
`new_game` returns. A recurrent network's state would go there too.
"""

import argparse

import numpy as np

import agents
from osprey_env import Move, Rules, View, cards

# This is roughly what each card adds to a side's points. Its id is 4 * rank + suit, clubs first.
WORTH = [1 + (card % 4 == 0) + 6 * (card in cards("2c 10d")) for card in range(52)]


class CardCounter:
    def new_game(self, rules: Rules, seat: int) -> "Player":
        return Player(next_seat=(seat + 1) % rules.players)


class Player:
    """Plays one seat of one game. With an `end_game(view)`, it would also be shown the end."""

    def __init__(self, next_seat: int) -> None:
        self.next_seat = next_seat
        self.start_round(0)

    def start_round(self, number: int) -> None:
        self.round, self.moves_read, self.unseen = number, 0, set(range(52))

    def act(self, view: View, rng: np.random.Generator) -> Move:
        if view.round != self.round:
            self.start_round(view.round)
        table = set(view.table)
        self.unseen -= {*view.hand, *table}
        for move in view.history[self.moves_read :]:
            self.unseen -= {move.card, *move.captured}
        self.moves_read = view.turn

        # Estimate the probability that the next seat holds a given unseen card, and then each rank.
        share = (view.hand_sizes[self.next_seat] or 4) / max(len(self.unseen), 4)
        copies = np.bincount([card // 4 for card in self.unseen], minlength=13)
        danger = (1 - (1 - share) ** copies).tolist()

        def preference(move: Move) -> float:
            """Return what the move wins, minus what it leaves for the next seat to pair."""
            won = (move.card, *move.captured) if move.captured else ()
            left = (table | {move.card}).difference(won)
            risk = max((danger[card // 4] * (WORTH[card] + 1) for card in left), default=0)
            return sum(WORTH[card] for card in won) - risk

        return max(view.legal_moves(), key=preference)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decks", type=int, default=1000, help="decks against random")
    decks = parser.parse_args().decks
    results = agents.tournament({"mine": CardCounter(), "random": "random"}, decks=decks, seed=2026)
    mine = results["mine"]
    print(f"Against random: {mine.score:.3f} ({mine.score_low:.3f} to {mine.score_high:.3f})")
