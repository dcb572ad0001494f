"""The frozen positions of the task `text`, and an agent's marks on them."""

import functools
import gzip
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import orjson

from agents.analysis.benchmark.tasks import DATA, TEST_SEED, task
from agents.players.loading import Source, load_player
from agents.players.wrappers.error_handling import RetryOnOutage
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players.answers import blaming
from osprey_env.core.seeds import keys_of_games

POSITIONS = DATA / "positions.json.gz"
_BATCH = 10  # An outage is noticed after at most this many questions.


class Positions(NamedTuple):
    """Views, and the exact share of the win after each of their sorted moves."""

    views: Views
    values: np.ndarray


@functools.cache
def frozen_positions() -> Positions:
    rows = orjson.loads(gzip.decompress(POSITIONS.read_bytes()))
    views = Views.of([View.from_dict(row["view"]) for row in rows])
    return Positions(views, np.concatenate([row["values"] for row in rows]))


def marks(agent: Source, progress: Callable[[float], None]) -> np.ndarray:
    """Three rows: whether each answer is a best move, its loss, and whether it is no legal move.

    An answer that is no legal move loses a whole win. One that `on_failure` drew at random is such.
    """
    (views, values), player = frozen_positions(), load_player("a seed", agent).fresh()
    name, seeds = (
        player.identity.source or "the agent",
        keys_of_games(TEST_SEED, np.arange(len(views))),
    )
    for rules in task("text").test_rules:
        player.check_rules(rules, name)
    codes = np.empty(len(views), np.int64)
    try:
        for start in range(0, len(views), _BATCH):
            rows = slice(start, start + _BATCH)
            with blaming(f"{name} failed"):
                answers = RetryOnOutage(player, name).choose(views[rows], seeds[rows])
                crashes = {row: f for row, f in answers.faults.items() if f.kind != "illegal"}
                codes[rows] = answers._replace(faults=crashes).checked()
            for row, note in answers.notes.items():
                if any(kind == "random move" for kind, _ in note.bad_answers):
                    codes[start + row] = -1
            progress(rows.stop / len(views))
    finally:
        player.close()
    moves = views.legal_moves()
    is_chosen = moves.certain(codes)
    is_bad = np.bincount(moves.owners, is_chosen) == 0
    losses = np.bincount(moves.owners, -moves.below_best(values) * is_chosen) + is_bad
    return np.array([losses == 0, losses, is_bad], float)
