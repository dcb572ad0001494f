"""The command `osprey benchmark`, which scores agents on the standard tasks."""

import dataclasses
import json
import time
from collections.abc import Sequence
from pathlib import Path

from agents.analysis.benchmark.report import table_of
from agents.analysis.benchmark.results import references
from agents.analysis.benchmark.scoring import benchmark, figure_beside
from agents.analysis.benchmark.tasks import all_tasks
from agents.cli import flags, terminal
from agents.training.curves import figure_files
from osprey_env.support.errors import OspreyError, printable


@dataclasses.dataclass(frozen=True)
class Options(flags.ScaleOptions):
    """The arguments of `osprey benchmark`."""

    agents: tuple[str, ...] = flags.positional(())
    """Any agent, or the seeds of one method: agents, runs, or folders made with --seeds."""
    task: tuple[str, ...] = dataclasses.field(
        default=(), metadata={"argparse": {"nargs": 1, "action": "extend"}}
    )
    """duel, cards, teams, equilibrium, transfer or text. It can be repeated."""
    name: str | None = None
    """What the results call the method."""
    steps: int | None = None
    """Declares that agents trained elsewhere kept to the limits, and took this many steps."""
    out: Path | None = None
    """The result file, beside which the curves go. By default it is in runs/, named by the time."""
    json: bool = False
    """Print the results as JSON, and print nothing else."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "benchmark", arguments)
    if not options.agents:
        if typed.keys() - {"agents"}:
            raise OspreyError("name an agent, or give no arguments to see the references")
        table_of(references(), [*all_tasks()]).print()
        return
    out = options.out or Path("runs") / time.strftime("benchmark-%Y-%m-%d-%H%M%S.json")
    settings = flags.only(benchmark, typed | {"tasks": options.task or None, "out": out})
    with terminal.results_only():
        result = benchmark(**settings, progress=True)
    if options.json:
        print(json.dumps(result.as_dict()))
        return
    result.summary().print()
    files = out, *figure_files(figure_beside(out))
    print("\n" + printable("The results are in {}, and the curves in {} and {}.".format(*files)))
