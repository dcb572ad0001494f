"""osprey report, and the output that osprey evaluate shares with it."""

import dataclasses
import json
import math
from collections.abc import Sequence
from pathlib import Path

from agents.arena.results import export
from agents.arena.results.store import open_results
from agents.arena.results.summary import Results
from agents.cli import flags, terminal
from osprey_env.support.errors import OspreyError, counted, printable

_WIDEST_MATRIX = 8
_PARTNERS_IN_A_TABLE = 4


@dataclasses.dataclass(frozen=True)
class OutputOptions:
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
        flags.prepare_outputs([self.csv, self.games_csv, self.report], [stored])

    def show(self, results: Results, stored: Path | None) -> None:
        if self.json:
            print(json.dumps(results.as_dict()))
        else:
            _print_results(results)
        if self.csv:
            export.write_standings(results, self.csv)
        if self.games_csv and stored:
            export.write_games(stored, self.games_csv, results.plan.games)
        if self.report:
            from agents.arena.results.html_report import write_report  # noqa: PLC0415 (slow to import)

            write_report(results, self.report)


@dataclasses.dataclass(frozen=True)
class Options(OutputOptions):
    results: Path = flags.positional()
    """The file that osprey evaluate --out wrote."""


def run(arguments: Sequence[str]) -> None:
    options, _ = flags.parse(Options, "report", arguments)
    results = open_results(options.results)
    options.prepare(options.results)
    options.show(results, options.results)


def _print_results(results: Results) -> None:
    print(results.caption, end="\n\n")
    if results.cross_play:
        _print_cross_play(results)
    elif results.gauntlet:
        terminal.print_scores(f"{results.names[0]} against", results.gauntlet.items())
    else:
        _print_standings(results)
    notes = [
        f"{f['entrant']} forfeited {f['count']:,} games ({f['kind']}): {f['example']}"
        for f in results.faults
    ]
    notes += [
        f"{f['entrant']} had {counted(f['count'], 'bad answer')} ({f['kind']}): {f['example']}"
        for f in results.bad_answers
    ]
    notes += [
        f"{name} is the program {' '.join(filter(None, program.values()))}."
        for name, program in results.programs.items()
    ]
    for note in filter(None, [results.conclusion, *notes]):
        print(f"\n{printable(note)}")


def _print_standings(results: Results) -> None:
    rows = []
    for row in results.standings:
        score = f"{row.score:.3f}", terminal.span(row.score_low, row.score_high)
        rating = f"{row.rating:+.0f} ± {row.rating_high - row.rating:.0f}"
        rows.append([row.name, *score, f"{row.margin:+.2f}", rating])
    terminal.print_table(["entrant", "score", "95% interval", "margin", "rating"], rows)
    if 2 < len(results.names) <= _WIDEST_MATRIX:
        print()
        _print_matrix(results)


def _print_cross_play(results: Results) -> None:
    """Print the scores, each with its interval on the line below, to keep the matrix narrow."""
    print(printable(f"Scores against {results.names[0]}, with 95% intervals."))
    names = list(results.cross_play)
    for first in range(0, len(names), _PARTNERS_IN_A_TABLE):
        partners, rows = range(len(names))[first:][:_PARTNERS_IN_A_TABLE], []
        for place, (name, row) in enumerate(results.cross_play.items(), 1):
            scores = [row[names[partner]] for partner in partners]
            rows.append([f"{place}. {name}", *(f"{score.value:.3f}" for score in scores)])
            rows.append(["", *(f"{score.low:.3f}-{score.high:.3f}" for score in scores)])
        print()
        terminal.print_table(["", *(f"with {partner + 1}." for partner in partners)], rows)


def _print_matrix(results: Results) -> None:
    order, rows = results.ranking, []
    for place, row in enumerate(order, 1):
        shares = ("" if math.isnan(x) else f"{x:.3f}" for x in results.head_to_head[row, order])
        rows.append([f"{place}. {results.names[row]}", *shares])
    terminal.print_table(["finished above", *(f"{at + 1}." for at in range(len(order)))], rows)
