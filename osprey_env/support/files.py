"""What every stored file shares: a versioned header, bounded reading and atomic writing."""

import contextlib
import errno
import json
import os
import shutil
import sqlite3
import sys
import time
import urllib.parse
import uuid
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from osprey_env.support.errors import OspreyError, brief

# This is the version of the observations, actions and deals, and the 0 in `osprey_v0`.
ENCODING = 0
MAX_NESTING = 32
_DATABASE_HEADER_BYTES = 100
_RENAME_TRIES, _RENAME_PAUSE = 1200, 0.05  # Together they wait a minute for a reader.


def header(kind: str, version: int) -> dict[str, object]:
    return {"format": f"osprey-{kind}", "version": version, "encoding": ENCODING}


def check_header(data: Any, kind: str, newest: int) -> None:
    if not isinstance(data, dict) or data.get("format") != f"osprey-{kind}":
        raise OspreyError(f"it is not in Osprey's {kind} format")
    for name, known in (("version", range(1, newest + 1)), ("encoding", range(ENCODING + 1))):
        number = data.get(name)
        if type(number) is not int or number < known.start:
            raise OspreyError(f"its {name} is {brief(number)}, which no Osprey writes")
        if number not in known:
            raise OspreyError(
                f"it has {kind} {name} {brief(number)}, from a newer Osprey; "
                f"this one reads up to {known[-1]}, so upgrade osprey-env"
            )


@contextlib.contextmanager
def reading(source: Path | str, verb: str = "read") -> Iterator[None]:
    """Turn any `OspreyError` or `OSError` in the block into one that names what was being read."""
    try:
        yield
    except OspreyError as error:
        raise OspreyError(f"cannot {verb} {source}: {error}") from None
    except OSError as error:
        raise OspreyError(f"cannot {verb} {source}: {error.strerror or error}") from None


def is_database(path: Path) -> bool:
    """Whether this is an SQLite database.

    Only SQLite may open one, because closing any other handle drops all this process's locks on it.
    """
    if path.stat().st_size < _DATABASE_HEADER_BYTES or not path.is_file():
        return False
    try:
        # An immutable database is read without waiting for a writer's lock.
        uri = f"file:{urllib.parse.quote(os.fsencode(path), safe='')}?mode=ro&immutable=1"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as db:
            db.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
    return True


def open_bytes(path: Path) -> BufferedReader:
    """Open for reading a file that a person named, unless it is a database."""
    if is_database(path):
        raise OspreyError("it is an SQLite database, such as a tournament's results")
    return path.open("rb")


def read_bytes(path: Path, limit: int) -> bytes:
    content = bytearray()
    with open_bytes(path) as file:
        # The file is read in pieces, because a pipe or a device states no size.
        while piece := file.read(2**20):
            content += piece
            if max(len(content), os.fstat(file.fileno()).st_size) > limit:
                raise OspreyError(f"it is larger than the limit of {limit:,} bytes")
    return bytes(content)


def encoding_of(start: bytes) -> str:
    """The codec for a file that begins with `start`: UTF-8, or the UTF-16 that Windows tools save.

    Either codec drops a byte-order mark.
    """
    return "utf-16" if start[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"


def read_json(path: Path, kind: str, newest: int, limit: int) -> dict[str, Any]:
    content = read_bytes(path, limit)
    data = parse_json(content.decode(encoding_of(content), "replace"))
    check_header(data, kind, newest)
    return data


def parse_json(text: str) -> Any:
    return parse(json.loads, "JSON", text)


def parse(parser: Callable[[str], Any], language: str, text: str) -> Any:
    try:
        data = parser(text)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise OspreyError(f"it is not valid {language}: {error}") from None
    level = [data]
    for _ in range(MAX_NESTING + 1):
        if not any(isinstance(item, dict | list) for item in level):
            return data
        lists = [[*each.values()] if isinstance(each, dict) else each for each in level]
        level = [item for each in lists if isinstance(each, list) for item in each]
    raise too_deep()


def too_deep() -> OspreyError:
    return OspreyError(f"it is nested deeper than the limit of {MAX_NESTING}")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` when the block ends, and is deleted if the block fails."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if path.exists() and not path.is_file():
            raise OspreyError(f"cannot write {path}: it is not a plain file")
        with draft.open("wb") as file:
            with contextlib.suppress(OSError):  # An earlier file's permissions are kept.
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(draft, target)
    except OSError as error:
        raise OspreyError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _rename(draft: Path, target: Path) -> None:
    """Windows refuses to replace a file while another process has it open, so wait for that."""
    for _ in range(_RENAME_TRIES if sys.platform == "win32" else 0):
        with contextlib.suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(_RENAME_PAUSE)
    draft.replace(target)


@contextlib.contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Yield a temporary folder on the same disk as `path`, and delete it afterwards."""
    draft = Path(os.path.realpath(path)).parent / f".{uuid.uuid4().hex}.tmp"
    try:
        draft.mkdir(parents=True)
        yield draft
    except OSError as error:
        raise OspreyError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder that is renamed to `path` when the block ends. `path` must not exist yet."""
    with draft_beside(path) as draft:
        if path.exists():
            raise OspreyError(f"cannot write {path}: it exists already")
        yield draft
        _rename(draft, Path(os.path.realpath(path)))


def acquire_lock(path: Path, *, blocking: bool = True) -> filelock.BaseFileLock:
    """Take a lock that other processes respect. Without `blocking`, it may raise `Timeout`.

    On a file system without `flock`, the lock is a second file that exists while it is held.
    filelock's own fallback uses one name for both, and so deletes the file of the holder.
    """
    lock: filelock.BaseFileLock = filelock.FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(blocking=blocking)
    except OSError as error:
        if error.errno != errno.ENOSYS:
            raise
        lock = filelock.SoftFileLock(f"{path}.held")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:  # That attempt has removed the file if its holder was killed.
            lock.acquire(blocking=blocking)
    return lock


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, data: object) -> None:
    write_bytes(path, json.dumps(data, indent=2).encode() + b"\n")
