"""The errors that bad input raises, and the checks that several modules share."""

import difflib
import numbers
import reprlib
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np


class OspreyError(ValueError):
    """Bad input. The message is one line that names the cause."""


class IllegalMove(OspreyError):
    """A move or action that the rules do not allow. Nothing has changed."""


def shown(value: object) -> str:
    """A value of any size as part of a one-line message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return " ".join(_SHORT.repr(value.item() if isinstance(value, np.generic) else value).split())


def one_line(error: BaseException, *, with_type: bool = False) -> str:
    """Someone else's exception as part of a message."""
    text = " ".join(printable(str(error)[:400].replace("\n", " ")).split())
    return f"{type(error).__name__}: {text}" if with_type or not text else text


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def missing_extra(purpose: str, extra: str) -> OspreyError:
    return OspreyError(f"{purpose} needs an extra: pip install '.[{extra}]' in Osprey's folder")


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """`value` as an int from `low` to `high`. NumPy integers count; bools and floats do not."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, int | np.integer) and not isinstance(value, bool) and low <= value <= high:
        return int(value)
    most = f"{high:,}" if high < 10**15 else f"about {high:.0e}"
    raise OspreyError(f"{name} must be a whole number from {low} to {most}, not {shown(value)}")


def real_number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and low <= value <= high:  # type: ignore[operator]
        return float(value)
    raise OspreyError(f"{name} must be a number from {low:g} to {high:g}, not {shown(value)}")


def whole_numbers(name: str, values: Any, length: int | None = None) -> np.ndarray:
    """`values` as a contiguous, writable, one-dimensional int64 array, which may be `values`."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError):
        raise OspreyError(f"{name} must be whole numbers, not {shown(values)}") from None
    if array.ndim != 1 or (length is not None and len(array) != length):
        wanted = "one dimension" if length is None else f"shape ({length},)"
        raise OspreyError(f"{name} must have {wanted}, not shape {array.shape}")
    if array.dtype.kind not in "iu" and len(array):
        raise OspreyError(f"{name} must be whole numbers, not {array.dtype}")
    if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
        raise OspreyError(f"{name} must be under 2**63, not {array.max()}")
    array = np.ascontiguousarray(array, np.int64)
    return array if array.flags.writeable and array.flags.aligned else array.copy()


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    listed = ", ".join(choices)
    raise OspreyError(f"{name} must be one of {listed}, not {shown(value)}{hint(value, choices)}")


def hint(value: Any, choices: Collection[str]) -> str:
    """The end of a message, naming the choice nearest to a mistyped one if any is near."""
    nearest = (
        difflib.get_close_matches(value.lower()[:99], choices, 1) if isinstance(value, str) else []
    )
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def forfeits_on_illegal(on_illegal: str) -> bool:
    return one_of("on_illegal", on_illegal, ("forfeit", "raise")) == "forfeit"


def warn_of_forfeit(refusal: IllegalMove) -> None:
    warnings.warn(f"{refusal}. The game is forfeited.", stacklevel=3)


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80
