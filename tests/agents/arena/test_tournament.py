import contextlib
import csv
import html
import json
import shlex
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import agents
from agents.arena.results.export import command_for, write_games
from agents.arena.results.saved_games import saved_game, saved_games
from osprey_env import Game, Move, OspreyError, Rules
from tests.helpers import EVERY_TABLE, OSPREY, wait_for


class Faulty:
    """Fails whenever it holds the ace of clubs."""

    def __init__(self, fault):
        self.fault = fault

    def act(self, view, rng):
        return self.fault() if 0 in view.hand else view.legal_moves()[0]


class FaultyBatch(Faulty):
    def act_batch(self, views, seeds):
        return [self.act(view, None) for view in views]


def hang():
    while True:
        with contextlib.suppress(Exception):
            time.sleep(0.01)


def stored_blocks(path):
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT count(*) FROM blocks").fetchone()[0]
    return 0


@pytest.mark.parametrize("rules", [*EVERY_TABLE, Rules(3, target=4)], ids=str)
def test_the_figures_are_those_of_the_replayed_games(rules, tmp_path):
    names, out = ["expert", "greedy", "random"], tmp_path / "results.sqlite"
    results = agents.tournament(names, rules, decks=2, seed=3, out=out)
    scores, points = {name: [] for name in names}, {name: [] for name in names}
    for record in saved_games(out):
        game = record.replay()
        for name in set(record.names):
            sides = [side for side in range(rules.sides) if record.names[side] == name]
            scores[name].append(np.mean([game.scores[side] for side in sides]))
            points[name].append(np.mean([game.points[side] for side in sides]))
    for name in names:
        assert results[name].score == pytest.approx(np.mean(scores[name]))
        assert sum(results.point_sources[name].values()) == pytest.approx(np.mean(points[name]))
    assert sum(score.value for score in results.seat_scores) == pytest.approx(1)
    assert agents.open_results(out).as_dict() == results.as_dict()


def test_a_game_is_found_by_its_deck_and_seats(tmp_path):
    out = tmp_path / "results.sqlite"
    agents.tournament(["expert", "greedy"], decks=3000, seed=3, out=out)
    record = saved_game(out, None, 2500, ["greedy", "expert"])
    assert record.names == ("greedy", "expert")
    assert next(record.positions()).hands == Game(seed=3, deck_number=2500).hands
    write_games(out, tmp_path / "games.csv")
    with (tmp_path / "games.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["game"] == "5001"]
    assert [(row["name"], int(row["points"])) for row in rows] == list(
        zip(record.names, record.points, strict=True)
    )


def test_two_copies_score_alike_beside_a_third():
    results = agents.tournament(["greedy", "greedy", "random"], Rules(3), decks=20_000)
    assert results["greedy"].score == pytest.approx(results["greedy (2)"].score, abs=0.006)


def test_a_gauntlet_gives_each_match_as_it_would_be_alone():
    first = Faulty(fault=None)
    first.act = lambda view, rng: view.legal_moves()[0]
    last = agents.from_policy(lambda _, masks: masks.argmax(1))
    results = agents.tournament(
        {"ppo": "ppo", "first": first, "last": last}, Rules(3), decks=8, schedule="gauntlet"
    )
    assert results.gauntlet["last"] == pytest.approx(
        agents.tournament(["ppo", last], Rules(3), decks=8).score_of(0)
    )
    assert np.isnan(results.head_to_head[1, 2]) and results["ppo"].nash_average is None


@pytest.mark.parametrize("rules", [Rules(3), Rules(5), Rules(6, 3)], ids=str)
def test_solo_gives_the_first_entrant_each_side_once_on_every_deck(rules, tmp_path):
    out, sides = tmp_path / "results.sqlite", rules.sides
    results = agents.tournament(["expert", "greedy"], rules, decks=5, schedule="solo", out=out)
    held, scores = set(), []
    for record in saved_games(out):
        (side,) = {seat % sides for seat, name in enumerate(record.names) if name == "expert"}
        held.add((record.decks, side))
        scores.append(record.replay().scores[side])
    assert len(held) == results.games == 5 * sides and len({decks for decks, _ in held}) == 5
    assert results["expert"].score == pytest.approx(np.mean(scores))
    assert results["greedy"].score == pytest.approx((1 - np.mean(scores)) / (sides - 1))


def test_seats_are_counted_from_the_leader():
    leader, *_, dealer = agents.tournament(["greedy", "greedy"], Rules(6), decks=1000).seat_scores
    assert leader.high < 0.14 and dealer.low > 0.22


@pytest.mark.parametrize(
    ("entrants", "expected"),
    [
        (["expert", "greedy"], "better"),
        (["random", "greedy"], "worse"),
        (["greedy", "greedy"], "level"),
    ],
)
def test_playing_until_decided(entrants, expected):
    results = agents.tournament(entrants, until_decided=True)
    assert (results.verdict, results.is_finished) == (expected, True) and results.decks < 50_000


@pytest.mark.parametrize(
    ("agent", "kind", "timeout"),
    [
        (Faulty(lambda: 1 / 0), "raised", None),
        (Faulty(sys.exit), "raised", None),
        (FaultyBatch(lambda: 1 / 0), "raised", None),
        (Faulty(lambda: Move(0, [51])), "illegal", None),
        (Faulty(lambda: None), "illegal", None),
        (Faulty(hang), "timeout", 0.4),
    ],
)
def test_a_fault_forfeits_its_game_and_no_other(agent, kind, timeout, tmp_path):
    out = tmp_path / "results.sqlite"
    results = agents.tournament(
        {"faulty": agent, "greedy": "greedy"}, decks=4, move_timeout=timeout, out=out
    )
    games = [record.replay() for record in saved_games(out)]
    forfeited = [game for game in games if game.forfeiter is not None]
    assert 0 < len(forfeited) < len(games) and all(0 in game.hands[game.seat] for game in forfeited)
    assert [(f["entrant"], f["kind"], f["count"]) for f in results.faults] == [
        ("faulty", kind, len(forfeited))
    ]
    assert (results["faulty"].forfeits, results["greedy"].forfeits) == (len(forfeited), 0)


def test_compiling_is_not_counted_against_a_move():
    class Compiling:
        def act(self, view, rng):
            if not view.history:
                with global_compiler_lock:
                    time.sleep(0.7)
            return view.legal_moves()[0]

    assert not agents.tournament([Compiling(), "greedy"], decks=1, move_timeout=0.4).faults


def test_workers_change_no_result(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def pick(view, rng):\n    return rng.choice(view.legal_moves())\n"
    )
    entrants = ["random", f"py:{tmp_path / 'mine.py'}:pick", Faulty(lambda: 1 / 0)]
    alone, shared = (agents.tournament(entrants, decks=30, workers=workers) for workers in (1, 2))
    assert alone.as_dict() == shared.as_dict() and not alone[entrants[1]].forfeits


def test_a_killed_tournament_goes_on_to_the_same_result(osprey, tmp_path):
    arguments = ["evaluate", "greedy", "random", "--players", "3", "--decks", "30000", "--json"]
    process = subprocess.Popen(
        [*OSPREY, *arguments, "--out", "results.sqlite"], stdout=subprocess.PIPE
    )
    wait_for(lambda: stored_blocks(tmp_path / "results.sqlite") >= 2)
    process.kill()
    assert process.communicate()[0] == b"" and not agents.open_results("results.sqlite").is_finished
    assert osprey(*arguments, "--out", "results.sqlite").out == osprey(*arguments).out


def test_stored_results_are_never_mixed_with_another_tournament(tmp_path):
    out = tmp_path / "results.sqlite"
    agents.tournament(["greedy", "random"], decks=5, out=out)
    before = out.read_bytes()
    with pytest.raises(OspreyError, match="with seed 0, not 1"):
        agents.tournament(["greedy", "random"], decks=5, seed=1, out=out)
    assert out.read_bytes() == before
    out.write_text("my notes")
    with pytest.raises(OspreyError, match="not a database"):
        agents.tournament(["greedy", "random"], decks=5, out=out)
    assert out.read_text() == "my notes"


def test_a_cluster_that_loses_a_worker_gives_the_single_process_result():
    distributed = pytest.importorskip("distributed")
    entrants, killed = ["expert", "greedy"], []
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options, silence_logs=100) as cluster:
        worker = next(iter(cluster.workers.values())).process.process._process

        def kill_a_worker_in_mid_run(played, planned):
            if played > planned / 4 and not killed:
                killed.append(played)
                worker.kill()

        address = cluster.scheduler_address
        results = agents.tournament(
            entrants, decks=40_000, cluster=address, progress=kill_a_worker_in_mid_run
        )
    assert killed[0] < results.games and worker.exitcode == -9
    assert results.as_dict() == agents.tournament(entrants, decks=40_000).as_dict()


def test_names_stay_text_everywhere(osprey, tmp_path):
    names = ["<script>alert(1)</script>", "=1+1", "[bold]x\x1b[2J"]
    arguments = ["greedy", "random", "expert", "--names", *names, "--decks", 5, "--out", "r.sqlite"]
    out = osprey(
        "evaluate", *arguments, "--csv", "s.csv", "--games-csv", "g.csv", "--report", "r.html"
    ).out
    assert names[0] in out and names[1] in out and r"[bold]x\x1b[2J" in out and "\x1b" not in out
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and html.escape(names[0]) in page
    for table in ("s.csv", "g.csv"):
        with (tmp_path / table).open() as file:
            assert {row["name"] for row in csv.DictReader(file)} == {names[0], "'=1+1", names[2]}


def test_the_reports_command_reproduces_it(osprey, trained_run):
    entrants = {"yardstick": "greedy", **agents.checkpoints(trained_run)}
    results = agents.tournament(
        entrants, Rules(4, 2, "played", target=3), decks=4, seed=9, schedule="gauntlet"
    )
    assert (
        json.loads(osprey(*shlex.split(command_for(results.plan))[1:], "--json").out)
        == results.as_dict()
    )


def test_the_report_opens_in_a_browser_without_the_network(browser, trained_run, tmp_path):
    results = agents.tournament(
        {"<script>alert(1)</script>": "greedy", **agents.checkpoints(trained_run)}, decks=20
    )
    agents.write_report(results, tmp_path / "report.html")
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("dialog", events.append)
    page.goto((tmp_path / "report.html").as_uri())
    assert events == [page.url]
    assert page.locator("#standings td.name").all_inner_texts() == [
        row.name for row in results.standings
    ]
    assert page.locator(".chart [id^=LineCollection] path").count() == len(results.names) - 1
