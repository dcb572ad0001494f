"""Numba's cache cannot stop a user. Each test plays from a copy of the package."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, run_python

PLAY = """
import osprey_env
assert osprey_env.__file__.startswith(__import__("os").getcwd())
print(*osprey_env.legal_moves("8c", "5s 3c"))
"""
PLAYED = "8c takes 5s 3c\n"


@pytest.fixture
def place(tmp_path):
    shutil.copytree(
        ROOT / "osprey_env", tmp_path / "osprey_env", ignore=shutil.ignore_patterns("__pycache__")
    )
    return {
        "cwd": tmp_path,
        "env": {key: value for key, value in os.environ.items() if "NUMBA" not in key},
    }


def compiles(place, expected=PLAYED):
    done = run_python(PLAY, **place)
    assert done.stdout == expected, done.stderr
    return "compiling" in done.stderr


def test_racing_writers_damage_and_a_changed_callee_all_leave_a_right_cache(place):
    command = [sys.executable, "-c", PLAY]
    racers = [
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **place) for _ in range(3)
    ]
    assert [racer.communicate()[0] for racer in racers] == [PLAYED] * 3
    assert not compiles(place)

    for number, path in enumerate(place["cwd"].rglob("*.kernel")):
        content = path.read_bytes()
        path.write_bytes([content[:100], b"", content[:-500] + bytes(500)][number % 3])
    assert compiles(place)
    assert not compiles(place)

    cards = place["cwd"] / "osprey_env" / "engine" / "cards.py"
    cards.write_text(
        cards.read_text().replace("return rank_of(card) + 1", "return rank_of(card) + 2")
    )
    assert compiles(place, expected="lay 8c\n")


def test_an_install_with_nowhere_to_write_still_plays(place):
    # A file where each folder should be stops even root, whom permissions do not.
    blocker = place["cwd"] / "osprey_env" / "engine" / "__pycache__"
    blocker.touch()
    place["env"] |= {"HOME": str(blocker), "XDG_CACHE_HOME": str(blocker / "cache")}
    assert compiles(place)
    assert not list(place["cwd"].rglob("*.kernel"))
