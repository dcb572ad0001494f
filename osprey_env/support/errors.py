"""The errors that bad input raises, and the parts of their messages."""

import difflib
import os
import reprlib
import traceback
from collections.abc import Collection

import numpy as np

from osprey_env.support.source_files import is_users_file


class OspreyError(ValueError):
    """The `ValueError` that bad input raises. Its message is one line that names the cause."""


class ForfeitWarning(UserWarning):
    """The warning that some scores count games that were forfeited, and not played out."""


class IllegalMove(OspreyError):
    """The `OspreyError` for a move or action that the rules do not allow. Nothing has changed."""


def brief(value: object) -> str:
    """A short text for a value of any size, fit to be part of a one-line message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return " ".join(_SHORT.repr(value.item() if isinstance(value, np.generic) else value).split())


def one_line(error: BaseException, *, with_type: bool = False) -> str:
    """The text of another library's exception, cut and cleaned to fit in a one-line message.

    With its type comes the last line of a person's own code that it passed through, if any.
    """
    text = " ".join(printable(str(error)[:400].replace("\n", " ")).split())
    text = ": ".join(filter(None, [type(error).__name__ * (with_type or not text), text]))
    return text + _place_of(error) if with_type else text


def _place_of(error: BaseException) -> str:
    """A file is named without its folder, since messages are stored and shared."""
    for frame, line in reversed([*traceback.walk_tb(error.__traceback__)]):
        # Code that was pickled for a worker keeps its file's name only among its globals.
        path, is_generated = frame.f_globals.get("__file__"), frame.f_code.co_filename == "<string>"
        if path and is_users_file(path) and not is_generated:
            return f" ({printable(os.path.basename(path))}, line {line})"
    return ""


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def missing_extra(purpose: str, extra: str) -> OspreyError:
    return OspreyError(f"{purpose} needs an extra: pip install '.[{extra}]' in Osprey's folder")


def hint(value: object, choices: Collection[str]) -> str:
    """The end of a message, naming the choice nearest to a mistyped one if any is near."""
    nearest = (
        difflib.get_close_matches(value.lower()[:99], choices, 1) if isinstance(value, str) else []
    )
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80
