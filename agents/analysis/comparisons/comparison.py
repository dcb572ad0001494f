"""Comparing training methods. Each seed's training counts as one independent sample."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from agents.analysis.comparisons import formatting
from agents.analysis.comparisons.rows import SCORE, GroupResult, Pair, Scores
from agents.arena.running.executors import Pool, open_pool
from agents.arena.statistics.intervals import TAIL
from agents.arena.statistics.methods import (
    difference_interval,
    exact_scores,
    improvement_probability,
    method_interval,
)
from agents.arena.tournament import match
from agents.display.summaries import HasSummary, Summary
from agents.players.loading import load_player
from agents.players.solving.best_response import best_response, check_reach
from agents.players.wrappers import mixed
from agents.training.progress import YARDSTICKS, read_progress
from agents.training.studies.groups import RunGroup, groups_in
from osprey_env.core.players.traits import Traits
from osprey_env.core.ruleset.rules import Rules, checked_rules
from osprey_env.core.seeds import MAX_SEED, TEST_SEED
from osprey_env.support.checks import checked_path, one_of, whole_number
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import header
from osprey_env.support.threads import USABLE_CORES

COMPARISON_VERSION = 2
DEFAULT_YARDSTICK = "expert"
MAX_DECKS = 1_000_000
_TEST_ROUNDS = 4000  # By default a match has as many decks as make this many rounds.

# Each measure other than SCORE is that of one strategy, as `CheckpointScores.exact` names it.
STRATEGIES = {"exploitability": "favourite", "mixed-exploitability": "mixed"}

_Match = tuple[str, str]


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(HasSummary):
    """What `compare` returns. `docs/studies.md` has the fields of its groups and pairs."""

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
        """All the results, as `--json` prints them."""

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
    folders: Sequence[str | os.PathLike[str]],
    rules: Rules | None = None,
    *,
    against: str | os.PathLike[str] = DEFAULT_YARDSTICK,
    decks: int | None = None,
    seed: int | None = None,
    workers: int = 1,
    cluster: str | None = None,
    by: str = SCORE,
) -> Comparison:
    """Compare training methods, each trained with several seeds. See `docs/studies.md`.

    Args:
        folders: The folders that `osprey train --seeds` or `--vary` made.
        rules: The rules of the matches. By default, those that the runs trained under.
        against: The agent against which the scores are compared.
        decks: How many each match has. By default 4,000, or fewer if a game has several rounds.
        seed: Seeds the decks. By default they are test decks, which no training deals.
        by: What is compared: `"score"`, `"exploitability"` or `"mixed-exploitability"`.
    """
    groups = groups_in(folders)
    with open_pool(workers, cluster) as pool:
        return compare_groups(groups, pool, rules, against, decks, seed, by)


def check_measure(by: str, rules: Rules) -> None:
    """Refuse a measure that is unknown, or that cannot be taken under these rules."""
    if one_of("by", by, (SCORE, *STRATEGIES)) != SCORE:
        check_reach(Traits(), rules)


def compare_groups(
    groups: Sequence[RunGroup],
    pool: Pool,
    rules: Rules | None = None,
    against: str | os.PathLike[str] = DEFAULT_YARDSTICK,
    decks: int | None = None,
    seed: int | None = None,
    by: str = SCORE,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Comparison:
    """Play the matches of `compare`, and call `progress(played, planned)` after each."""
    rules = shared_rules(groups) if rules is None else checked_rules(rules)
    check_measure(by, rules)
    decks = max(_TEST_ROUNDS // rules.usual_rounds, 2) if decks is None else decks
    decks = whole_number("decks", decks, 2, MAX_DECKS)
    seed = TEST_SEED if seed is None else whole_number("seed", seed, 0, MAX_SEED)
    against = against if isinstance(against, str) else str(checked_path("against", against))
    yardsticks, sources = dict.fromkeys([*YARDSTICKS, against]), [g.sources() for g in groups]
    # Loading now refuses a bad agent before any match is played.
    for source in (against, *(own[0] for own in sources)):
        (player := load_player(source, source)).start(rules)
        if by != SCORE and source != against:
            check_reach(player.traits, rules)

    matches = [(each, name) for own in sources for each in own for name in yardsticks]
    matches += [
        each for pair in itertools.combinations(sources, 2) for each in _head_to_head_matches(*pair)
    ]
    played: dict[_Match, np.ndarray] = {}
    for pair, scores in zip(
        matches, pool.map(functools.partial(_play, rules, decks, seed), matches), strict=True
    ):
        played[pair] = scores
        progress(len(played), len(matches))

    def scores_of(own: list[str], yardstick: str) -> np.ndarray:
        return np.array([played[each, yardstick] for each in own], float)

    exact = _exploitabilities(groups, pool, rules, STRATEGIES.get(by))
    results = []
    for group, own, by_strategy in zip(groups, sources, exact, strict=True):
        summaries = {name: _summarised(scores_of(own, name)) for name in yardsticks}
        seeds = [config.seed for config in group.configs]
        exploitability = {name: _summarised(each) for name, each in by_strategy.items()}
        score = summaries[against].mean
        results.append(GroupResult(group.name, seeds, *score, summaries, exploitability))
    pairs, numbers = [], list(itertools.combinations(range(len(groups)), 2))
    for first, second in numbers:
        # This is the Bonferroni correction, which makes all the pairs' intervals hold at once.
        tail = TAIL / len(numbers)
        ours, theirs = (
            scores_of(sources[each], against) if by == SCORE else exact[each][STRATEGIES[by]]
            for each in (first, second)
        )
        improvement = improvement_probability(*((ours, theirs) if by == SCORE else (theirs, ours)))
        difference = difference_interval(ours, theirs, tail)
        head_to_head = method_interval(
            _head_to_head_by_seed(played, sources[first], sources[second]), tail
        )
        names = groups[first].name, groups[second].name
        pairs.append(Pair(*names, *difference, improvement, *head_to_head, by))
    return Comparison(results, pairs, against, rules, decks, seed, by)


def _exploitabilities(
    groups: Sequence[RunGroup], pool: Pool, rules: Rules, wanted: str | None
) -> list[dict[str, np.ndarray]]:
    """For each group, by strategy, a row for each seed in the form that the statistics take.

    They are those of the runs' last checks. If a run lacks them, only the `wanted` one is computed.
    """
    stored = [
        [
            read_progress(run).checks[-1].exact if config.all_rules()[0] == rules else {}
            for run, config in zip(group.runs, group.configs, strict=True)
        ]
        for group in groups
    ]
    if all(itertools.chain(*stored)):
        return [
            {name: exact_scores([run[name] for run in runs]) for name in runs[0]} for runs in stored
        ]
    if wanted is None:
        return [{} for _ in groups]
    sources = [each + mixed.SUFFIX * (wanted == "mixed") for g in groups for each in g.sources()]
    found = pool.map(functools.partial(_exploitability, rules, pool.submit is None), sources)
    return [{wanted: exact_scores([next(found) for _ in group.runs])} for group in groups]


def _exploitability(rules: Rules, is_alone: bool, source: str) -> float:
    threads = USABLE_CORES if is_alone else 1
    return best_response(load_player(source, source), rules, threads).score - 0.5


def shared_rules(groups: Sequence[RunGroup]) -> Rules:
    """The rules that all the runs trained under. A run with a mix counts as its first rules."""
    first, *others = dict.fromkeys(c.all_rules()[0] for group in groups for c in group.configs)
    if others:
        raise OspreyError(
            f"the runs trained under different rules ({first}; {others[0]}), "
            "so give the rules to compare them under, starting with the variant"
        )
    return first


def _head_to_head_matches(first: list[str], second: list[str]) -> Iterator[_Match]:
    """Pair each seed of the larger group with a seed of the smaller, whose seeds take turns."""
    for number in range(max(len(first), len(second))):
        yield first[number % len(first)], second[number % len(second)]


def _head_to_head_by_seed(
    played: dict[_Match, np.ndarray], first: list[str], second: list[str]
) -> np.ndarray:
    """Average the matches' scores for each seed of the smaller group.

    No two rows then share an agent, so the rows are independent samples.
    """
    scores = [played[each] for each in _head_to_head_matches(first, second)]
    count = min(len(first), len(second))
    return np.array([np.mean(scores[row::count], axis=0, dtype=float) for row in range(count)])


def _summarised(scores: np.ndarray) -> Scores:
    return Scores(scores.mean(axis=1).tolist(), method_interval(scores))


def _play(rules: Rules, decks: int, seed: int, entrants: _Match) -> np.ndarray:
    return match(*entrants, rules, decks, seed)
