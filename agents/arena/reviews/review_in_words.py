"""A review as the tables and sentences that a person reads."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from agents.display.summaries import Summary, Table, span
from osprey_env.core.ruleset.notation import names_of

if TYPE_CHECKING:
    from agents.arena.reviews.findings import Assessment, Review

_WORST_SHOWN = 5


def summary_of(review: "Review") -> Summary:
    warnings = (f"Warning: {each}." for each in review.scope.warnings)
    worst = ([*_worst(row)] for row in review.standings)
    return Summary([review.caption.split("\n"), *warnings, *_tables(review), *worst])


def span_of(low: float, high: float) -> str:
    """An interval that is wider than two whole wins says nothing."""
    return span(low, high) if high - low < 2 else "too few decks"


def _tables(review: "Review") -> Iterator[Table]:
    rows = review.standings
    yield Table(
        ["entrant", "games", "loss per game", "95% interval"],
        [[r.name, f"{r.games:,}", f"{r.loss:.3f}", span_of(r.loss_low, r.loss_high)] for r in rows],
    )
    for split in ("by_stage", "by_kind"):
        if parts := review.parts_seen(split):
            yield Table(
                [split.replace("_", " "), *parts],
                [[r.name, *(f"{getattr(r, split)[p].value:.3f}" for p in parts)] for r in rows],
            )


def _worst(row: "Assessment") -> Iterator[str]:
    if not row.worst:
        yield f"The adviser found no mistake by {row.name}."
        return
    yield f"The worst moves of {row.name}, with their losses, and errors where searches differed:"
    for move in row.worst[:_WORST_SHOWN]:
        hand, table = names_of(move.hand), names_of(move.table) or "empty"
        loss = f"{move.loss:.3f}" + (f" ± {move.error:.3f}" if move.error else "")
        yield f"  {loss:13}  Game {move.game}, move {move.number}: {move.played}"
        yield f"{'':17}Better: {move.better}"
        yield f"{'':17}Hand {hand}; table {table}; {move.pack} in the pack"
