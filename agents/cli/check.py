"""The command `osprey check`, which tries an entrant on awkward positions."""

import dataclasses
import json
import statistics
import textwrap
from collections.abc import Sequence

from agents.analysis.entrant_check import CheckResult, Trial, check_entrant
from agents.arena.planning.plan import checked_timeout
from agents.cli import flags, terminal
from agents.display.status import Status
from agents.display.summaries import Table
from osprey_env.core.ruleset.rules import RuleSettings
from osprey_env.support.errors import OspreyError, counted, printable

_LISTED_LINES = 40  # A position is cut to this many lines, since it may have thousands of moves.
_REPEATS = {
    True: "It repeats itself: the same views and seeds gave the same moves.",
    False: "It does not repeat itself, so its results will not. It should draw only on its seed.",
    None: "A fault kept it from showing whether it repeats itself.",
}


@dataclasses.dataclass(frozen=True)
class Options(RuleSettings):
    """The arguments of `osprey check`."""

    entrant: str = flags.positional()
    """Any entrant of osprey evaluate, such as 'cmd:node bot.js' or py:mine.py:Agent."""
    move_timeout: float = 10.0
    """Seconds after which a move counts as a fault."""
    seed: int = 0
    """Seeds the positions."""
    json: bool = False
    """Print the findings as JSON, and nothing else."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "check", arguments)
    rules, seconds = options.rules(), checked_timeout(options.move_timeout)
    with terminal.results_only(), Status("checking"):
        findings = check_entrant(options.entrant, rules, typed, seconds, options.seed)
    if options.json:
        print(json.dumps({"entrant": options.entrant, **_as_dict(findings)}))
    else:
        _print(findings)
    if failed := [trial.title for trial in findings.trials if trial.fault]:
        raise OspreyError(f"{options.entrant} failed on {', '.join(failed)}")


def _as_dict(findings: CheckResult) -> dict[str, object]:
    trials = [
        {
            "title": trial.title,
            "rules": trial.rules.stored(),
            "seconds": trial.seconds,
            "fault": trial.fault and {"kind": trial.fault.kind, "message": trial.fault.message},
            "view": trial.view and trial.view.as_dict(),
        }
        for trial in findings.trials
    ]
    return findings._asdict() | {"trials": trials}


def _print(findings: CheckResult) -> None:
    if findings.program:
        version = f"version {findings.version}" if findings.version else "with no version"
        print(printable(f"The program is {findings.program}, {version}."), end="\n\n")
    headings = ["positions", "choices", "median ms", "slowest ms", "fault"]
    Table(headings, map(_row, findings.trials)).print()
    print(f"\n{_REPEATS[findings.repeats]}")
    for kind, count in findings.bad_answers.items():
        print(f"It had {counted(count, 'bad answer')} ({kind}).")
    shown = set()
    for trial in findings.trials:
        if trial.fault:
            print(f"\n{trial.title.capitalize()} ({trial.rules}): {printable(trial.fault.message)}")
            if trial.view and trial.fault.kind not in shown:
                shown.add(trial.fault.kind)
                lines = trial.view.text().splitlines()
                lines[_LISTED_LINES:] = ["..."] * (len(lines) > _LISTED_LINES)
                print(textwrap.indent("\n".join(lines), "    "))
    if not any(trial.fault for trial in findings.trials):
        print("No fault was found.")


def _row(trial: Trial) -> list[str]:
    times = (statistics.median, max) if trial.seconds else ()
    timings = [f"{1000 * measure(trial.seconds):,.2f}" for measure in times] or ["", ""]
    fault = trial.fault.kind if trial.fault else "none"
    return [trial.title, str(len(trial.seconds)), *timings, fault]
