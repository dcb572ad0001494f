"""The setting `variant`: a built-in game's name, or a definition of a person's own."""

import functools
import json
import os
from collections.abc import Mapping
from typing import Any, NoReturn

from osprey_env.core.ruleset.definition import Definition
from osprey_env.core.ruleset.definition_reader import (
    BUILT_IN,
    from_json,
    from_mapping,
    read_definition,
)
from osprey_env.support.checks import checked_path
from osprey_env.support.errors import OspreyError, brief, hint


class _FrozenDict(dict[str, Any]):
    """A dict that cannot be changed, at any depth. Unlike a mapping proxy, it is a JSON value."""

    def __init__(self, items: Any) -> None:
        pairs = dict(items).items()
        super().__init__(
            (key, _FrozenDict(each) if isinstance(each, dict) else each) for key, each in pairs
        )

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (json.loads(json.dumps(self)),)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a definition cannot be changed; make another, as in `variant | changes`")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


class WholeDefinition(_FrozenDict):
    """A checked definition with every key, as JSON values. Pickles name it, so it cannot move."""

    @classmethod
    def of(cls, definition: Definition) -> "WholeDefinition":
        whole = cls(json.loads(definition.text))
        whole.definition = definition
        return whole

    @functools.cached_property
    def definition(self) -> Definition:
        return from_json(json.dumps(self))

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self["title"])

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return WholeDefinition, super().__reduce__()[1]


def read_variant(given: object) -> str | WholeDefinition:
    """A built-in game's name, or the definition in a mapping, in JSON text or in a file."""
    if isinstance(given, WholeDefinition):
        return given
    if isinstance(given, Mapping):
        return WholeDefinition.of(from_mapping(given))
    if names_file(given):
        return WholeDefinition.of(read_definition(checked_path("variant", given)))
    if is_json(given):
        return WholeDefinition.of(from_json(given))
    if isinstance(given, str) and given in BUILT_IN:
        return str(given)
    raise OspreyError(
        f"variant must be one of {', '.join(BUILT_IN)} or a definition such as FILE.toml, "
        f"not {brief(given)}{hint(given, BUILT_IN)}"
    )


def is_json(variant: object) -> bool:
    return isinstance(variant, str) and variant.lstrip().startswith("{")


def names_file(variant: object) -> bool:
    """Whether `read_variant` would open a file."""
    if isinstance(variant, str):
        return not is_json(variant) and any(mark in variant for mark in "./\\")
    return isinstance(variant, os.PathLike)


def refuse_stored_path(variant: object) -> None:
    """What is stored must not make Osprey open another file."""
    if names_file(variant):
        raise OspreyError(f"its variant must be a name or a definition, not {brief(variant)}")
