"""The parser that makes flags from a dataclass, and the flags that several commands share."""

import argparse
import dataclasses
import inspect
import itertools
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar, get_args

import docstring_parser

from agents.cli.main import COMMANDS
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError, brief, hint

Options = TypeVar("Options")
# This also matches a mistyped card, so that the rules can name it in their refusal.
_CARD = r"(?:10|[^\s,;-])[^\s,;]?\ufe0f?"
_CARDS = re.compile(rf"{_CARD}(?:[\s,;]+{_CARD})*[\s,;]*")


@dataclasses.dataclass(frozen=True)
class ScaleOptions:
    """The flags that say where work runs."""

    workers: int = 1
    """How many local workers to use."""
    cluster: str | None = None
    """The address of a Dask scheduler to use instead."""


@dataclasses.dataclass(frozen=True)
class MeasureOptions:
    """The flag that says what training methods are compared by."""

    by: str = "score"
    """What methods are compared by: score, exploitability or mixed-exploitability."""


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises `OspreyError` where argparse would exit."""

    def error(self, message: str) -> NoReturn:
        raise OspreyError(f"{message}; see {self.prog} --help")


def parse(
    kind: type[Options], name: str, arguments: Sequence[str]
) -> tuple[Options, dict[str, Any]]:
    """Return the options, and a dict of only those that were typed, which override a file.

    Each field of `kind` is a flag, with its docstring as help. A field's metadata can make it
    positional, or pass options to argparse.
    """
    parser = _Parser(f"osprey {name}", description=COMMANDS[name], allow_abbrev=False)
    helps = {
        each.arg_name: each.description
        for base in reversed(kind.__mro__[:-1])
        for each in docstring_parser.parse_from_object(base).params
    }
    fields = [field for field in dataclasses.fields(kind) if field.init]  # type: ignore[arg-type]
    flags = [_add(parser, field, helps[field.name] or "") for field in fields]
    # `--mix=2 3` is split at the `=`, so that argparse gives both values to the flag.
    lists = tuple(f"--{field.name}=" for field in fields if isinstance(field.default, tuple))
    words = [part for w in arguments for part in (w.split("=", 1) if w.startswith(lists) else [w])]
    words = _with_pack_joined(words)
    # The parser that lets flags and positional words mix drops `--`, so it cannot be used with one.
    read = parser.parse_known_args if "--" in words else parser.parse_known_intermixed_args
    given, unknown = read(words)
    for word in unknown:
        raise OspreyError(f"it takes no {brief(word)}{hint(word, flags) or '; see --help'}")
    typed = {key: tuple(each) if type(each) is list else each for key, each in vars(given).items()}
    return kind(**typed), typed


def _with_pack_joined(words: list[str]) -> list[str]:
    """Join the cards after `--cards` into one word, so that they need no quotes.

    The cards end at the first word that is not one, so an entrant's name can follow them.
    """
    if "--cards" not in words:
        return words
    start = words.index("--cards") + 1
    pack = list(itertools.takewhile(_CARDS.fullmatch, words[start:]))
    return [*words[:start], " ".join(pack), *words[start + len(pack) :]] if pack else words


def _add(parser: _Parser, field: dataclasses.Field[object], text: str) -> str:
    """Add a field's argument to the parser, and return its name as people type it."""
    kind, flag = (*get_args(field.type), field.type)[0], f"--{field.name.replace('_', '-')}"
    options: dict[str, Any] = {"action": "store_true"} if kind is bool else {"type": kind}
    defaults = [field.default]
    if isinstance(field.default, tuple):
        options["nargs"], defaults = "*", list(field.default)
    if defaults and type(defaults[0]) in (int, float, str):
        text += f" Default: {' '.join(map(str, defaults))}."
    options |= {"help": text, "default": argparse.SUPPRESS, **field.metadata.get("argparse", {})}
    if field.metadata.get("is_positional"):
        parser.add_argument(field.name, **options)
        return field.name
    parser.add_argument(flag, **options)
    if "_" in field.name:
        options["help"] = argparse.SUPPRESS
        parser.add_argument(f"--{field.name}", **options)
    return flag


def positional(default: object = dataclasses.MISSING) -> Any:
    """Declare a field that is typed without a flag."""
    optional = {"nargs": "?", "default": None} if default is None else {}
    metadata = {"is_positional": True, "argparse": optional}
    return dataclasses.field(default=default, kw_only=True, metadata=metadata)


def only(function: Callable[..., object], typed: dict[str, Any]) -> dict[str, Any]:
    """The typed values that `function` takes."""
    return {name: typed[name] for name in typed.keys() & inspect.signature(function).parameters}


def command_line(name: str, arguments: Sequence[str]) -> str:
    return shlex.join(["osprey", name, *arguments])


def command_to_compare(source: str, rules: Rules) -> str:
    """A definition is long, so it is left to `evaluate`, which finds it in the agent's file."""
    own = rules.flags() if isinstance(rules.variant, str) else []
    return command_line("evaluate", [source, "expert", *own])
