"""Comparing training methods. Each seed's training counts as one independent sample."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agents.analysis.comparisons import formatting
from agents.analysis.comparisons.figure import draw_curves
from agents.analysis.comparisons.measures import Exploitability, Score, measured, summarised
from agents.analysis.comparisons.methods import GivenMethod, Method, methods_in, shared_rules
from agents.analysis.comparisons.rows import SCORE, GroupResult, Pair, Scores
from agents.arena.running.executors import Pool, open_pool
from agents.arena.statistics.intervals import TAIL
from agents.arena.statistics.methods import (
    difference_interval,
    exact_scores,
    improvement_probability,
    method_interval,
)
from agents.display.summaries import HasSummary, Summary
from agents.players.loading import Source, load_player
from agents.players.solving.best_response import check_reach
from agents.training.curves import figure_files
from agents.training.progress import YARDSTICKS
from osprey_env.core.players.traits import Traits
from osprey_env.core.ruleset.rules import Rules, checked_rules
from osprey_env.core.seeds import MAX_SEED, TEST_SEED, seed_for
from osprey_env.support.checks import checked_path, one_of, whole_number
from osprey_env.support.files import header
from osprey_env.support.outputs import prepare_outputs
from osprey_env.support.threads import USABLE_CORES

COMPARISON_VERSION = 2
DEFAULT_YARDSTICK = "expert"
MAX_DECKS = 1_000_000
_CURVE_SHARE = 4  # A checkpoint plays a quarter as many decks as a final agent.
_TEST_ROUNDS = 4000  # By default a match has as many decks as make this many rounds.

# Each measure other than SCORE is that of one strategy, as `CheckpointScores.exact` names it.
STRATEGIES = {"exploitability": "favourite", "mixed-exploitability": "mixed"}


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(HasSummary):
    """What `compare` returns. `as_dict` has the fields of its groups and pairs."""

    groups: list[GroupResult]
    """Each method's scores."""
    pairs: list[Pair]
    """The difference of each two methods."""
    against: str
    rules: Rules
    decks: int
    seed: int
    by: str = SCORE

    def conclusion(self, pair: Pair) -> str:
        """A pair's verdict in words."""
        names = pair.first, pair.second
        if pair.verdict != "undecided":
            better, worse = names if pair.verdict == "better" else names[::-1]
            if self.by != SCORE:
                return f"{better} has a lower {self.by.replace('-', ' ')} than {worse}."
            return f"{better} scores more than {worse} against {self.against}."
        counts = [len(group.seeds) for group in self.groups if group.name in names]
        if min(counts) < 2:
            return f"One seed is too few to tell {names[0]} from {names[1]}: train several of each."
        seeds = " and ".join(map(str, dict.fromkeys(counts)))
        return (
            f"{seeds} seeds are too few to tell {names[0]} from {names[1]}, if they differ at all."
        )

    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each method and seed, with its figures. `pandas.DataFrame` takes them."""
        return [
            {"method": group.name, "seed": seed}
            | {f"against {name}": own.by_seed[place] for name, own in group.yardsticks.items()}
            | {
                f"{name} exploitability": own.by_seed[place]
                for name, own in group.exploitability.items()
            }
            for group in self.groups
            for place, seed in enumerate(group.seeds)
        ]

    def summary(self) -> Summary:
        caption = f"{self.rules}; each seed is scored on the same {self.decks:,} decks."
        if len(self.groups) == 1:
            return Summary([caption, formatting.seeds_table(self.groups[0])])
        methods = formatting.method_tables(self.groups, self.against)
        pairs = formatting.differences(self.groups, self.pairs, self.by, self.conclusion)
        return Summary([caption, *methods, *pairs])

    def as_dict(self) -> dict[str, Any]:
        """All the results, as `--json` prints them.

        - `groups`: each method's `name`, `seeds`, `score`, `score_low` and `score_high`. Its
          `yardsticks` have the scores `by_seed`, and their mean as `value`, `low` and `high`. Its
          `exploitability` has the same for `favourite` and `mixed`, where they are known.
        - `pairs`: `first` and `second`; `difference` and `head_to_head`, with `_low` and `_high`;
          `probability_of_improvement`; `verdict`, which is `better`, `worse` or `undecided`; and
          `conclusion`, in words.
        - `by`, `against`, `rules`, `decks` and `seed`: the settings.

        With one seed, or scores that never vary, an interval spans all possible values.
        """

        def plain(scores_by_name: dict[str, Scores]) -> dict[str, object]:
            each = scores_by_name.items()
            return {name: {"by_seed": own.by_seed, **own.mean._asdict()} for name, own in each}

        groups = [
            vars(group) | {key: plain(vars(group)[key]) for key in ("yardsticks", "exploitability")}
            for group in self.groups
        ]
        pairs = [
            vars(pair) | {"verdict": pair.verdict, "conclusion": self.conclusion(pair)}
            for pair in self.pairs
        ]
        described = header("comparison", COMPARISON_VERSION) | {"rules": self.rules.stored()}
        return vars(self) | described | {"groups": groups, "pairs": pairs}


def compare(
    folders: Sequence[Source] | Mapping[str, GivenMethod],
    rules: Rules | None = None,
    *,
    against: str | os.PathLike[str] = DEFAULT_YARDSTICK,
    decks: int | None = None,
    seed: int | None = None,
    workers: int = 1,
    cluster: str | None = None,
    by: str = SCORE,
    figure: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Compare training methods, each trained with several seeds. See `docs/studies.md`.

    A method's runs must have finished, with different seeds but the same settings and workers.

    Args:
        folders: The folders that `osprey train --seeds` or `--vary` made, or a dict from names to
            methods. A method is such a folder, or a list of seeds. A seed is any agent, or a dict
            from steps to its checkpoints, of which the last is scored.
        rules: The rules of the matches. By default, those that the runs trained under.
        against: The agent against which the scores are compared.
        decks: How many each match has. By default 4,000, or fewer if a game has several rounds.
        seed: Seeds the decks. By default they are test decks, which no training deals.
        by: What is compared: `"score"`, `"exploitability"` or `"mixed-exploitability"`.
        figure: Where to draw the learning curves, as a PNG and an SVG.
    """
    methods, path = methods_in(folders), None if figure is None else checked_path("figure", figure)
    prepare_outputs(figure_files(path).items() if path else ())
    with open_pool(workers, cluster) as pool:
        comparison = compare_methods(methods, pool, rules, against, decks, seed, by)
        if path:
            draw(path, methods, comparison, pool)
    return comparison


def draw(path: Path, methods: Sequence[Method], comparison: Comparison, pool: Pool) -> None:
    yardstick = comparison.against if comparison.against in YARDSTICKS else DEFAULT_YARDSTICK
    decks, seed = max(comparison.decks // _CURVE_SHARE, 2), seed_for(comparison.seed, "validation")
    validation, strategy = (
        Score(yardstick, comparison.rules, decks, seed),
        STRATEGIES.get(comparison.by, "mixed"),
    )
    draw_curves(path, methods, comparison.groups, validation, strategy, pool)


def check_measure(by: str, rules: Rules) -> None:
    """Refuse a measure that is unknown, or that cannot be taken under these rules."""
    if one_of("by", by, (SCORE, *STRATEGIES)) != SCORE:
        check_reach(Traits(), rules)


def compare_methods(
    methods: Sequence[Method],
    pool: Pool,
    rules: Rules | None = None,
    against: str | os.PathLike[str] = DEFAULT_YARDSTICK,
    decks: int | None = None,
    seed: int | None = None,
    by: str = SCORE,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Comparison:
    """Play the matches of `compare`, and call `progress(played, planned)` after each."""
    rules = shared_rules(methods) if rules is None else checked_rules(rules)
    check_measure(by, rules)
    decks = max(_TEST_ROUNDS // rules.usual_rounds, 2) if decks is None else decks
    decks = whole_number("decks", decks, 2, MAX_DECKS)
    seed = TEST_SEED if seed is None else whole_number("seed", seed, 0, MAX_SEED)
    against = against if isinstance(against, str) else str(checked_path("against", against))
    # Loading now refuses a bad agent before any match is played.
    load_player(against, against).start(rules)
    for player in (method.seeds[0].player for method in methods):
        player.start(rules)
        if by != SCORE:
            check_reach(player.traits, rules)

    yardsticks, numbers = dict.fromkeys([*YARDSTICKS, against]), range(len(methods))
    agents = [[each.agent for each in method.seeds] for method in methods]
    pairings = list(itertools.combinations(numbers, 2))
    matches: list[tuple[Source, Source]]
    matches = [(ours, name) for own in agents for name in yardsticks for ours in own]
    matches += [each for a, b in pairings for each in _head_to_head_matches(agents[a], agents[b])]
    jobs = [(Score(theirs, rules, decks, seed), ours) for ours, theirs in matches]
    played = iter([*measured(pool, jobs, progress)])
    scores = [
        {name: np.array([next(played) for _ in own]) for name in yardsticks} for own in agents
    ]

    exact = _exploitabilities(methods, pool, rules, STRATEGIES.get(by))
    results = []
    for method, by_yardstick, by_strategy in zip(methods, scores, exact, strict=True):
        summaries = {name: summarised(each) for name, each in by_yardstick.items()}
        exploitability = {name: summarised(each) for name, each in by_strategy.items()}
        score = summaries[against].mean
        results.append(GroupResult(method.name, method.numbers, *score, summaries, exploitability))
    pairs = []
    for first, second in pairings:
        # This is the Bonferroni correction, which makes all the pairs' intervals hold at once.
        tail = TAIL / len(pairings)
        ours, theirs = (
            scores[each][against] if by == SCORE else exact[each][STRATEGIES[by]]
            for each in (first, second)
        )
        improvement = improvement_probability(*((ours, theirs) if by == SCORE else (theirs, ours)))
        difference = difference_interval(ours, theirs, tail)
        fewer, more = sorted([len(ours), len(theirs)])
        # Averaged for each seed of the smaller method, no two rows share an agent.
        meetings = [next(played) for _ in range(more)]
        by_seed = np.array([np.mean(meetings[row::fewer], axis=0) for row in range(fewer)])
        names = methods[first].name, methods[second].name
        pairs.append(Pair(*names, *difference, improvement, *method_interval(by_seed, tail), by))
    return Comparison(results, pairs, against, rules, decks, seed, by)


def _exploitabilities(
    methods: Sequence[Method], pool: Pool, rules: Rules, wanted: str | None
) -> list[dict[str, np.ndarray]]:
    """For each method, by strategy, a row for each seed in the form that the statistics take.

    They are those of the runs' last checks. If a seed lacks them, only `wanted` is computed.
    """
    stored = [
        [s.checks[-1].exact if s.checks and s.trained_on[0] == rules else {} for s in method.seeds]
        for method in methods
    ]
    if all(itertools.chain(*stored)):
        return [
            {name: exact_scores([run[name] for run in runs]) for name in runs[0]} for runs in stored
        ]
    if wanted is None:
        return [{} for _ in methods]
    measure = Exploitability(rules, 1 if pool.submit else USABLE_CORES, wanted == "mixed")
    found = measured(pool, [(measure, seed.agent) for method in methods for seed in method.seeds])
    return [{wanted: np.array([next(found) for _ in method.seeds])} for method in methods]


def _head_to_head_matches(first: list[Source], second: list[Source]) -> list[tuple[Source, Source]]:
    """Pair each seed of the larger method with a seed of the smaller, whose seeds take turns."""
    turns = range(max(len(first), len(second)))
    return [(first[turn % len(first)], second[turn % len(second)]) for turn in turns]
