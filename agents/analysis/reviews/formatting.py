"""A review as the tables and sentences that a person reads."""

from collections.abc import Callable, Iterator

from agents.analysis.reviews.rows import Assessment, ReviewedMove
from agents.display.summaries import Table, span
from osprey_env.core.ruleset.notation import names_of

_WORST_SHOWN = 5


def span_of(low: float, high: float) -> str:
    """An interval that is wider than two whole wins says nothing."""
    return span(low, high) if high - low < 2 else "too few decks"


def loss_tables(rows: list[Assessment], parts_seen: dict[str, list[str]]) -> Iterator[Table]:
    """The losses in all, and then the parts of them that `parts_seen` lists for each split."""
    yield Table(
        ["entrant", "games", "loss per game", "95% interval"],
        [[r.name, f"{r.games:,}", f"{r.loss:.3f}", span_of(r.loss_low, r.loss_high)] for r in rows],
    )
    for split, parts in parts_seen.items():
        if parts:
            yield Table(
                [split.replace("_", " "), *parts],
                [[r.name, *(f"{getattr(r, split)[p].value:.3f}" for p in parts)] for r in rows],
            )


def worst_moves(row: Assessment, where: Callable[[ReviewedMove], str]) -> Iterator[str]:
    if not row.worst:
        yield f"{row.name}: the adviser found no mistake."
        return
    yield f"{row.name}: the worst moves, with their losses, and errors where searches differed."
    for move in row.worst[:_WORST_SHOWN]:
        hand, table = names_of(move.hand), names_of(move.table) or "empty"
        loss = f"{move.loss:.3f}" + (f" ± {move.error:.3f}" if move.error else "")
        yield f"  {loss:13}  {where(move)}: {move.played}"
        yield f"{'':17}Better: {move.better}"
        yield f"{'':17}Hand {hand}; table {table}; {move.pack} in the pack"
