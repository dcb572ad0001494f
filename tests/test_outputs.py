"""No command or function loses a file, or the lock that protects one."""

import contextlib
import hashlib
import shutil
import sqlite3
import subprocess
import sys

import pytest

import agents
from agents.arena.results.saved_games import saved_games
from agents.arena.reviews.archive import digest_of_file
from osprey_env import OspreyError, Rules, read_records, write_records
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
