"""Stored games are reused only for the agents that played them."""

import dataclasses
import json
import os
import random
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import agents
from osprey_env import OspreyError, Rules
from tests.helpers import ROOT, SAMPLES, slow

FIRST = "def act(view, rng):\n    return view.legal_moves()[ 0]\n"
LAST = FIRST.replace("[ 0]", "[-1]")  # The same size, which fools Python's cache of bytecode.


@pytest.fixture
def play(tmp_path):
    def run(mine, rules=None, **options):
        entrants, options = {"mine": mine, "greedy": "greedy"}, {"decks": 40} | options
        return agents.tournament(entrants, rules, out=tmp_path / "results.sqlite", **options)

    return run


@pytest.mark.parametrize("rules", [Rules(), Rules(4, rounds=30)], ids=str)
def test_another_agent_under_the_same_name_is_refused(play, rules, tmp_path, caplog):
    first = play(agents.load("random"), rules)
    stored = (tmp_path / "results.sqlite").read_bytes()
    with pytest.raises(OspreyError, match="games of another mine"):
        play(agents.load("expert"), rules)
    assert (tmp_path / "results.sqlite").read_bytes() == stored and not caplog.text
    assert play(agents.load("random"), rules).as_dict() == first.as_dict()
    assert f"Reusing {first.games} games" in caplog.text


@pytest.mark.parametrize("timeout", [None, slow(60)])
def test_an_edited_file_is_refused_unless_only_its_comments_differ(play, timeout, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(FIRST)
    first = play(f"py:{path}:act", move_timeout=timeout)
    path.write_text(LAST)
    with pytest.raises(OspreyError, match="games of another mine"):
        play(f"py:{path}:act", move_timeout=timeout)
    path.write_text(f"# A comment.\n{FIRST}")
    assert play(f"py:{path}:act", move_timeout=timeout).as_dict() == first.as_dict()


def test_a_change_that_shows_only_in_rare_positions_is_refused(play, tmp_path):
    code = "def act(view, rng):\n    return view.legal_moves()[-(view.hand == {})]\n"
    (tmp_path / "main.py").write_text(
        "def act(view, rng):\n    import lib.rare\n    return lib.rare.act(view, rng)\n"
    )
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "rare.py").write_text(code.format((0, 1, 2, 3)))
    play(f"py:{tmp_path}/main.py:act")
    (tmp_path / "lib" / "rare.py").write_text(code.format((0, 1, 2, 4)))
    with pytest.raises(OspreyError, match=r"the code of lib\.rare has changed.*--vouch"):
        play(f"py:{tmp_path}/main.py:act")


def test_an_edited_program_is_refused_until_it_is_vouched_for(osprey, refusal):
    bot = Path(shutil.copy(ROOT / "examples" / "bot.py", "."))
    command = "evaluate", f"cmd:{sys.executable} bot.py", "greedy", "--out", "r.sqlite", "--json"
    first = osprey(*command, "--decks", 10).out
    assert osprey(*command, "--decks", 10).out == first
    bot.write_text(bot.read_text().replace("max(", "min("))
    assert "bot.py has changed" in refusal(*command, "--decks", 10)
    assert osprey(*command, "--decks", 10, "--vouch").out == first
    assert "without out" in refusal("evaluate", "greedy", "random", "--vouch")


@pytest.mark.parametrize("named", ["model/weights.txt", "model"])
def test_a_file_that_an_argument_names_counts_too(named, osprey, refusal):
    Path("model").mkdir()
    Path("model/weights.txt").write_text("1")
    Path("mine.py").write_text(f"{FIRST}def load(path):\n    return act\n")
    command = "evaluate", f"py:mine.py:load:path={named}", "greedy", "--out", "model/r.sqlite"
    assert osprey(*command, "--decks", 2).code == osprey(*command, "--decks", 4).code == 0
    Path("model/weights.txt").write_text("2")
    assert "model/weights.txt has changed" in refusal(*command, "--decks", 4)


def sampled(weights, temperature=1.0):
    def scores(features):
        noise = [random.random() for _ in features]
        return features[:, : len(weights)] @ weights + temperature * np.array(noise)

    return agents.from_scorer(scores)


def test_a_sampled_model_resumes_only_while_it_is_the_same(play):
    first = play(sampled(np.ones(4)))
    assert play(sampled(np.ones(4))).as_dict() == first.as_dict()
    with pytest.raises(OspreyError, match="the value weights has changed"):
        play(sampled(-np.ones(4)))
    with pytest.raises(OspreyError, match="does not repeat its moves, and the value temperature"):
        play(sampled(np.ones(4), temperature=2.0))
    with pytest.raises(OspreyError, match="the code of its functions has changed"):
        play(SimpleNamespace(act=lambda view, rng: random.choice(view.legal_moves())))


def test_a_sampled_model_that_has_changed_behind_its_code_is_refused(play, monkeypatch):
    def act(view, rng):
        moves = view.legal_moves()
        return random.choice(moves) if random.random() < 0.1 else moves[int(os.getenv("PLACE"))]

    random.seed(0)
    monkeypatch.setenv("PLACE", "0")
    assert play(SimpleNamespace(act=act)).as_dict() == play(SimpleNamespace(act=act)).as_dict()
    monkeypatch.setenv("PLACE", "-1")
    with pytest.raises(OspreyError, match=r"plays game \d+ differently"):
        play(SimpleNamespace(act=act))


def test_a_value_that_the_code_reads_from_a_file_counts(play, tmp_path):
    (tmp_path / "mine.py").write_text(
        f"import random\nSIGN = int(open({str(tmp_path / 'sign')!r}).read())\n"
        "def act(view, rng):\n    moves = view.legal_moves()\n"
        "    return random.choices(moves, [3.0 ** (SIGN * len(m.captured)) for m in moves])[0]"
    )
    (tmp_path / "sign").write_text("1")
    assert play(f"py:{tmp_path}/mine.py:act").rows() == play(f"py:{tmp_path}/mine.py:act").rows()
    (tmp_path / "sign").write_text("-1")
    with pytest.raises(OspreyError, match="the value SIGN has changed"):
        play(f"py:{tmp_path}/mine.py:act")


@dataclasses.dataclass
class Late:
    turn: int
    unused: int = 0

    def act(self, view, rng):
        return view.legal_moves()[-(view.turn >= self.turn)]


def test_a_changed_value_is_refused_if_any_of_many_moves_shows_it(play):
    assert play(Late(44)).rows() == play(Late(44, unused=1)).rows()
    with pytest.raises(OspreyError, match=r"plays game \d+ differently"):
        play(Late(48))


def test_a_text_agent_is_asked_again_and_may_count_its_calls(play, monkeypatch):
    prompts = []

    def ask(prompt):
        prompts.append(prompt)
        return os.getenv("ANSWER") or random.choice("12")

    play(agents.from_text(ask), decks=10)
    play(agents.from_text(ask), decks=10)
    monkeypatch.setenv("ANSWER", "1")
    with pytest.raises(OspreyError, match=r"plays game \d+ differently"):
        play(agents.from_text(ask), decks=10)


def test_a_file_without_fingerprints_goes_on_if_the_moves_are_the_same(osprey, refusal):
    shutil.copy(SAMPLES / "results-3-code.sqlite", "r.sqlite")
    shutil.copy(ROOT / "examples" / "bot.py", ".")
    command = "evaluate", "cmd:python3 bot.py", "py:mine.py:act", "greedy", "--out", "r.sqlite"
    Path("mine.py").write_text(
        "import random\nact = lambda view, rng: random.choice(view.legal_moves())"
    )
    assert "does not repeat its moves" in refusal(*command)
    Path("mine.py").write_text(FIRST)
    found = json.loads(osprey(*command, "--decks", 10, "--json").out)
    scores = json.loads((SAMPLES / "expected" / "results-3-code.json").read_text())
    assert {row["name"]: row["score"] for row in found["standings"]} == pytest.approx(scores)


def test_an_agent_that_never_moved_in_time_and_now_does_is_refused(play):
    play(SimpleNamespace(act=lambda view, rng: time.sleep(9)), decks=1, move_timeout=0.3)
    with pytest.raises(OspreyError, match="games of another mine"):
        play(
            SimpleNamespace(act=lambda view, rng: view.legal_moves()[0]), decks=1, move_timeout=0.3
        )


@pytest.mark.slow
@pytest.mark.parametrize("edited", ["entry.py", "helper.py"])
def test_a_cluster_plays_the_code_as_it_is_now(edited, tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "entry.py").write_text("from helper import act\n")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options, host="127.0.0.1", silence_logs=100) as cluster:
        for code in (FIRST, LAST):
            (tmp_path / edited).write_text(code)
            written = {}
            exec(code, written)
            found, expected = (
                agents.tournament({"mine": mine, "greedy": "greedy"}, decks=20, **where)["mine"]
                for mine, where in (
                    (f"py:{tmp_path / 'entry.py'}:act", {"cluster": cluster.scheduler_address}),
                    (SimpleNamespace(act=written["act"]), {}),
                )
            )
            assert found == expected
