"""The command `osprey compare`, which compares training methods.

`osprey train --seeds` shares its output.
"""

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path

from agents.analysis.comparisons.comparison import (
    DEFAULT_YARDSTICK,
    STRATEGIES,
    Comparison,
    compare_groups,
    shared_rules,
)
from agents.arena.planning.entrants import RuleFlags
from agents.arena.running.executors import open_pool
from agents.cli import flags, terminal
from agents.display.status import progress_bar
from agents.players.loading import split_code
from agents.training.curves import draw_overlay, figure_files
from agents.training.progress import YARDSTICKS, read_progress
from agents.training.studies.groups import RunGroup, groups_in
from osprey_env.core.ruleset.rules import CLASSIC, RuleSettings
from osprey_env.support.errors import printable
from osprey_env.support.outputs import prepare_outputs

FIGURE = "comparison"
_LONGEST_NAME = 120


@dataclasses.dataclass(frozen=True)
class Options(flags.ScaleOptions, flags.MeasureOptions, RuleSettings):
    """The arguments of `osprey compare`."""

    folders: tuple[str, ...] = flags.positional(())
    """Folders that osprey train made with --seeds, one for each method; or a sweep's folder."""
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
    groups = groups_in(options.folders)
    changes = RuleFlags.among(typed)  # With a variant, the runs need not share their rules.
    rules = changes.applied_to(CLASSIC if "variant" in changes else shared_rules(groups))
    figure = options.figure or _default_figure_path(options.folders)
    prepare_outputs(figure_files(figure).items())
    with (
        open_pool(options.workers, options.cluster) as pool,
        terminal.results_only(),
        progress_bar("{:,} matches played") as progress,
    ):
        comparison = compare_groups(
            groups, pool, rules, options.against, options.decks, options.seed, options.by, progress
        )
    draw(figure, groups, comparison)
    if options.json:
        print(json.dumps(comparison.as_dict()))
    else:
        print_comparison(comparison, figure)


def draw(figure: Path, groups: Sequence[RunGroup], comparison: Comparison) -> None:
    is_checked = comparison.against in YARDSTICKS
    methods = [(group.name, [read_progress(run).checks for run in group.runs]) for group in groups]
    yardstick = comparison.against if is_checked else DEFAULT_YARDSTICK
    # Under other rules than the runs' own, their curves of exploitability would belie the table.
    trained_on = {config.all_rules()[0] for group in groups for config in group.configs}
    strategy = STRATEGIES.get(comparison.by, "mixed") if trained_on == {comparison.rules} else None
    draw_overlay(figure, methods, yardstick, strategy)


def print_comparison(comparison: Comparison, figure: Path) -> None:
    comparison.summary().print()
    print()
    print(printable("The learning curves are in {} and {}.".format(*figure_files(figure))))


def _default_figure_path(folders: Sequence[str]) -> Path:
    """A path such as `runs/a-vs-b`, so that one comparison's picture does not replace another's."""
    paths = [Path(os.path.expanduser(split_code(each)[0])).absolute() for each in folders]
    name = "-vs-".join(path.name for path in paths) + "-curves" * (len(paths) == 1)
    return paths[0].parent / name[:_LONGEST_NAME]
