"""Annotations that give an array's type and dimensions, and their meaning to the compiler.

A kernel whose parameters all have such annotations can be compiled before its first call.
"""

import itertools
import typing
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Protocol

import numba
import numpy as np
from numba import types
from numpy.typing import DTypeLike


class ArrayOf(NamedTuple):
    """The type of a contiguous array, as in `Annotated[np.ndarray, ArrayOf(np.int8, 2)]`."""

    dtype: DTypeLike
    dimensions: int = 1
    is_read_only: bool = False


class Record(Protocol):
    """One element of a structured array, whose fields a kernel reads and writes as attributes.

    The array's dtype names the fields, so a type checker cannot know them.
    """

    def __getattr__(self, field: str) -> Any: ...
    def __setattr__(self, field: str, value: Any) -> None: ...


Ints = Annotated[np.ndarray, ArrayOf(np.int64)]
IntRows = Annotated[np.ndarray, ArrayOf(np.int64, 2)]
ReadOnlyInts = Annotated[np.ndarray, ArrayOf(np.int64, is_read_only=True)]
Bytes = Annotated[np.ndarray, ArrayOf(np.int8)]
ByteRows = Annotated[np.ndarray, ArrayOf(np.int8, 2)]
Bools = Annotated[np.ndarray, ArrayOf(np.bool_)]
Floats = Annotated[np.ndarray, ArrayOf(np.float64)]
FloatRows = Annotated[np.ndarray, ArrayOf(np.float64, 2)]
Float32s = Annotated[np.ndarray, ArrayOf(np.float32)]
Float32Rows = Annotated[np.ndarray, ArrayOf(np.float32, 2)]

Arguments = tuple[types.Type, ...]
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, NoneType: types.none}


def declared_arguments(function: Callable[..., object]) -> list[Arguments]:
    """Every list of argument types that the function's annotations allow."""
    annotations = typing.get_type_hints(function, include_extras=True)
    annotations.pop("return", None)
    return list(itertools.product(*map(_alternatives, annotations.values())))


def declared_result(function: Callable[..., object]) -> types.Type:
    annotation = function.__annotations__.get("return", "nothing")
    return _type_of(NoneType if annotation is None else annotation)


def _alternatives(annotation: Any) -> list[types.Type]:
    """The Numba types that an annotation allows.

    None comes first, because a kernel compiles sooner without its optional part.
    """
    is_union = typing.get_origin(annotation) in (typing.Union, UnionType)
    kinds = map(_type_of, typing.get_args(annotation) if is_union else [annotation])
    return sorted(kinds, key=lambda kind: kind != types.none)


def _type_of(annotation: Any) -> types.Type:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if typing.get_origin(annotation) is Annotated:
        dtype, dimensions, is_read_only = annotation.__metadata__[0]
        return types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C", is_read_only)
    if typing.get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([*map(_type_of, typing.get_args(annotation))])
    if hasattr(annotation, "_fields"):
        fields = [*map(_type_of, annotation.__annotations__.values())]
        return types.BaseTuple.from_types(fields, annotation)
    raise TypeError(f"the annotation {annotation} does not tell the compiler a type")
