"""What people who run competitions get: each program's standard error, and each entrant's time."""

import json
import sys
import types
from pathlib import Path

import pytest

import agents
from agents.analysis.game_index import Filter, GameIndex
from agents.arena.running import move_times
from osprey_env import OspreyError, Rules
from tests.helpers import slow

MINI = Rules(variant="mini")
BOT = """
import json, sys, time
for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "hello":
        print('{"type": "ready"}', flush=True)
    elif message["type"] == "act":
        sys.stderr.write("thinking\\n")
        time.sleep(0.02)
        print(json.dumps({"id": message["id"], "move": int(sys.argv[1])}), flush=True)
"""


@pytest.fixture
def bot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("alice").mkdir()
    Path("alice/bot.py").write_text(BOT)
    return lambda move: f"cmd:sh -c 'cd alice && exec {sys.executable} bot.py {move}'"


@pytest.mark.parametrize("options", [{}, slow({"workers": 2}), slow({"concurrency": 3})], ids=str)
def test_a_programs_errors_are_kept_and_its_moves_are_timed(bot, options):
    entrants = {"a/b": bot(0), "greedy": "greedy"}
    found = agents.tournament(entrants, MINI, decks=10, out="r.sqlite", logs="logs", **options)
    lines = Path("logs/1-a-b.log").read_text().split()
    assert {*lines} == {"thinking"} and len(lines) >= 20
    assert [*found.move_seconds] == ["a/b"] and found.move_seconds["a/b"] >= 0.02
    assert agents.open_results("r.sqlite").move_seconds == pytest.approx(found.move_seconds)
    assert "seconds a move" in repr(found) and "move_seconds" in json.dumps(found.as_dict())


def test_forced_turns_add_nothing_to_the_time_for_a_move(bot, monkeypatch):
    asked = []

    class Ticking:
        def act(self, view, rng):
            asked.append(len(view.legal_moves()))
            return view.legal_moves()[0]

    monkeypatch.setattr(move_times, "time", types.SimpleNamespace(perf_counter=asked.__len__))
    found = agents.tournament({"own": Ticking(), "bot": bot(0)}, MINI, decks=5)
    assert 1 in asked and found.move_seconds["own"] == pytest.approx(1)


def test_starting_again_after_a_fault_is_not_time_for_a_move(bot):
    entrant = bot(99).replace("exec", "sleep 0.5 && exec")
    found = agents.tournament({"a": entrant, "b": "greedy"}, MINI, decks=1)
    assert found["a"].forfeits == 2 and found.move_seconds["a"] < 0.25


def test_a_fault_names_the_log_and_a_forfeit_is_listed_as_lost(bot):
    found = agents.tournament({"a": bot(99), "b": "greedy"}, MINI, decks=1, out="r", logs="logs")
    assert found.faults[0]["example"].endswith("standard error is in 1-a.log")
    total, _ = GameIndex(Path("r")).find(range(9), Filter(None, "a", "b", "lost"))
    assert total == found["a"].forfeits == 2


def test_logs_are_refused_without_a_program(bot):
    with pytest.raises(OspreyError, match="no entrant is a cmd: program"):
        agents.tournament(["random", "greedy"], decks=1, logs="logs")
    assert not Path("logs").exists()
