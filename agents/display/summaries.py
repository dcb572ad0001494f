"""Paragraphs and tables, for a terminal, a `repr` or a notebook. Names stay text in all three."""

import html
import io
import sys
from collections.abc import Iterable, Sequence
from typing import IO, NamedTuple

from rich import box
from rich import table as rich_table
from rich.console import Console
from rich.text import Text

from osprey_env.support.errors import printable

_UNLIMITED_WIDTH = 10_000


def console(file: IO[str] | None = None) -> Console:
    width = None if (file or sys.stdout).isatty() else _UNLIMITED_WIDTH
    return Console(
        file=file,
        width=width,
        color_system=None if file else "auto",  # A notebook asks for colour even in a `repr`.
        force_jupyter=False,
        markup=False,
        highlight=False,
        emoji=False,
    )


def span(low: float, high: float, places: int = 3) -> str:
    return f"{low:.{places}f} to {high:.{places}f}"


class Table(NamedTuple):
    """A table of text, with names in its first column and numbers in the others."""

    headings: Sequence[str]
    rows: Iterable[Sequence[str]]

    def print(self, file: IO[str] | None = None) -> None:
        names, *numbers = (Text(printable(heading)) for heading in self.headings)
        columns = [rich_table.Column(each, justify="right", no_wrap=True) for each in numbers]
        columns.insert(0, rich_table.Column(names, overflow="fold"))
        table = rich_table.Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in self.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        console(file).print(table)

    def as_html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            name, *numbers = map(_escaped, cells)
            rest = "".join(f"<{tag}>{each}</{tag}>" for each in numbers)
            return f'<tr><{tag} style="text-align: left">{name}</{tag}>{rest}</tr>'

        body = "".join(row("td", cells) for cells in self.rows)
        return f"<table><thead>{row('th', self.headings)}</thead><tbody>{body}</tbody></table>"


def scores_table(heading: str, scores: Iterable[tuple[str, tuple[float, float, float]]]) -> Table:
    rows = [(name, f"{score:.3f}", span(low, high)) for name, (score, low, high) in scores]
    return Table([heading, "score", "95% interval"], rows)


class Summary(NamedTuple):
    """A printable report, made of tables and paragraphs. A paragraph is one or more lines."""

    parts: Sequence[Table | str | list[str]]

    def print(self, file: IO[str] | None = None) -> None:
        for place, part in enumerate(self.parts):
            print(end="\n" * bool(place), file=file)
            if isinstance(part, Table):
                part.print(file)
            else:
                print(*map(printable, _lines_of(part)), sep="\n", file=file)

    def as_text(self) -> str:
        self.print(text := io.StringIO())
        return text.getvalue().rstrip()

    def as_html(self) -> str:
        parts = (p.as_html() if isinstance(p, Table) else _html_of(p) for p in self.parts)
        # These classes keep a notebook from reading the dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class HasSummary:
    """A result whose `repr`, and whose display in a notebook, are what its command prints."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def _lines_of(paragraph: str | list[str]) -> list[str]:
    return [paragraph] if isinstance(paragraph, str) else paragraph


def _html_of(paragraph: str | list[str]) -> str:
    lines = "<br>".join(map(_escaped, _lines_of(paragraph)))
    return f'<p style="white-space: pre-wrap">{lines}</p>'


def _escaped(text: str) -> str:
    return html.escape(printable(text))
