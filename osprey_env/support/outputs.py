"""The one rule for writing to a path that a person named. `docs/formats.md` states it."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from osprey_env.support.checks import yes_or_no
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import open_bytes, reading, replacing

_START_BYTES = 4096


class FileKind(NamedTuple):
    """A kind of file that Osprey writes."""

    name: str  # It completes "it does not hold".
    matches: Callable[[Path], bool]  # It may raise anything for a file of another kind.
    is_costly: bool = False  # A file of such a kind is replaced only when asked.


def starts_with(pattern: bytes) -> Callable[[Path], bool]:
    """A test of whether a file's first few thousand bytes match a regular expression."""

    def matches(path: Path) -> bool:
        with open_bytes(path) as file:
            return bool(re.match(pattern, file.read(_START_BYTES), re.DOTALL))

    return matches


def check_output(path: Path, kind: FileKind, *, overwrite: bool = False) -> None:
    """Refuse a path whose file must be kept. `overwrite` allows one of the same costly kind."""
    yes_or_no("overwrite", overwrite)
    with reading(path, "write"):
        if not path.exists():
            return
        if not path.is_file():
            raise OspreyError("it is a folder" if path.is_dir() else "it is not a plain file")
        if not os.access(path, os.W_OK):
            raise OspreyError("it is read-only")
        if not path.stat().st_size:
            return
        if not _holds(path, kind):
            raise OspreyError(f"it exists, and does not hold {kind.name}; choose another name")
        if kind.is_costly and not overwrite:
            raise OspreyError(
                f"it holds {kind.name} already; to replace it, give --overwrite, "
                "or overwrite=True in Python"
            )


def _holds(path: Path, kind: FileKind) -> bool:
    with contextlib.suppress(Exception):
        return kind.matches(path)
    return False


def prepare_outputs(
    outputs: Iterable[tuple[Path | None, FileKind]],
    others: Iterable[Path | None] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Refuse, before a command's work, whatever would stop its writes, and make their folders.

    `others` are the other files that it uses, which need not exist yet.
    """
    wanted = [(path, kind) for path, kind in outputs if path]
    taken = [Path(os.path.realpath(path)) for path in others if path]
    for path, kind in wanted:
        target = Path(os.path.realpath(path))
        if not path.is_dir() and any(
            target.is_relative_to(each) or each.is_relative_to(target) for each in taken
        ):
            raise OspreyError(f"cannot write {path}: this command also uses it for something else")
        check_output(path, kind, overwrite=overwrite)
        taken.append(target)
    for path, _ in wanted:
        with reading(path, "write"):
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()


@contextlib.contextmanager
def writing(path: Path, kind: FileKind, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` when the block ends, if the rule allows that."""
    check_output(path, kind, overwrite=overwrite)
    with replacing(path) as file:
        yield file
        check_output(path, kind, overwrite=overwrite)  # Another file may have come meanwhile.
