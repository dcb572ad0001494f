"""Checks of arguments. Each returns the value as a plain type, or raises `OspreyError`."""

import contextlib
import itertools
import numbers
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from osprey_env.support.errors import OspreyError, brief, hint


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int from `low` to `high`. NumPy integers count; bools and floats do not."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, int | np.integer) and not isinstance(value, bool) and low <= value <= high:
        return int(value)
    most = f"{high:,}" if high < 10**15 else f"about {high:.0e}"
    raise OspreyError(f"{name} must be a whole number from {low} to {most}, not {brief(value)}")


def real_number(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and low <= value <= high:  # type: ignore[operator]
        with contextlib.suppress(OverflowError):
            return float(value)
    raise OspreyError(f"{name} must be a number from {low:g} to {high:g}, not {brief(value)}")


def whole_numbers(name: str, values: Any, length: int | None = None) -> np.ndarray:
    """`values` as a contiguous, writable, one-dimensional int64 array, which may be `values`."""
    is_array = type(values) is np.ndarray
    if is_array and values.dtype == np.int64 and values.shape == (length,) and values.flags.carray:
        return values  # This fast path serves every step of a training loop.
    try:
        array = np.asarray(values)
    except (ValueError, TypeError):
        raise OspreyError(f"{name} must be whole numbers, not {brief(values)}") from None
    if array.ndim != 1 or (length is not None and len(array) != length):
        wanted = "one dimension" if length is None else f"shape ({length},)"
        raise OspreyError(f"{name} must have {wanted}, not shape {array.shape}")
    if array.dtype.kind not in "iu" and len(array):
        raise OspreyError(f"{name} must be whole numbers, not {array.dtype}")
    if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
        raise OspreyError(f"{name} must be under 2**63, not {array.max()}")
    array = np.ascontiguousarray(array, np.int64)
    return array if array.flags.writeable and array.flags.aligned else array.copy()


def yes_or_no(name: str, value: object) -> bool:
    if isinstance(value, int | np.integer | np.bool_) and value in (0, 1):
        return bool(value)
    raise OspreyError(f"{name} must be True or False, not {brief(value)}")


def checked_path(name: str, value: object) -> Path:
    text = os.fsdecode(value) if isinstance(value, str | os.PathLike) else ""
    if text and "\0" not in text:
        return Path(text)
    raise OspreyError(f"{name} must be a path, not {brief(value)}")


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    listed = ", ".join(choices)
    raise OspreyError(f"{name} must be one of {listed}, not {brief(value)}{hint(value, choices)}")


def finite_array(name: str, given: ArrayLike, dimensions: int) -> np.ndarray:
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError, OverflowError):
        raise OspreyError(f"{name} must be numbers, not {brief(given)}") from None
    if values.ndim != dimensions or not values.size or not (abs(values) < 1e150).all():
        raise OspreyError(
            f"{name} must be finite numbers in {dimensions} dimensions, and not empty"
        )
    return values


def square_matrix(name: str, given: ArrayLike) -> np.ndarray:
    values = finite_array(name, given, dimensions=2)
    if values.shape[0] != values.shape[1]:
        raise OspreyError(f"{name} must be square, not {values.shape}")
    return values


def output_array(name: str, out: object, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """The caller's array `out`, checked so that a kernel can fill it, or a new one for None."""
    if out is None:
        return np.empty(shape, dtype)
    if (
        isinstance(out, np.ndarray)
        and out.shape == shape
        and out.dtype == dtype
        and out.flags.carray
    ):
        return out
    raise OspreyError(
        f"{name} must be a writable, contiguous {dtype.__name__} array of shape {shape}"
    )


def parts_of(out: object, names: tuple[str, ...]) -> Sequence[Any]:
    """The parts of an `out` argument, which must hold an array for each of `names`."""
    if isinstance(out, tuple | list) and len(out) == len(names):
        return out
    raise OspreyError(f"out must be a tuple of ({', '.join(names)}), not {brief(out)}")


def check_apart(*arrays: np.ndarray) -> None:
    if any(itertools.starmap(np.may_share_memory, itertools.combinations(arrays, 2))):
        raise OspreyError("out's arrays must not share memory with each other or with the actions")
