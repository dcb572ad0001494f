"""A tournament's results as the tables and sentences that a person reads."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from agents.arena.results.standing import Standing
from agents.arena.statistics import Estimate
from agents.display.summaries import Table, span
from osprey_env.support.errors import counted

_PARTNERS_IN_A_TABLE = 4


def notes(
    faults: list[dict[str, Any]],
    bad_answers: list[dict[str, Any]],
    programs: dict[str, dict[str, str | None]],
) -> Iterator[str]:
    for f in faults:
        yield f"{f['entrant']} forfeited {f['count']:,} games ({f['kind']}): {f['example']}"
    for f in bad_answers:
        count = counted(f["count"], "bad answer")
        yield f"{f['entrant']} had {count} ({f['kind']}): {f['example']}"
    for name, program in programs.items():
        yield f"{name} is the program {' '.join(filter(None, program.values()))}."


def standings_table(standings: list[Standing]) -> Table:
    rows = []
    for row in standings:
        score = f"{row.score:.3f}", span(row.score_low, row.score_high)
        rating = f"{row.rating:+.0f} ± {row.rating_high - row.rating:.0f}"
        rows.append([row.name, *score, f"{row.margin:+.2f}", rating])
    return Table(["entrant", "score", "95% interval", "margin", "rating"], rows)


def cross_play_tables(cross_play: dict[str, dict[str, Estimate]]) -> Iterator[Table]:
    """Each score has its interval on the line below, to keep the matrix narrow."""
    names = list(cross_play)
    for first in range(0, len(names), _PARTNERS_IN_A_TABLE):
        partners, rows = range(len(names))[first:][:_PARTNERS_IN_A_TABLE], []
        for place, (name, row) in enumerate(cross_play.items(), 1):
            scores = [row[names[partner]] for partner in partners]
            rows.append([f"{place}. {name}", *(f"{score.value:.3f}" for score in scores)])
            rows.append(["", *(f"{score.low:.3f}-{score.high:.3f}" for score in scores)])
        yield Table(["", *(f"with {partner + 1}." for partner in partners)], rows)


def matrix_table(names: list[str], order: list[int], head_to_head: np.ndarray) -> Table:
    rows = []
    for place, row in enumerate(order, 1):
        shares = ("" if math.isnan(x) else f"{x:.3f}" for x in head_to_head[row, order])
        rows.append([f"{place}. {names[row]}", *shares])
    return Table(["finished above", *(f"{at + 1}." for at in range(len(order)))], rows)
