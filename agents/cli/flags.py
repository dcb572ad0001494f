"""Parsing, and the flags that several commands share."""

import contextlib
import dataclasses
import io
import itertools
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import tyro
from rich.text import Text

from agents.cli.main import COMMANDS
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import reading

Options = TypeVar("Options")


@dataclasses.dataclass(frozen=True)
class ScaleOptions:
    workers: int = 1
    """How many local processes to use."""
    cluster: str | None = None
    """The address of a Dask scheduler to use instead."""


def parse(kind: type[Options], name: str, arguments: Sequence[str]) -> Options:
    settings = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(
                kind,
                prog=f"osprey {name}",
                description=COMMANDS[name],
                args=arguments,
                config=settings,
            )
    except SystemExit as stop:
        if not stop.code:  # After --help.
            raise
    raise OspreyError(f"{_in_one_line(complaint.getvalue())}; see osprey {name} --help")


def _in_one_line(complaint: str) -> str:
    """Tyro complains in a box. This keeps its first paragraph, and any flag that it suggests."""
    lines = [line.strip("│| ") for line in Text.from_ansi(complaint).plain.splitlines()[1:]]
    runs = itertools.groupby(lines, lambda line: bool(re.search(r"\w", line)))
    cause = next((" ".join(run) for has_words, run in runs if has_words), "").rstrip(".")
    suggestion = re.search(r"Perhaps you meant:\s+(--[\w-]+)", " ".join(lines))
    return cause + (f" (did you mean {suggestion[1]}?)" if suggestion else "")


def typed(options: Any, kind: type, arguments: Sequence[str]) -> dict[str, Any]:
    """The fields of `kind` whose flags were typed, so that only those override a file."""
    flags = {
        word[2:].partition("=")[0].replace("-", "_") for word in arguments if word.startswith("--")
    }
    return {
        field.name: getattr(options, field.name)
        for field in dataclasses.fields(kind)
        if field.name in flags
    }


def command_line(name: str, arguments: Sequence[str]) -> str:
    return shlex.join(["osprey", name, *arguments])


def prepare_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None] = ()) -> None:
    """Refuse, before any work, a file that cannot be written or that would replace another one."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        with reading(path, "write"):
            if path.is_dir():
                raise OspreyError("it is a folder")
            if path.resolve() in taken:
                raise OspreyError("this command also uses it for something else")
            path.parent.mkdir(parents=True, exist_ok=True)
        taken.append(path.resolve())
