"""osprey compare, and the output that osprey train --seeds shares with it."""

import dataclasses
import json
import os
import statistics
from collections.abc import Sequence
from pathlib import Path

from agents.arena.running.executors import Pool, open_pool
from agents.cli import flags, terminal
from agents.display.status import counting
from agents.players.loading import split_code
from agents.training.curves import draw_overlay, figure_paths
from agents.training.progress import YARDSTICKS, read_progress
from agents.training.studies.comparison import (
    DEFAULT_YARDSTICK,
    SCORE,
    STRATEGIES,
    Comparison,
    GroupResult,
    compare_groups,
    shared_rules,
)
from agents.training.studies.groups import Group, groups_in
from osprey_env.core.ruleset.rules import SETTINGS, Rules, RuleSettings
from osprey_env.support.checks import Unchecked
from osprey_env.support.errors import printable

FIGURE = "comparison"
_LONGEST_NAME = 120
_EXACT_PLACES = 4
_HEADINGS = {strategy: measure.replace("-", " ") for measure, strategy in STRATEGIES.items()}


@dataclasses.dataclass(frozen=True)
class Options(flags.ScaleOptions, flags.MeasureOptions, RuleSettings):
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
    rules = _rules(options, typed, groups)
    figure = options.figure or _default_figure_path(options.folders)
    flags.prepare_outputs(figure_paths(figure))
    with open_pool(options.workers, options.cluster) as pool:
        comparison = watched(
            groups, pool, options.by, rules, options.against, options.decks, options.seed
        )
    draw(figure, groups, comparison)
    if options.json:
        print(json.dumps(comparison.as_dict()))
    else:
        print_comparison(comparison, figure)


def watched(
    groups: Sequence[Group],
    pool: Pool,
    by: str,
    rules: Rules | None = None,
    against: str = DEFAULT_YARDSTICK,
    decks: int | None = None,
    seed: int | None = None,
) -> Comparison:
    """Run `compare_groups` while showing its progress."""
    with terminal.results_only(), counting("matches played") as progress:
        return compare_groups(groups, pool, rules, against, decks, seed, by, progress)


def draw(figure: Path, groups: Sequence[Group], comparison: Comparison) -> None:
    is_checked = comparison.against in YARDSTICKS
    methods = [(group.name, [read_progress(run).checks for run in group.runs]) for group in groups]
    yardstick = comparison.against if is_checked else DEFAULT_YARDSTICK
    # Under other rules than the runs' own, their curves of exploitability would belie the table.
    trained_on = {config.all_rules()[0] for group in groups for config in group.configs}
    strategy = STRATEGIES.get(comparison.by, "mixed") if trained_on == {comparison.rules} else None
    draw_overlay(figure, methods, yardstick, strategy)


def print_comparison(comparison: Comparison, figure: Path) -> None:
    print(f"{comparison.rules}; each seed is scored on the same {comparison.decks:,} decks.\n")
    if len(comparison.groups) == 1:
        _print_seeds(comparison.groups[0])
    else:
        _print_groups(comparison)
        _print_exploitabilities(comparison)
        _print_pairs(comparison)
    print(printable("The learning curves are in {} and {}.".format(*figure_paths(figure))))


def _rules(options: Options, typed: dict[str, Unchecked], groups: Sequence[Group]) -> Rules:
    """The rules to compare under: those that the runs share, changed by any flags.

    With `--variant`, the flags change that variant's own rules instead.
    """
    changes = {name: typed[name] for name in typed.keys() & SETTINGS}
    if "variant" in changes:
        return options.rules()
    if not changes:
        return shared_rules(groups)
    seats = {"teams": None} if "players" in changes else {}
    return shared_rules(groups).rules(**seats | changes)


def _default_figure_path(folders: Sequence[str]) -> Path:
    """A path such as `runs/a-vs-b`, so that one comparison's picture does not replace another's."""
    paths = [Path(os.path.expanduser(split_code(each)[0])).absolute() for each in folders]
    name = "-vs-".join(path.name for path in paths) + "-curves" * (len(paths) == 1)
    return paths[0].parent / name[:_LONGEST_NAME]


def _print_seeds(group: GroupResult) -> None:
    columns = [[f"seed {seed}" for seed in group.seeds]]
    figures = [(each, 3) for each in group.yardsticks.values()]
    figures += [(each, _EXACT_PLACES) for each in group.exploitability.values()]
    columns += [[f"{x:.{places}f}" for x in scores.by_seed] for scores, places in figures]
    if len(group.seeds) > 1:
        columns[0] += ["mean", "standard deviation", "95% interval"]
        for column, (scores, places) in zip(columns[1:], figures, strict=True):
            mean, low, high = scores.mean
            column += [f"{x:.{places}f}" for x in (mean, statistics.stdev(scores.by_seed))]
            column.append(terminal.span(low, high, places))
    headings = ["", *(f"against {name}" for name in group.yardsticks)]
    headings += map(_HEADINGS.__getitem__, group.exploitability)
    terminal.print_table(headings, zip(*columns, strict=True))
    print()


def _print_groups(comparison: Comparison) -> None:
    others = [name for name in comparison.groups[0].yardsticks if name != comparison.against]
    rows = [
        [
            f"{place}. {group.name}",
            str(len(group.seeds)),
            f"{group.score:.3f}",
            terminal.span(group.score_low, group.score_high) if len(group.seeds) > 1 else "unknown",
            *(f"{group.yardsticks[name].mean.value:.3f}" for name in others),
        ]
        for place, group in enumerate(comparison.groups, 1)
    ]
    headings = ["method", "seeds", f"against {comparison.against}", "95% interval"]
    terminal.print_table([*headings, *(f"against {name}" for name in others)], rows)


def _print_exploitabilities(comparison: Comparison) -> None:
    if not (strategies := comparison.groups[0].exploitability):
        return
    rows = []
    for place, group in enumerate(comparison.groups, 1):
        rows.append([f"{place}. {group.name}"])
        for mean, low, high in (scores.mean for scores in group.exploitability.values()):
            span = terminal.span(low, high, _EXACT_PLACES) if high - low < 1 else "unknown"
            rows[-1] += [f"{mean:.{_EXACT_PLACES}f}", span]
    print()
    headings = [word for name in strategies for word in (_HEADINGS[name], "95% interval")]
    terminal.print_table(["method", *headings], rows)


def _print_pairs(comparison: Comparison) -> None:
    places = {group.name: place for place, group in enumerate(comparison.groups, 1)}
    rows, is_score = [], comparison.by == SCORE
    signed = f"{{:+.{3 if is_score else _EXACT_PLACES}f}}".format
    for pair in comparison.pairs:
        is_known = pair.difference_high - pair.difference_low < 2
        spans = (
            f"{signed(pair.difference_low)} to {signed(pair.difference_high)}",
            terminal.span(pair.head_to_head_low, pair.head_to_head_high),
        )
        difference, head_to_head = spans if is_known else ("unknown", "unknown")
        names = f"{places[pair.first]} - {places[pair.second]}"
        scores = f"{pair.probability_of_improvement:.2f}", f"{pair.head_to_head:.3f}"
        rows.append([names, signed(pair.difference), difference, *scores, head_to_head])
    print()
    heading = "difference" if is_score else f"difference in {comparison.by.replace('-', ' ')}"
    terminal.print_table(
        ["pair", heading, "interval", "P(better)", "head to head", "interval"], rows
    )
    together = " together" * (len(rows) > 1)
    print(f"\nThese intervals are 95%{together}. P(better) is the probability of improvement:")
    did_better = "scored more" if is_score else "was less exploitable"
    print(f"how often a seed of the first method {did_better} than a seed of the second.\n")
    reported = [p for p in comparison.pairs if len(rows) == 1 or p.verdict != "undecided"]
    for pair in reported:
        print(printable(comparison.conclusion(pair)))
    if len(reported) < len(rows):
        print(f"The seeds are too few to tell any {'other ' * bool(reported)}pair apart.")
