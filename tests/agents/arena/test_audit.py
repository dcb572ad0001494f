"""Stored games are reused only for the agents that played them."""

import random
import time
from types import SimpleNamespace

import pytest

import agents
from osprey_env import OspreyError, Rules
from tests.helpers import slow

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
def test_an_edited_file_is_refused_unless_its_moves_are_the_same(play, timeout, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(FIRST)
    first = play(f"py:{path}:act", move_timeout=timeout)
    path.write_text(LAST)
    with pytest.raises(OspreyError, match="games of another mine"):
        play(f"py:{path}:act", move_timeout=timeout)
    path.write_text(f"# A comment.\n{FIRST}")
    assert play(f"py:{path}:act", move_timeout=timeout).as_dict() == first.as_dict()


@pytest.mark.slow
def test_an_agent_whose_rare_crash_is_gone_resumes_with_a_warning(play):
    def fragile(view, rng):
        assert view.hand[:3] != (0, 1, 2)
        return view.legal_moves()[0]

    assert 0 < play(SimpleNamespace(act=fragile), decks=1000)["mine"].forfeits < 20
    with pytest.warns(UserWarning, match="those forfeits still count"):
        play(SimpleNamespace(act=lambda view, rng: view.legal_moves()[0]), decks=1000)


def test_an_agent_that_never_moved_in_time_and_now_does_is_refused(play):
    play(SimpleNamespace(act=lambda view, rng: time.sleep(9)), decks=1, move_timeout=0.3)
    with pytest.raises(OspreyError, match="games of another mine"):
        play(
            SimpleNamespace(act=lambda view, rng: view.legal_moves()[0]), decks=1, move_timeout=0.3
        )


def test_an_agent_that_does_not_repeat_itself_resumes_with_a_warning(play):
    own_rng = random.Random(0)
    fickle = SimpleNamespace(act=lambda view, rng: own_rng.choice(view.legal_moves()))
    first = play(fickle)
    with pytest.warns(UserWarning, match="mine does not repeat its moves"):
        assert play(fickle).as_dict() == first.as_dict()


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
