"""osprey review"""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from agents.arena.results.export import write_csv
from agents.arena.reviews.archive import archive_path
from agents.arena.reviews.findings import Assessment, Review, ReviewedMove
from agents.arena.reviews.reviewer import review
from agents.cli import flags, terminal
from agents.display.status import working
from osprey_env.core.ruleset.notation import names_of
from osprey_env.support.checks import checked_path
from osprey_env.support.errors import printable

_WORST_PRINTED = 5


@dataclasses.dataclass(frozen=True)
class Options:
    file: Path = flags.positional()
    """A tournament's results, or a file of records."""
    adviser: str = "champion"
    """Whose opinion it is. Its figures must be expected scores, as a solution's are too."""
    games: int | None = None
    """Review only this many of the file's first games."""
    seed: int = 0
    """Seeds the adviser's searches."""
    workers: int = 1
    """How many local processes to use."""
    json: bool = False
    """Print the review as JSON, and nothing else."""
    csv: Path | None = None
    """Write every move that had an alternative to this CSV file."""
    report: Path | None = None
    """Write a report to this HTML file."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "review", arguments)
    file = checked_path("the file", options.file)
    flags.prepare_outputs([options.csv, options.report], [file, archive_path(file)])
    with terminal.results_only(), working("reviewing") as progress:
        found = review(file, **flags.only(review, typed), progress=progress)
    if options.json:
        print(json.dumps(found.as_dict()))
    else:
        _print_review(found)
    if options.csv:
        rows = ([*move.as_dict().values()] for move in found.each_move())
        write_csv(options.csv, ReviewedMove._fields, rows)
    if options.report:
        from agents.arena.results.html_report import write_report  # noqa: PLC0415 (slow to import)

        write_report(found, options.report)


def _print_review(found: Review) -> None:
    print(*map(printable, found.caption.split("\n")), sep="\n", end="\n\n")
    rows = found.standings
    terminal.print_table(
        ["entrant", "games", "loss per game", "95% interval"],
        (
            [
                row.name,
                f"{row.games:,}",
                f"{row.loss:.3f}",
                terminal.span(row.loss_low, row.loss_high),
            ]
            for row in rows
        ),
    )
    for split in ("by_stage", "by_kind"):
        if parts := found.parts_seen(split):
            print()
            terminal.print_table(
                [split.replace("_", " "), *parts],
                (
                    [row.name, *(f"{getattr(row, split)[p].value:.3f}" for p in parts)]
                    for row in rows
                ),
            )
    for row in rows:
        _print_worst(row)


def _print_worst(row: Assessment) -> None:
    if not row.worst:
        print("\n" + printable(f"The adviser found no mistake by {row.name}."))
        return
    print(
        "\n" + printable(f"The worst moves of {row.name}, each with its loss and standard error:")
    )
    for move in row.worst[:_WORST_PRINTED]:
        hand, table = names_of(move.hand), names_of(move.table) or "empty"
        loss = f"{move.loss:.3f} ± {move.error:.3f}"
        print(f"  {loss}  Game {move.game}, move {move.number}: {move.played}")
        print(f"{'':17}Better: {move.better}")
        print(f"{'':17}Hand {hand}; table {table}; {move.pack} in the pack")
