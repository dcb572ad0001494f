"""A comparison of methods as the tables and sentences that a person reads."""

import statistics
from collections.abc import Callable, Iterator

from agents.analysis.comparisons.rows import SCORE, GroupResult, Pair
from agents.display.summaries import Table, span

_EXACT_PLACES = 4
_HEADINGS = {"favourite": "exploitability", "mixed": "mixed exploitability"}


def seeds_table(group: GroupResult) -> Table:
    columns = [[f"seed {seed}" for seed in group.seeds]]
    measures = [(each, 3) for each in group.yardsticks.values()]
    measures += [(each, _EXACT_PLACES) for each in group.exploitability.values()]
    columns += [[f"{x:.{places}f}" for x in scores.by_seed] for scores, places in measures]
    if len(group.seeds) > 1:
        columns[0] += ["mean", "standard deviation", "95% interval"]
        for column, (scores, places) in zip(columns[1:], measures, strict=True):
            mean, low, high = scores.mean
            column += [f"{x:.{places}f}" for x in (mean, statistics.stdev(scores.by_seed))]
            column.append(span(low, high, places))
    headings = ["", *(f"against {name}" for name in group.yardsticks)]
    headings += map(_HEADINGS.__getitem__, group.exploitability)
    return Table(headings, [*zip(*columns, strict=True)])


def method_tables(groups: list[GroupResult], against: str) -> Iterator[Table]:
    """The methods' scores, and then their exploitabilities if those are known."""
    others = [name for name in groups[0].yardsticks if name != against]
    rows = [
        [
            f"{place}. {group.name}",
            str(len(group.seeds)),
            f"{group.score:.3f}",
            span(group.score_low, group.score_high) if len(group.seeds) > 1 else "unknown",
            *(f"{group.yardsticks[name].mean.value:.3f}" for name in others),
        ]
        for place, group in enumerate(groups, 1)
    ]
    headings = ["method", "seeds", f"against {against}", "95% interval"]
    yield Table([*headings, *(f"against {name}" for name in others)], rows)
    if groups[0].exploitability:
        yield _exploitabilities(groups)


def _exploitabilities(groups: list[GroupResult]) -> Table:
    rows = []
    for place, group in enumerate(groups, 1):
        rows.append([f"{place}. {group.name}"])
        for mean, low, high in (scores.mean for scores in group.exploitability.values()):
            ends = span(low, high, _EXACT_PLACES) if high - low < 1 else "unknown"
            rows[-1] += [f"{mean:.{_EXACT_PLACES}f}", ends]
    strategies = groups[0].exploitability
    headings = [word for name in strategies for word in (_HEADINGS[name], "95% interval")]
    return Table(["method", *headings], rows)


def differences(
    groups: list[GroupResult], pairs: list[Pair], by: str, conclusion: Callable[[Pair], str]
) -> Iterator[Table | list[str]]:
    """A table of the pairs, the meaning of its columns, and the verdicts."""
    places = {group.name: place for place, group in enumerate(groups, 1)}
    rows, is_score = [], by == SCORE
    signed = f"{{:+.{3 if is_score else _EXACT_PLACES}f}}".format
    for pair in pairs:
        is_known = pair.difference_high - pair.difference_low < 2
        spans = (
            f"{signed(pair.difference_low)} to {signed(pair.difference_high)}",
            span(pair.head_to_head_low, pair.head_to_head_high),
        )
        difference, head_to_head = spans if is_known else ("unknown", "unknown")
        names = f"{places[pair.first]} - {places[pair.second]}"
        scores = f"{pair.probability_of_improvement:.2f}", f"{pair.head_to_head:.3f}"
        rows.append([names, signed(pair.difference), difference, *scores, head_to_head])
    heading = "difference" if is_score else f"difference in {by.replace('-', ' ')}"
    yield Table(["pair", heading, "interval", "P(better)", "head to head", "interval"], rows)
    together = " together" * (len(rows) > 1)
    did_better = "scored more" if is_score else "was less exploitable"
    yield [
        f"These intervals are 95%{together}. P(better) is the probability of improvement:",
        f"how often a seed of the first method {did_better} than a seed of the second.",
    ]
    reported = [p for p in pairs if len(rows) == 1 or p.verdict != "undecided"]
    rest = f"The seeds are too few to tell any {'other ' * bool(reported)}pair apart."
    yield [*map(conclusion, reported), *[rest] * (len(reported) < len(rows))]
