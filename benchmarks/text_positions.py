"""How the positions of the task `text` were chosen: python -m benchmarks.text_positions FILE.

They are frozen, so this must not be run on the shipped file.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import orjson

import agents
from osprey_env import Rules, View

COUNT, SEED = 500, 1  # Each game gives this many positions.
SLACK = 3  # In each game, no shortcut is more than this many positions from chance.
TIE = 0.001  # A solution is found to a tolerance, so a move this near the best is a best move.


def chosen_rows(rules: Rules) -> list[dict]:
    """Take positions in turn, unless one would take a shortcut too far from chance.

    The shortcuts are `greedy`, a longest move, the first such, and the first of the sorted moves.
    """
    greedy, rows, leads = agents.load("greedy"), [], np.zeros(4)
    for row in agents.graded_positions(rules, 5 * COUNT, seed=SEED, split="test"):
        view, by_move = (
            View.from_dict(row["view"]),
            dict(zip(row["moves"], row["values"], strict=True)),
        )
        values = np.array([by_move[str(move)] for move in view.legal_moves()])
        lengths = np.array([len(move.captured) for move in view.legal_moves()])
        is_best = values >= values.max() - TIE
        values[is_best] = values.max()
        longest = is_best[lengths == lengths.max()]
        hits = is_best @ greedy.probabilities(view), longest.mean(), longest[0], is_best[0]
        if (abs(after := leads + hits - is_best.mean()) <= SLACK).all():
            rows.append({"view": view.as_dict(), "values": values.tolist()})
            leads = after
    return rows[:COUNT]


if __name__ == "__main__":
    pairs = zip(*map(chosen_rows, agents.task("text").test_rules), strict=True)
    rows = [row for pair in pairs for row in pair]
    Path(sys.argv[1]).write_bytes(gzip.compress(orjson.dumps(rows), mtime=0))
