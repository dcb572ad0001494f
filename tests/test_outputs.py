"""No command or function loses a file, or the lock that protects one."""

import contextlib
import errno
import hashlib
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import agents
from agents.arena.results.saved_games import saved_games
from agents.arena.reviews.archive import digest_of_file
from agents.training.storage.run_folder import RunFolder, check_unused
from osprey_env import OspreyError, Rules, read_records, write_records
from osprey_env.support import files
from tests.helpers import SAMPLES

MINI = Rules(variant="mini")
TRY_TO_WRITE = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"


@pytest.fixture
def results(tmp_path):
    return tmp_path / shutil.copy(SAMPLES / "results-1.sqlite", tmp_path / "a league?#%41.sqlite")


@pytest.mark.parametrize(
    ("use", "is_refused"),
    [
        (agents.open_results, False),
        (lambda path: next(saved_games(path)), False),
        (digest_of_file, False),
        (lambda path: next(read_records(path)), True),
        (lambda path: write_records(path, [], append=True), True),
        (agents.load, True),
        (lambda path: agents.solve(MINI, out=path), True),
    ],
)
def test_a_look_at_a_database_keeps_the_lock_of_another_connection(results, use, is_refused):
    with contextlib.closing(sqlite3.connect(results, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        with pytest.raises(OspreyError) if is_refused else contextlib.nullcontext():
            use(results)
        other = subprocess.run(
            [sys.executable, "-c", TRY_TO_WRITE, results], capture_output=True, check=False
        )
    assert b"database is locked" in other.stderr


def test_a_database_has_the_digest_that_stored_reviews_hold(results):
    assert digest_of_file(results) == hashlib.sha256(results.read_bytes()).hexdigest()


def test_a_very_large_database_has_a_digest_that_follows_its_changes(results, monkeypatch):
    monkeypatch.setattr("agents.arena.reviews.archive._MOST_BYTES_HASHED", 0)
    before = digest_of_file(results)
    assert digest_of_file(results) == before
    with contextlib.closing(sqlite3.connect(results)) as db:
        db.execute("CREATE TABLE more (games)")
    assert digest_of_file(results) != before


def test_a_tournament_does_not_take_a_file_of_one_byte_for_an_empty_one(tmp_path):
    (tmp_path / "mine").write_text("1")
    with pytest.raises(OspreyError, match="not a results file"):
        agents.tournament(["greedy", "random"], MINI, decks=1, out=tmp_path / "mine")
    assert (tmp_path / "mine").read_text() == "1"


def test_a_run_folder_has_one_holder_where_there_is_no_flock(tmp_path, monkeypatch):
    def missing(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", missing)
    killed = subprocess.Popen([sys.executable, "-c", ""])
    killed.wait()
    (tmp_path / ".lock.held").write_text(f"{killed.pid}\n{socket.gethostname()}\n")
    for _ in range(2):
        with RunFolder(tmp_path).held():
            check_unused(tmp_path)
            with pytest.raises(OspreyError, match="another process"), RunFolder(tmp_path).held():
                pass


@pytest.mark.parametrize(
    ("platform", "refusals", "content"),
    [("win32", 3, b"new"), ("win32", 10**6, b"old"), ("linux", 1, b"old")],
)
def test_on_windows_a_write_waits_for_a_reader(tmp_path, monkeypatch, platform, refusals, content):
    """This stands in for Windows, which refuses to replace a file that another process has open."""
    path, replace, tries = tmp_path / "progress.json", Path.replace, iter(range(refusals, 0, -1))
    path.write_bytes(b"old")

    def replace_once_closed(draft, target):
        if next(tries, None):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", replace_once_closed)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(files, "_RENAME_PAUSE", 0)
    with pytest.raises(OspreyError) if content == b"old" else contextlib.nullcontext():
        files.write_bytes(path, b"new")
    assert path.read_bytes() == content and [*tmp_path.iterdir()] == [path]
