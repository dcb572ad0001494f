"""What comes of asking a player: a move for each view, or the fault that it made there."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple, ParamSpec, TypeVar

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.engine.batch import FORFEIT
from osprey_env.support.errors import IllegalMove, OspreyError, one_line

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Fault(NamedTuple):
    """Why a player made no legal move."""

    kind: Literal["raised", "illegal", "timeout"]
    message: str
    error: BaseException | None = None  # It is kept only in the process that raised it.


class Answers(NamedTuple):
    codes: np.ndarray  # Each view has the code of a legal move here, or FORFEIT after a fault.
    faults: dict[int, Fault]  # The keys are the views' rows.

    @classmethod
    def judged(cls, views: Views, replies: Iterable[int | Fault]) -> "Answers":
        """Take a code or a fault for each view, and turn each illegal move into a fault too."""
        listed = list(replies)
        faults = {row: each for row, each in enumerate(listed) if isinstance(each, Fault)}
        codes = np.array(
            [FORFEIT if row in faults else each for row, each in enumerate(listed)], np.int64
        )
        for row, refusal in views.refusals(codes):
            codes[row], faults[row] = FORFEIT, Fault("illegal", one_line(refusal), refusal)
        return cls(codes, faults)

    def checked(self) -> np.ndarray:
        """The codes, for a caller in which nobody forfeits. The first fault is raised."""
        if self.faults:
            fault = self.faults[min(self.faults)]
            raise fault.error or OspreyError(fault.message)
        return self.codes


def attempt(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result | Fault:
    """What the function returns, or a `Fault` for whatever it raises except Ctrl-C."""
    try:
        return function(*args, **kwargs)
    except KeyboardInterrupt:
        raise
    except IllegalMove as refusal:
        return Fault("illegal", one_line(refusal), refusal)
    except BaseException as error:
        return Fault("raised", one_line(error, with_type=True), error)


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn whatever an agent's code raises, `SystemExit` included, into one line that names it."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        cause = one_line(error, with_type=not isinstance(error, OspreyError))
        raise OspreyError(f"{culprit}: {cause}") from None


@contextlib.contextmanager
def warning_of(culprit: str) -> Iterator[None]:
    """Like `blaming`, but only warn, because the fault comes too late to change a game."""
    try:
        with blaming(culprit):
            yield
    except OspreyError as error:
        warnings.warn(str(error), stacklevel=3)
