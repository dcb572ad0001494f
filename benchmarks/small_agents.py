"""Three small agents in plain Python, which `benchmarks.exploitability` attacks."""

import collections
import json
from pathlib import Path

import numpy as np

from osprey_env import Game, Move, Rules, View

_EPISODES, _EXPLORATION = 30_000, 0.2


class Rule:
    """An agent that takes the most cards, and else lays its highest."""

    reads_history = False

    def act(self, view: View, rng: np.random.Generator) -> Move:
        return max(view.legal_moves(), key=lambda move: (len(move.captured), move.card))


class Mixer:
    """An agent that plays at random, and makes a capture three times as often as another move."""

    reads_history = False

    def probabilities(self, view: View) -> list[float]:
        odds = [3 if move.captured else 1 for move in view.legal_moves()]
        return [each / sum(odds) for each in odds]

    def act(self, view: View, rng: np.random.Generator) -> Move:
        moves = [
            each for move in view.legal_moves() for each in [move] * (3 if move.captured else 1)
        ]
        return moves[rng.integers(len(moves))]


class QLearner:
    """An agent that plays greedily by the table that `learn_table` wrote."""

    reads_history = False

    def __init__(self, table: str) -> None:
        self._values = json.loads(Path(table).read_text())

    def act(self, view: View, rng: np.random.Generator) -> Move:
        return max(view.legal_moves(), key=lambda move: self._values.get(_key(view, move), 0.5))


def _key(view: View, move: Move) -> str:
    return f"{view.turn} {len(view.table)} {move.card} {len(move.captured)}"


def learn_table(rules: Rules, path: Path) -> None:
    """Tabular Q-learning against random play."""
    rng, visits = np.random.default_rng(0), collections.Counter[str]()
    values = collections.defaultdict[str, float](lambda: 0.5)

    def update(key: str | None, target: float) -> None:
        if key:
            visits[key] += 1
            values[key] += (target - values[key]) / visits[key] ** 0.7

    for episode in range(_EPISODES):
        game, seat, last = Game(rules, seed=episode), episode % 2, None
        while not game.is_over:
            moves = (view := game.view()).legal_moves()
            move = moves[rng.integers(len(moves))]
            if view.seat == seat:
                best = max(moves, key=lambda each: values[_key(view, each)])
                update(last, values[_key(view, best)])
                move = move if rng.random() < _EXPLORATION else best
                last = _key(view, move)
            game.play(move)
        update(last, game.scores[seat])
    path.write_text(json.dumps(values))
