"""The command `osprey review`, which finds the mistakes in a file of games."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from agents.analysis.reports.file_kinds import REVIEW_REPORT
from agents.analysis.reviews.cache import cache_path
from agents.analysis.reviews.rows import ReviewedMove
from agents.analysis.reviews.run_review import review
from agents.arena.results.export import CsvLayout, write_csv
from agents.cli import flags, terminal
from osprey_env.support.checks import checked_path
from osprey_env.support.outputs import prepare_outputs

_MOVES_CSV = CsvLayout(
    "Osprey's CSV of reviewed moves",
    ReviewedMove._fields,
    ["adviser", "seed", "file", "game_in_file"],
)


@dataclasses.dataclass(frozen=True)
class Options:
    """The arguments of `osprey review`."""

    files: tuple[Path, ...] = flags.positional(())
    """A tournament's results, or files of records. Several are reviewed as one."""
    adviser: str = "champion"
    """Whose opinion it is. Its figures must be expected scores, as a solution's are too."""
    games: int | None = None
    """Review only this many of each file's first games."""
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
    files = [checked_path("the file", each) for each in options.files]
    outputs = [(options.csv, _MOVES_CSV.kind), (options.report, REVIEW_REPORT)]
    prepare_outputs(outputs, [*files, *map(cache_path, files)])
    with terminal.results_only():
        found = review(files, **flags.only(review, typed), progress=True)
    # The files come first, since printing stops the command if its reader has gone.
    if options.csv:
        settings = found.scope.adviser, found.scope.seed
        rows = (
            [*move.as_dict().values(), *settings, *found.place_of(move)]
            for move in found.each_move()
        )
        write_csv(options.csv, _MOVES_CSV, rows, [])
    if options.report:
        from agents.analysis.reports.html_report import write_report  # noqa: PLC0415 (slow to import)

        write_report(found, options.report)
    if options.json:
        print(json.dumps(found.as_dict()))
    else:
        found.summary().print()
