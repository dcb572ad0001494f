"""The command `osprey report`, which shows a tournament's stored results.

`osprey evaluate` shares its output.
"""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from agents.analysis.reports.file_kinds import TOURNAMENT_REPORT
from agents.arena.results import export
from agents.arena.results.store import open_results
from agents.arena.results.summary import Results
from agents.cli import flags
from osprey_env.support.errors import OspreyError
from osprey_env.support.outputs import prepare_outputs


@dataclasses.dataclass(frozen=True)
class OutputOptions:
    """The flags that say how a tournament's results are printed and exported."""

    json: bool = False
    """Print the results as JSON, and nothing else."""
    csv: Path | None = None
    """Write the standings to this CSV file."""
    games_csv: Path | None = None
    """Write every stored game to this CSV file."""
    report: Path | None = None
    """Write a report to this HTML file."""

    def prepare(self, stored: Path | None) -> None:
        if self.games_csv and not stored:
            raise OspreyError("--games-csv needs --out, where the games are stored")
        outputs = [
            (self.csv, export.STANDINGS_CSV.kind),
            (self.games_csv, export.GAMES_CSV.kind),
            (self.report, TOURNAMENT_REPORT),
        ]
        prepare_outputs(outputs, [stored])

    def show(self, results: Results, stored: Path | None) -> None:
        """The files come first, since printing stops the command if its reader has gone."""
        if self.csv:
            export.write_standings(results, self.csv)
        if self.games_csv and stored:
            export.write_games(stored, self.games_csv, results.plan.games)
        if self.report:
            from agents.analysis.reports.html_report import write_report  # noqa: PLC0415 (slow to import)

            write_report(results, self.report)
        if self.json:
            print(json.dumps(results.as_dict()))
        else:
            results.summary().print()


@dataclasses.dataclass(frozen=True)
class Options(OutputOptions):
    """The arguments of `osprey report`."""

    results: Path = flags.positional()
    """The file that osprey evaluate --out wrote."""


def run(arguments: Sequence[str]) -> None:
    options, _ = flags.parse(Options, "report", arguments)
    results = open_results(options.results)
    options.prepare(options.results)
    options.show(results, options.results)
