"""What comes of asking a player: a move for each view, or the fault that it made there."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, ParamSpec, TypeVar

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.engine.batch import FORFEIT
from osprey_env.support.errors import IllegalMove, OspreyError, one_line

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


MAX_NOTE = 4000  # A note is cut to this many characters.

# An outage is the fault of a service that the player calls, so it never forfeits a game.
FaultKind = Literal["raised", "illegal", "timeout", "crashed", "malformed", "outage"]
# A player that is asked again after a bad answer counts it as one of these. None is a forfeit.
BadAnswer = Literal["no move", "illegal move", "several moves", "random move"]


class Fault(NamedTuple):
    """Why a player made no legal move."""

    kind: FaultKind
    message: str
    error: BaseException | None = None  # It is kept only in the process that raised it.


class Failure(OspreyError):
    """The error for a player's fault of a known kind. `attempt` keeps that kind."""

    def __init__(self, message: str, kind: FaultKind = "raised") -> None:
        super().__init__(message)
        self.kind = kind


class Note(NamedTuple):
    """What a player said besides its move. It may name that player's hidden cards."""

    text: str = ""
    probabilities: Sequence[float] | None = None  # There is one for each legal move.
    bad_answers: Sequence[tuple[BadAnswer, str]] = ()  # Each comes with what was answered.


class Answers(NamedTuple):
    """A player's replies to a batch of views. `faults` and `notes` are keyed by row."""

    codes: np.ndarray  # Each view has the code of a legal move here, or FORFEIT after a fault.
    faults: Mapping[int, Fault]
    notes: Mapping[int, Note] = {}

    @classmethod
    def judged(
        cls, views: Views, replies: Iterable[int | Fault], notes: Mapping[int, Note] = {}
    ) -> "Answers":
        """Take a code or a fault for each view, and turn each illegal move into a fault too."""
        listed = list(replies)
        faults = {row: each for row, each in enumerate(listed) if isinstance(each, Fault)}
        codes = np.array(
            [FORFEIT if row in faults else each for row, each in enumerate(listed)], np.int64
        )
        for row, refusal in views.refusals(codes):
            codes[row], faults[row] = FORFEIT, Fault("illegal", one_line(refusal), refusal)
        return cls(codes, faults, notes)

    @classmethod
    def gathered(cls, count: int, parts: Iterable[tuple[np.ndarray, "Answers"]]) -> "Answers":
        """Join the answers to parts of `count` views. Each part comes with its rows."""
        codes, faults, notes = np.empty(count, np.int64), dict[int, Fault](), dict[int, Note]()
        for rows, part in parts:
            codes[rows] = part.codes
            faults |= {rows.item(row): fault for row, fault in part.faults.items()}
            notes |= {rows.item(row): note for row, note in part.notes.items()}
        return cls(codes, faults, notes)

    def checked(self) -> np.ndarray:
        """The codes, for a caller in which nobody forfeits. The first fault is raised."""
        if self.faults:
            fault = self.faults[min(self.faults)]
            raise fault.error or OspreyError(fault.message)
        return self.codes


def note_text(text: str) -> str:
    """Make any text fit to be stored as a note. One that is too long loses its middle."""
    if len(text) > MAX_NOTE:
        text = f"{text[: MAX_NOTE // 2]}…{text[1 - MAX_NOTE // 2 :]}"
    return text.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair.


def attempt(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result | Fault:
    """What the function returns, or a `Fault` for whatever it raises except Ctrl-C."""
    try:
        return function(*args, **kwargs)
    except KeyboardInterrupt:
        raise
    except Failure as failure:
        return Fault(failure.kind, str(failure), failure)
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
        is_ours = isinstance(error, OspreyError)
        cause = error if isinstance(error, Failure) else one_line(error, with_type=not is_ours)
        raise OspreyError(f"{culprit}: {cause}") from None


@contextlib.contextmanager
def warning_of(culprit: str) -> Iterator[None]:
    """Like `blaming`, but only warn, because the fault comes too late to change a game."""
    try:
        with blaming(culprit):
            yield
    except OspreyError as error:
        warnings.warn(str(error), stacklevel=3)
