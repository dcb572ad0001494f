"""Reading TOML and JSON into typed values, with one line for whatever is wrong."""

import contextlib
import dataclasses
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from osprey_env.support.errors import OspreyError, brief, hint
from osprey_env.support.files import (
    MAX_NESTING,
    encoding_of,
    parse,
    parse_json,
    read_bytes,
    too_deep,
)

MAX_SETTINGS_BYTES = 1_000_000
MAX_DOTS = 2000
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:\.{_KEY_PART}){{{MAX_NESTING}}}")
_EITHER_OR = (("steps", "minutes"), ("rounds", "target"))

Kind = TypeVar("Kind")
_ADAPTERS: dict[type, Any] = {}  # Making one takes far longer than using it.


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML or JSON file that a person wrote. Keys may use `-` for `_`."""
    content = read_bytes(path, MAX_SETTINGS_BYTES)
    # A byte of another encoding is harmless in a comment, and elsewhere a later check reports it.
    text = content.decode(encoding_of(content), "replace").replace("\N{NO-BREAK SPACE}", " ")
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    data = parse_json(text) if is_json else _parse_toml(text)
    if not isinstance(data, dict):
        raise OspreyError(f"it must hold keys and values, not {brief(data)}")
    return {key.replace("-", "_"): value for key, value in data.items()}


def validated(kind: type[Kind], data: Any) -> Kind:
    """Convert plain data to `kind`, such as a dataclass. `1e6` and `"4"` count as whole numbers."""
    import pydantic  # noqa: PLC0415 (It is slow to import, and most commands never need it.)

    if dataclasses.is_dataclass(kind) and isinstance(data, dict):
        known = {field.name: field.type for field in dataclasses.fields(kind)}
        for key, value in data.items():
            if key not in known:
                raise OspreyError(f"there is no setting {brief(key)}{hint(key, known)}")
            items = value if isinstance(value, list) else [value]
            # Pydantic would take true for the number 1.
            if bool in map(type, items) and "bool" not in str(known[key]):
                raise OspreyError(f"{key} cannot be true or false")
    if kind not in _ADAPTERS:
        _ADAPTERS[kind] = pydantic.TypeAdapter(kind)
    try:
        return _ADAPTERS[kind].validate_python(data)
    except pydantic.ValidationError as failure:
        error = failure.errors()[0]
    if isinstance(cause := error.get("ctx", {}).get("error"), OspreyError):
        raise cause
    where = ".".join(str(part) for part in error["loc"][:1]) or "its content"
    if error["type"] == "missing":
        raise OspreyError(f"{error['loc'][-1]} is missing")
    raise OspreyError(f"{where} cannot be {brief(error['input'])}: {error['msg'].lower()}")


def _parse_toml(text: str) -> dict[str, Any]:
    # Parsing a dotted key takes time and memory by the square of its length. No setting has such a
    # key, so long ones are refused first.
    if _LONG_KEY.search(text):
        raise too_deep()
    lines = (line for line in text.split("\n") if not line.lstrip().startswith("#"))
    if sum(line.count(".") for line in lines) > MAX_DOTS:
        raise OspreyError(f"it has more than the limit of {MAX_DOTS:,} dots, which nest its keys")
    return parse(tomllib.loads, "TOML", text)


def overridden(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The `settings` with `changes` applied.

    A change to one of an either-or pair, such as steps, drops the other, such as minutes.
    """
    dropped = {key for pair in _EITHER_OR if changes.keys() & pair for key in pair}
    return {**{key: value for key, value in settings.items() if key not in dropped}, **changes}


def parse_options(owner: str, text: str, known: Collection[str] | None = None) -> dict[str, Any]:
    """Parse text such as `players=4,capture=played` into a dict, converting numbers and bools."""
    options: dict[str, Any] = {}
    for option in filter(str.strip, text.split(",")):
        name, has_value, value = (part.strip() for part in option.partition("="))
        if known is not None and name not in known:
            takes = f"takes {', '.join(known)}" if known else "takes no options"
            raise OspreyError(f"{owner} {takes}, not {brief(name)}{hint(name, known)}")
        if name in options or not has_value:
            raise OspreyError(f"{owner} needs one value for {brief(name)}, as in key=value")
        options[name] = parse_value(value)
    return options


def parse_value(text: str) -> int | float | bool | str:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)
