"""A tournament or a review as one HTML file that needs no network and runs no script."""

import math
import os
import re
from pathlib import Path

import jinja2
from markupsafe import Markup

from agents.analysis.reports.charts import RatingsChart, Scale, scale_for
from agents.analysis.reports.file_kinds import REVIEW_REPORT, TOURNAMENT_REPORT
from agents.analysis.reviews.formatting import span_of
from agents.analysis.reviews.review import Review
from agents.arena.planning.cross_play import singles_in
from agents.arena.results.export import commands_for
from agents.arena.results.summary import Results
from osprey_env.core.ruleset.explanation import label_of
from osprey_env.core.ruleset.notation import NAMES, face_of, names_of
from osprey_env.core.ruleset.rules import Item
from osprey_env.support.checks import checked_path
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.outputs import FileKind, writing

_NUMBER = re.compile(r"(--\w+|\d(?:[\d.,]*\d)?(?:e[-+]?\d+)?)")
_AFTER_A_MARK = re.compile(r"(?<=[/@+:=_])")


def write_report(results: Results | Review, path: str | os.PathLike[str]) -> None:
    """Write a tournament's results, or a review, as one HTML file that needs no network.

    It replaces an earlier report of the same kind, and refuses any other file.
    """
    if not isinstance(results, Results | Review):
        raise OspreyError(f"a report is made of Results or a Review, not {brief(results)}")
    path = checked_path("the report's file", path)
    if isinstance(results, Review):
        ends = (row.loss_high for row in results.standings)
        scale = Scale([0, 1e-3, *ends])
        _write_page(
            "review.html", path, REVIEW_REPORT, review=results, scale=scale, span_of=span_of
        )
    else:
        _write_results(results, path)


def _write_results(results: Results, path: Path) -> None:
    order = results.ranking
    places = ["1 (leads)", *range(2, results.rules.sides), f"{results.rules.sides} (deals)"]
    scores = map(results.score_of, range(len(order)))
    _write_page(
        "report.html",
        path,
        TOURNAMENT_REPORT,
        results=results,
        commands=commands_for(results.plan),
        score_scale=scale_for(results.par, scores),
        seats=dict(zip(places, results.seat_scores, strict=True)),
        leads={f"{a} less {b}": lead for (a, b), lead in results.leads.items()},
        matrix=[[_cell(results.head_to_head[row, column]) for column in order] for row in order],
        most_points=max(sum(filter(None, row.values())) for row in results.point_sources.values())
        or 1,
        items=[_label(*item) for item in results.rules.items.values()],
        chart=RatingsChart(results),
        cell=_cell,
        networks=[
            each
            for each in singles_in(results.plan) + results.plan.entrants
            if each.weights_hash and not each.partners
        ],
    )


def _write_page(template: str, path: Path, kind: FileKind, **values: object) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("agents.analysis.reports", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"wrapping": _wrapping, "cards": names_of}
    page = templates.get_template(template).render(scale_for=scale_for, **values)
    with writing(path, kind) as file:
        file.write(page.encode(errors="backslashreplace"))


def _label(name: str, item: Item) -> str:
    return "".join(face_of(NAMES.index(name))) if name in NAMES else label_of(name, item)


def _cell(share: float, par: float = 0.5, gain: float = 2.4) -> dict[str, str]:
    """The text and the colour of a cell, which is bluer above `par` and more orange below it."""
    if math.isnan(share):
        return {"text": "", "colour": "transparent"}
    hue = "33 102 172" if share > par else "202 84 24"
    strength = min(abs(share - par) * gain, 0.6)
    return {"text": f"{share:.3f}", "colour": f"rgb({hue} / {strength:.2f})"}


def _wrapping(text: str) -> Markup:
    """Mark up text to wrap after a sign such as a slash, but never inside a number or a flag."""
    pieces = (
        Markup('<span class="number">%s</span>') % piece
        if place % 2
        else Markup("<wbr>").join(_AFTER_A_MARK.split(piece))
        for place, piece in enumerate(_NUMBER.split(text))
    )
    return Markup().join(pieces)
