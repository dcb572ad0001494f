"""No command or function loses a file, or the lock that protects one."""

import contextlib
import csv
import errno
import hashlib
import io
import json
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import agents
from agents.analysis.reviews.cache import digest_of_file
from agents.arena.results.saved_games import saved_games
from agents.players.solving.solution import read_solution
from agents.training.storage.run_folder import RunFolder, check_unused
from osprey_env import OspreyError, Rules, read_records, write_records
from osprey_env.data.records import RECORDS
from osprey_env.support import files
from osprey_env.support.outputs import writing
from tests.helpers import SAMPLES, after

MINI = Rules(variant="mini")
TRY_TO_WRITE = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"

RELEASED = SAMPLES / "exports-3"
# Each command ends with the flag that names an output. Its key is that file's name in RELEASED.
EXPORTS = {
    "standings.csv": "evaluate greedy random --variant mini --decks 2 --csv",
    "games.csv": "report results --games-csv",
    "report.html": "report results --report",
    "moves.csv": "review results --adviser nash --csv",
    "review.html": "review results --adviser nash --report",
    "game.gif": "replay results --gif",
}
COSTLY = {
    "records-1.jsonl": "replay results --save",
    "dataset-1.npz": "dataset greedy --variant mini --games 2 --out",
}


@pytest.fixture
def tournament(osprey):
    return agents.tournament(["greedy", "random"], MINI, decks=2, seed=7, out="results")


@pytest.fixture(scope="module")
def every_kind():
    """The content of a file of each kind that Osprey writes, and of those that people make."""
    stored = [*COSTLY, "agent-1-mlp.safetensors", "solution-1.safetensors", "results-1.sqlite"]
    paths = [*RELEASED.iterdir(), *(SAMPLES / name for name in stored)]
    Image.new("RGB", (960, 640), "#14231d").save(gif := io.BytesIO(), "gif")
    Figure((9, 4), 110).savefig(png := io.BytesIO(), format="png")
    Figure((9, 4), 110).savefig(svg := io.BytesIO(), format="svg")
    np.savez(npz := io.BytesIO(), description='{"format": "mine"}')
    return {path.name: path.read_bytes() for path in paths} | {
        "own.csv": b"name,score\r\nmine,0.5\r\n",
        "annotated.csv": (RELEASED / "standings.csv").read_bytes().replace(b"\r", b",mine\r"),
        "own.html": b"<!doctype html><title>Osprey tournament</title><p>My notes",
        "own.jsonl": b'{"prompt": "mine"}\n',
        "own.py": b"class Mine: ...\n",
        "own.gif": gif.getvalue(),
        "own.png": png.getvalue(),
        "own.svg": svg.getvalue(),
        "own.npz": npz.getvalue(),
    }


@pytest.mark.parametrize("name", [*EXPORTS, *COSTLY])
def test_no_command_replaces_another_kind_of_file(tournament, refusal, every_kind, name):
    command = [*(EXPORTS | COSTLY)[name].split(), name, *["--overwrite"] * (name in COSTLY)]
    for content in (every_kind[other] for other in every_kind if other != name):
        Path(name).write_bytes(content)
        assert "does not hold" in refusal(*command) and Path(name).read_bytes() == content
    assert sorted(path.name for path in Path().iterdir()) == sorted([name, "results"])


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_replaces_the_releases_and_its_own(tournament, osprey, name):
    shutil.copyfile(RELEASED / name, name)
    Path(name).chmod(0o600)
    for _ in range(2):
        before = Path(name).stat()
        assert osprey(*EXPORTS[name].split(), name).code == 0
        now = Path(name).stat()
        assert now.st_ino != before.st_ino and now.st_mode == before.st_mode


@pytest.mark.parametrize("name", COSTLY)
def test_what_took_long_is_replaced_only_when_asked(tournament, osprey, refusal, every_kind, name):
    Path(name).write_bytes(every_kind[name])
    assert "give --overwrite" in refusal(*COSTLY[name].split(), name)
    assert Path(name).read_bytes() == every_kind[name]
    assert osprey(*COSTLY[name].split(), name, "--overwrite").code == 0
    assert Path(name).read_bytes() != every_kind[name]


def test_the_functions_keep_the_rule(tournament, every_kind):
    game, solution = after(MINI, 0, 1), read_solution(SAMPLES / "solution-1.safetensors")
    writers = {
        "records-1.jsonl": lambda **asked: write_records("out", game, **asked),
        "solution-1.safetensors": lambda **asked: solution.save("out", **asked),
        "report.html": lambda **_: agents.write_report(tournament, "out"),
    }
    for own, write in writers.items():
        for name, content in every_kind.items():
            Path("out").write_bytes(content)
            if name != "report.html" or own != name:
                with pytest.raises(OspreyError, match="already" if name == own else "not hold"):
                    write(overwrite=name != own)
                assert Path("out").read_bytes() == content
        Path("out").write_bytes(every_kind[own])
        before = Path("out").stat()
        write(overwrite=True)
        assert Path("out").stat().st_ino != before.st_ino


def test_a_figure_replaces_only_an_earlier_one(osprey, refusal, every_kind):
    command = "compare", SAMPLES / "run-2", "--decks", 2, "--figure", "curves"
    for suffix in ("svg", "png"):
        Path(f"curves.{suffix}").write_bytes(every_kind[f"own.{suffix}"])
        assert f"curves.{suffix}: it exists" in refusal(*command)
        assert Path(f"curves.{suffix}").read_bytes() == every_kind[f"own.{suffix}"]
        Path(f"curves.{suffix}").unlink()
    for name in ("curves.png", "curves.svg"):
        Path(name).write_bytes(every_kind[name])
    assert osprey(*command).code == 0
    Path("curves.svg").unlink()
    assert osprey(*command).code == 0


@pytest.mark.parametrize("name", ["summary.json", "comparison.png"])
def test_a_study_refuses_before_it_trains(refusal, name):
    Path(name).write_text('{"mine": 1}')
    assert name in refusal("train", "--seeds", 2, "--steps", 1024, "--out", ".")
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize(
    "flags",
    [
        "--csv new/a --report new/a",
        "--csv new --report new/a",
        "--out new --csv new/a",
        "--out new --csv link",
    ],
)
def test_two_files_of_a_command_cannot_share_a_path(refusal, flags):
    Path("link").symlink_to("new")
    assert "also uses it" in refusal("evaluate", "greedy", "random", *flags.split())
    assert not Path("new").exists()


def test_an_input_of_the_same_kind_is_kept(refusal):
    shutil.copyfile(SAMPLES / "records-1.jsonl", "games")
    assert "also uses it" in refusal("replay", "games", "--save", "./games", "--overwrite")


def test_an_empty_file_is_replaced_and_one_that_comes_during_the_work_is_kept(tmp_path):
    (path := tmp_path / "games").touch()
    with pytest.raises(OspreyError, match="does not hold"), writing(path, RECORDS):
        path.write_text("mine")
    assert path.read_text() == "mine"


def test_a_csv_says_what_was_measured(tournament, osprey):
    osprey("report", "results", "--csv", "standings.csv", "--games-csv", "games.csv")
    osprey(*EXPORTS["moves.csv"].split(), "moves.csv", "--seed", 3)
    rules = json.dumps(MINI.stored())
    added = {
        "standings.csv": {"rules": rules, "schedule": "round-robin", "seed": "7", "decks": "2"},
        "games.csv": {"rules": rules, "seed": "7"},
        "moves.csv": {"adviser": "nash", "seed": "3", "file": "results", "game_in_file": "3"},
    }
    for name, settings in added.items():
        released = (RELEASED / name).read_text().splitlines()[0].split(",")
        *_, row = csv.DictReader(Path(name).read_text().splitlines())
        assert [*row] == [*released, *settings] and row | settings == row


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
    monkeypatch.setattr("agents.analysis.reviews.cache._MOST_BYTES_HASHED", 0)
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
        with RunFolder(tmp_path).locked():
            check_unused(tmp_path)
            with pytest.raises(OspreyError, match="another process"), RunFolder(tmp_path).locked():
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
