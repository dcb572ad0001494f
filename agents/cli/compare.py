"""The command `osprey compare`, which compares training methods.

`osprey train --seeds` shares its output.
"""

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agents.analysis.comparisons.comparison import (
    DEFAULT_YARDSTICK,
    Comparison,
    compare_methods,
    draw,
)
from agents.analysis.comparisons.methods import GivenMethod, methods_in, shared_rules
from agents.arena.planning.entrants import RuleFlags, named
from agents.arena.running.executors import open_pool
from agents.cli import flags, terminal
from agents.display.status import progress_bar
from agents.players.loading import split_code
from agents.training.curves import figure_files
from osprey_env.core.ruleset.rules import CLASSIC, RuleSettings
from osprey_env.support.errors import OspreyError, printable
from osprey_env.support.outputs import prepare_outputs

FIGURE = "comparison"
_LONGEST_NAME = 120


@dataclasses.dataclass(frozen=True)
class Options(flags.ScaleOptions, flags.MeasureOptions, RuleSettings):
    """The arguments of `osprey compare`."""

    folders: tuple[str, ...] = flags.positional(())
    """A folder of osprey train --seeds for each method; a sweep's folder; or single agents."""
    method: tuple[Any, ...] = dataclasses.field(
        default=(), metadata={"argparse": {"nargs": "+", "action": "append", "type": str}}
    )
    """A name and then any agents, which are the seeds of one more method. It can be repeated."""
    against: str = DEFAULT_YARDSTICK
    """The yardstick whose scores are compared: any agent."""
    decks: int | None = None
    """How many decks each match has. By default 4,000, or fewer if a game has several rounds."""
    seed: int | None = None
    """Seeds the decks. By default they are the test decks of osprey train --seeds."""
    figure: Path | None = None
    """Draw the learning curves in this .png and .svg; by default beside the first folder."""
    json: bool = False
    """Print the comparison as JSON, and print nothing else."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "compare", arguments)
    given: dict[str, GivenMethod] = {**named(options.folders)}
    for name, *seeds in options.method:
        if name in given:
            raise OspreyError(f"two methods have the name {name}")
        given[name] = seeds
    methods = methods_in(given)
    changes = RuleFlags.among(typed)  # With a variant, the runs need not share their rules.
    rules = changes.applied_to(CLASSIC if "variant" in changes else shared_rules(methods))
    figure = options.figure or _default_figure_path(options.folders or [*given])
    prepare_outputs(figure_files(figure).items())
    with (
        open_pool(options.workers, options.cluster) as pool,
        terminal.results_only(),
        progress_bar("{:,} matches played") as progress,
    ):
        comparison = compare_methods(
            methods, pool, rules, options.against, options.decks, options.seed, options.by, progress
        )
        draw(figure, methods, comparison, pool)
    if options.json:
        print(json.dumps(comparison.as_dict()))
    else:
        print_comparison(comparison, figure)


def print_comparison(comparison: Comparison, figure: Path) -> None:
    comparison.summary().print()
    print()
    print(printable("The learning curves are in {} and {}.".format(*figure_files(figure))))


def _default_figure_path(folders: Sequence[str]) -> Path:
    """A path such as `runs/a-vs-b`, so that one comparison's picture does not replace another's."""
    paths = [Path(os.path.expanduser(split_code(each)[0])).absolute() for each in folders]
    name = "-vs-".join(path.name for path in paths) + "-curves" * (len(paths) == 1)
    return paths[0].parent / name[:_LONGEST_NAME]
