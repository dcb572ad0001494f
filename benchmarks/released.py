"""Measures that also run on an earlier release's code, and then import that release's packages."""
# ruff: noqa: PLC0415

import random
from collections.abc import Iterator

import numpy as np

from benchmarks.timing import rates, serve
from osprey_env import Rules, Tables

COUNT = 2048


def tables_in_play() -> Tables:
    """Make the same positions in every release, with each turn of a round equally often."""
    tables, rng = Tables(Rules(), COUNT, seed=0), random.Random(0)
    for turn in range(1, 48):
        going = [table for table in range(COUNT) if table % 48 >= turn]
        views = tables.views(going)
        tables.play(going, [rng.choice(sorted(view.legal_moves(), key=str)) for view in views])
    return tables


def move_batches() -> Iterator[float]:
    tables = tables_in_play()
    return rates(lambda: len(tables.legal_moves().features()))


def described_moves() -> Iterator[float]:
    """Time the first release's kernel alone. Its inputs and its output are made beforehand."""
    from agents.players.kernels.choices import list_choices
    from agents.players.kernels.features import FEATURE_COUNT, describe_moves

    views = tables_in_play().views(range(COUNT))._states
    moves, starts = np.empty(100 * COUNT, np.int64), np.empty(COUNT + 1, np.int64)
    assert list_choices(views, moves, starts) == COUNT
    owners = np.arange(COUNT).repeat(np.diff(starts))
    rows = np.empty((len(owners), FEATURE_COUNT), np.float32)

    def describe() -> int:
        describe_moves(views, moves, owners, rows)
        return len(rows)

    return rates(describe)


if __name__ == "__main__":
    serve(globals())
