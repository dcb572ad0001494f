"""A stored tournament takes more decks and more entrants, and keeps every game."""

import html
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import agents
from agents.arena.results.saved_games import saved_game, saved_games
from agents.arena.running.runner import Runner
from osprey_env import OspreyError, Rules
from tests.agents.arena.test_tournament import stored_blocks
from tests.helpers import OSPREY, SAMPLES, slow, wait_for


@pytest.fixture
def played(monkeypatch):
    """The numbers of the games that are played."""
    numbers, play = [], Runner.play
    monkeypatch.setattr(Runner, "play", lambda *given: numbers.extend(given[1]) or play(*given))
    return numbers


@pytest.mark.slow
def test_decks_raised_twice_with_a_kill_between_give_the_tournament_played_at_once(osprey):
    arguments = ["evaluate", "greedy", "random", "--players", "3", "--json"]
    osprey(*arguments, "--decks", 1001, "--out", "grown")
    process = subprocess.Popen([*OSPREY, *arguments, "--decks", "30000", "--out", "grown"])
    wait_for(lambda: stored_blocks(Path("grown")) >= 4)
    process.kill()
    assert process.wait() == -9 and 1001 < agents.open_results("grown").decks < 30_000
    grown = osprey(*arguments, "--decks", 30_005, "--out", "grown").out
    assert grown == osprey(*arguments, "--decks", 30_005, "--out", "once").out
    assert grown == osprey("report", "grown", "--json").out
    for game in (6005, 6006, 8191, 8192, 180_029):
        assert saved_game(Path("grown"), game, None, ()) == saved_game(Path("once"), game, None, ())


def test_a_sequential_test_with_more_decks_stops_where_it_would_have(tmp_path):
    def test(decks, **options):
        return agents.tournament(["ppo", "expert"], decks=decks, until_decided=True, **options)

    assert test(500, out=tmp_path / "grown").verdict == "better"
    assert test(9000, out=tmp_path / "grown").as_dict() == test(9000).as_dict()


@pytest.mark.parametrize(
    ("rules", "schedule"),
    [
        slow(Rules(), "round-robin"),
        slow(Rules(3), "round-robin"),
        slow(Rules(4), "gauntlet"),
        (Rules(3), "solo"),
    ],
    ids=str,
)
def test_entrants_join_anywhere_and_only_missing_games_are_played(
    rules, schedule, tmp_path, played
):
    out, stored = tmp_path / "results", []
    for names, decks in [
        ("expert greedy random", 3),
        ("expert ppo greedy random", 3),
        ("expert ppo greedy random", 5),
        ("expert ppo greedy ismcts:iterations=2 random", 7),
    ]:
        results = agents.tournament(names.split(), rules, decks=decks, schedule=schedule, out=out)
        before, stored = stored, list(saved_games(out))
        assert stored[: len(before)] == before and played == list(range(results.games))
    assert results.names == names.split()
    assert agents.open_results(out).as_dict() == results.as_dict()

    agents.tournament(names.split(), rules, decks=7, schedule=schedule, out=tmp_path / "once")
    seatings = [
        sorted((r.decks, r.names) for r in rs) for rs in (stored, saved_games(tmp_path / "once"))
    ]
    assert seatings[0] == seatings[1]
    for name in results.names:
        own = [
            np.mean([s for s, who in zip(r.replay().scores, r.names, strict=True) if who == name])
            for r in stored
            if name in r.names
        ]
        assert results[name].score == pytest.approx(np.mean(own))
    found = saved_game(out, None, 1, stored[-1].names)
    assert found.names == stored[-1].names and found.decks == saved_game(out, None, 1, ()).decks


def test_forfeits_stay_with_their_entrant_when_another_joins_before_it(tmp_path):
    entrants = {"greedy": "greedy", "crash": SimpleNamespace(act=lambda view, rng: 1 / 0)}
    agents.tournament(entrants, decks=5, out=tmp_path / "results")
    agents.tournament({"ppo": "ppo", **entrants}, decks=6, out=tmp_path / "results")
    (fault,) = agents.open_results(tmp_path / "results").faults
    assert (fault["entrant"], fault["count"]) == ("crash", 24)


def test_a_growth_that_is_interrupted_goes_on_to_the_same_result(tmp_path):
    def stop(played, planned):
        raise KeyboardInterrupt

    names = ["greedy", "random", "ismcts:iterations=2"]
    for out in (tmp_path / "broken", tmp_path / "whole"):
        agents.tournament(names[:2], decks=50, out=out)
    with pytest.raises(KeyboardInterrupt):
        agents.tournament(names, decks=60, out=tmp_path / "broken", progress=stop)
    assert agents.open_results(tmp_path / "broken").decks == 3  # One short block of four a deck.
    broken, whole = (
        agents.tournament(names, decks=60, out=tmp_path / n) for n in ("broken", "whole")
    )
    assert broken.as_dict() == whole.as_dict()


@pytest.mark.parametrize(
    ("first", "then", "cause"),
    [
        (
            "greedy random --players 3",
            "greedy random ppo --players 3",
            "groups of 2, but 3 in groups of 3",
        ),
        ("greedy random", "ppo random greedy", "must stay in their order"),
        ("greedy random --schedule solo", "ppo greedy random --schedule solo", "must stay first"),
        ("greedy random ppo", "greedy random", "enter all of those in order"),
        ("greedy random --decks 9", "greedy random", "9 decks, which cannot shrink to 4"),
        ("greedy random --decks 9", "greedy random ppo", "9 decks, which cannot shrink to 4"),
        ("greedy random", "greedy expert ppo --names greedy random ppo", "source of random"),
    ],
)
def test_what_cannot_grow_is_refused_and_changes_nothing(first, then, cause, osprey, refusal):
    osprey("evaluate", "--decks", 4, "--out", "results", *first.split())
    before = Path("results").read_bytes()
    assert cause in refusal("evaluate", "--decks", 4, "--out", "results", *then.split())
    assert Path("results").read_bytes() == before


def test_earlier_commands_keep_their_figures_and_a_stopped_growth_can_end_sooner(osprey):
    def stop(played, planned):
        raise KeyboardInterrupt

    commands = ["greedy random --decks 7", "greedy random --decks 20"]
    figures = [osprey("evaluate", *each.split(), "--out", "r", "--json").out for each in commands]
    names = ["greedy", "random", "ismcts:iterations=2"]
    with pytest.raises(KeyboardInterrupt):
        agents.tournament(names, decks=10**6, out="r", progress=stop)
    before = Path("r").read_bytes()
    for command, old in zip(commands, figures, strict=True):
        again = osprey("evaluate", *command.split(), "--out", "r", "--json", "--games-csv", "g.csv")
        rows = Path("g.csv").read_text().splitlines()
        assert again.out == old and len(rows) == 1 + 2 * json.loads(old)["games"]
    assert Path("r").read_bytes() == before
    assert (
        agents.tournament(names, decks=20, out="r").as_dict() == agents.open_results("r").as_dict()
    )


def test_an_entrant_that_has_changed_stops_the_growth_before_it_begins(tmp_path):
    def entrants(place):
        own = SimpleNamespace(act=lambda view, rng: view.legal_moves()[place])
        return {"own": own, "greedy": "greedy"}

    agents.tournament(entrants(0), decks=5, out=tmp_path / "results")
    before = (tmp_path / "results").read_bytes()
    with pytest.raises(OspreyError, match="games of another own"):
        agents.tournament(entrants(-1) | {"ppo": "ppo"}, decks=9, out=tmp_path / "results")
    assert (tmp_path / "results").read_bytes() == before


def test_a_process_stops_writing_once_another_has_grown_the_file(tmp_path):
    def grow(played, planned):
        agents.tournament(["greedy", "random"], decks=9, out=tmp_path / "results")

    with pytest.raises(OspreyError, match="another process"):
        agents.tournament(["greedy", "random"], decks=5, out=tmp_path / "results", progress=grow)
    assert agents.open_results(tmp_path / "results").decks == 9


@pytest.mark.slow
def test_the_reports_commands_reproduce_a_released_file_that_has_grown(osprey):
    out = Path(shutil.copy(SAMPLES / "results-1-unfinished.sqlite", "results"))
    stored = list(saved_games(out))
    arguments = ["evaluate", "expert", "ismcts:iterations=8", "random", "greedy", "--rounds", 2]
    arguments += ["--seed", 4, "--out", out, "--json"]
    osprey(*arguments, "--decks", 13)
    grown = osprey(*arguments[:2], "ppo", *arguments[2:], "--decks", 15, "--report", "r.html").out
    assert list(saved_games(out))[: len(stored)] == stored and json.loads(grown)["decks"] == 15
    commands = re.findall("<pre>(.*?)</pre>", Path("r.html").read_text())
    for command in commands:
        again = osprey(*shlex.split(html.unescape(re.sub("<.*?>", "", command)))[1:], "--json").out
    assert len(commands) == 3 and again == grown


def test_a_stop_before_the_new_entrants_first_cycle_leaves_the_earlier_results(
    tmp_path, monkeypatch
):
    before = agents.tournament(["greedy", "random"], decks=5, out=tmp_path / "results")
    monkeypatch.setattr(Runner, "play", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        agents.tournament(["ppo", "greedy", "random"], decks=5, out=tmp_path / "results")
    with pytest.warns(UserWarning, match="ppo had not played"):
        after = agents.open_results(tmp_path / "results")
    assert after.as_dict() == before.as_dict()
    assert "greedy" in after and "ppo" not in after and list(after) == ["greedy", "random"]
