"""A tournament's results as the tables and sentences that a person reads."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agents.display.summaries import Summary, Table, scores_table, span
from osprey_env.support.errors import counted

if TYPE_CHECKING:
    from agents.arena.results.summary import Results

_WIDEST_MATRIX = 8
_PARTNERS_IN_A_TABLE = 4


def summary_of(results: "Results") -> Summary:
    return Summary([results.caption.split("\n"), *_scores(results), *_notes(results)])


def _scores(results: "Results") -> Iterator[Table | str]:
    if results.cross_play:
        yield f"Scores against {results.names[0]}, with 95% intervals."
        yield from _cross_play(results)
    elif results.gauntlet:
        yield scores_table(f"{results.names[0]} against", results.gauntlet.items())
    else:
        yield _standings(results)
        if 2 < len(results.names) <= _WIDEST_MATRIX:
            yield _matrix(results)


def _notes(results: "Results") -> Iterator[str]:
    yield from filter(None, [results.conclusion])
    for f in results.faults:
        yield f"{f['entrant']} forfeited {f['count']:,} games ({f['kind']}): {f['example']}"
    for f in results.bad_answers:
        count = counted(f["count"], "bad answer")
        yield f"{f['entrant']} had {count} ({f['kind']}): {f['example']}"
    for name, program in results.programs.items():
        yield f"{name} is the program {' '.join(filter(None, program.values()))}."


def _standings(results: "Results") -> Table:
    rows = []
    for row in results.standings:
        score = f"{row.score:.3f}", span(row.score_low, row.score_high)
        rating = f"{row.rating:+.0f} ± {row.rating_high - row.rating:.0f}"
        rows.append([row.name, *score, f"{row.margin:+.2f}", rating])
    return Table(["entrant", "score", "95% interval", "margin", "rating"], rows)


def _cross_play(results: "Results") -> Iterator[Table]:
    """Each score has its interval on the line below, to keep the matrix narrow."""
    names = list(results.cross_play)
    for first in range(0, len(names), _PARTNERS_IN_A_TABLE):
        partners, rows = range(len(names))[first:][:_PARTNERS_IN_A_TABLE], []
        for place, (name, row) in enumerate(results.cross_play.items(), 1):
            scores = [row[names[partner]] for partner in partners]
            rows.append([f"{place}. {name}", *(f"{score.value:.3f}" for score in scores)])
            rows.append(["", *(f"{score.low:.3f}-{score.high:.3f}" for score in scores)])
        yield Table(["", *(f"with {partner + 1}." for partner in partners)], rows)


def _matrix(results: "Results") -> Table:
    order, rows = results.ranking, []
    for place, row in enumerate(order, 1):
        shares = ("" if math.isnan(x) else f"{x:.3f}" for x in results.head_to_head[row, order])
        rows.append([f"{place}. {results.names[row]}", *shares])
    return Table(["finished above", *(f"{at + 1}." for at in range(len(order)))], rows)
