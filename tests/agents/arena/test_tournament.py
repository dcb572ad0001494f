import contextlib
import csv
import html
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import agents
from agents.arena.planning.plan import Entrant, Plan
from agents.arena.results.export import commands_for, write_games
from agents.arena.results.saved_games import saved_game, saved_games
from agents.arena.results.totals import Totals
from agents.arena.running.block import Block, outcome_type
from agents.players.compiled_dispatcher import CompiledDispatcher
from osprey_env import Game, Move, OspreyError, Rules
from tests.helpers import EVERY_TABLE, OSPREY, SAMPLES, run_python, slow, wait_for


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
        with contextlib.suppress(BaseException):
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
        (Faulty(lambda: os._exit(1)), "crashed", 60),
        slow(Faulty(lambda: Move(0, [51])), "illegal", 60),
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


@pytest.mark.slow
def test_a_stuck_entrant_leaves_nothing_running_and_needs_no_main_guard_or_pickling():
    done = run_python("""
import threading, psutil, agents

class Stuck:
    lock = threading.Lock()

    def act(self, view, rng):
        while True:
            try:
                while True: pass
            except: pass

entrants = [Stuck(), "search:worlds=1000000", "expert"]
results = agents.tournament(entrants, decks=1, move_timeout=0.3)
print(results["expert"].forfeits, results["expert"].score, {f["kind"] for f in results.faults})
print(threading.active_count(), psutil.Process().children())
""")
    assert done.stdout == "0 1.0 {'timeout'}\n1 []\n", done.stderr


@pytest.mark.slow
def test_a_time_limit_changes_no_game():
    def standings(**options):
        return agents.tournament(["expert", Faulty(lambda: 1 / 0)], decks=10, **options).standings

    assert standings() == standings(move_timeout=60) == standings(move_timeout=60, workers=2)


class Wrapped:
    """An agent's moves, by the path that people's agents take."""

    def __init__(self, name):
        agent = agents.load(name)
        self.act, self.act_batch = agent.act, agent.act_batch


@pytest.mark.parametrize(
    "rules", [Rules(), slow(Rules(3, None, "optional", 3)), slow(Rules(4, 2, target=5))], ids=str
)
def test_compiled_games_are_those_that_the_agents_play_when_asked(rules, tmp_path):
    names = ["random", "greedy", "expert", "ppo", str(SAMPLES / "run-1")]
    agents.tournament(names, rules, decks=3, out=tmp_path / "compiled")
    agents.tournament(
        {name: Wrapped(name) for name in names}, rules, decks=3, out=tmp_path / "asked"
    )
    assert list(saved_games(tmp_path / "compiled")) == list(saved_games(tmp_path / "asked"))


def test_only_a_python_entrants_own_games_are_played_turn_by_turn(monkeypatch):
    asked, ask = [], CompiledDispatcher.ask
    monkeypatch.setattr(
        CompiledDispatcher, "ask", lambda *given: asked.append(len(given[1])) or ask(*given)
    )
    agents.tournament([Faulty(lambda: None), "ppo", "expert"], Rules(rounds=100), decks=1)
    assert 0 < sum(asked) <= 4 * 48 * 5  # It forfeits its four games within a few rounds.


@pytest.mark.parametrize("rules", [Rules(), Rules(rounds=3)], ids=str)
def test_act_batch_is_asked_for_thousands_of_moves_at_once(rules):
    sizes, agent = [], Wrapped("random")
    act_batch = agent.act_batch
    agent.act_batch = lambda views, seeds: sizes.append(len(views)) or act_batch(views, seeds)
    agents.tournament([agent, "greedy"], rules, decks=2000)
    assert set(sizes) == {2000}


def crash(view, rng):
    raise RuntimeError


@pytest.mark.parametrize("schedule", ["solo", "round-robin"])
def test_an_entrant_that_forfeits_scores_nothing_on_any_of_its_sides(schedule, tmp_path):
    entrants = {"ppo": "ppo", "crash": SimpleNamespace(act=crash), "random": "random"}
    out = tmp_path / "results.sqlite"
    results = agents.tournament(entrants, Rules(6), decks=20, schedule=schedule, out=out)
    assert results["crash"].score == 0 < results["random"].score
    assert results["crash"].margin < 0 and results.head_to_head[1, 0] == 0
    assert results.standings[-1].name == "crash" and results.point_sources["crash"]["cards"] is None
    assert sum(score.value for score in results.seat_scores) == pytest.approx(1)
    write_games(out, tmp_path / "games.csv")
    with (tmp_path / "games.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["name"] == "crash"]
    assert {(row["score"], row["points"], row["forfeit"]) for row in rows} == {("0.0", "0", "1")}
    agents.write_report(results, tmp_path / "report.html")


def test_sources_of_points_leave_forfeited_games_out(tmp_path):
    out = tmp_path / "results.sqlite"
    results = agents.tournament([Faulty(lambda: None), "greedy"], decks=30, out=out)
    whole = [record for record in saved_games(out) if not record.forfeit]
    points = [record.points[record.names.index("greedy")] for record in whole]
    assert sum(results.point_sources["greedy"].values()) == pytest.approx(np.mean(points))


def test_a_gauntlet_is_shown_as_its_matches_and_ranked_by_them(osprey, tmp_path):
    entrants = ["expert", "ppo", "greedy", "random", "random", "--schedule", "gauntlet"]
    out = osprey("evaluate", *entrants, "--report", "r.html").out
    assert "expert against" in out and "entrant" not in out
    page = (tmp_path / "r.html").read_text()
    assert "The gauntlet" in page and "Standings" not in page
    standings = json.loads(osprey("evaluate", *entrants, "--json").out)["standings"]
    assert standings[0]["score"] < standings[1]["score"]  # Against different opponents.
    assert [(row["name"], row["against"]) for row in standings[:3]] == [
        ("ppo", "expert"),
        ("expert", "all the others"),
        ("greedy", "expert"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("schedule", "sides"), [("solo", 6), ("solo", 3), ("round-robin", 5)])
def test_an_entrant_that_is_level_above_par_is_seldom_called_level(schedule, sides):
    plan = Plan((Entrant("a"), Entrant("b")), Rules(sides), schedule, 10**6, 0, 0.02, None, 600)
    rng, verdicts = np.random.default_rng(0), []
    is_own = plan.schedule.games(np.arange(600))[1] == 0
    held = is_own.sum(axis=1, keepdims=True)
    own_chance = 1 / sides + plan.level
    bounds = np.where(is_own, own_chance, (1 - held * own_chance) / (sides - held)).cumsum(axis=1)
    for _ in range(60):
        totals = Totals(plan)
        while not totals.is_finished:
            outcomes = np.zeros(600, outcome_type(plan.rules))
            outcomes["forfeiter"] = -1
            outcomes["scores"] = np.eye(sides)[(rng.random((600, 1)) < bounds).argmax(axis=1)]
            totals.add(Block(totals.games, outcomes, None, []))
        verdicts.append(totals.verdict)
    assert verdicts.count("better") >= 57


@pytest.mark.slow
def test_code_that_makes_a_built_in_agent_is_loaded_in_a_main_thread(tmp_path):
    (tmp_path / "bot.py").write_text(
        "import agents, threading\n"
        "assert threading.current_thread() is threading.main_thread()\n"
        "bot = agents.load('expert')\n"
    )
    entrants = [f"py:{tmp_path / 'bot.py'}:bot", "greedy"]
    assert agents.tournament(entrants, decks=20, workers=2).games == 40


def test_threads_as_workers_change_no_result(monkeypatch):
    monkeypatch.delattr("agents.arena.running.executors.PythonProcess")  # No process can start.
    results = (agents.tournament(["expert", "ppo"], decks=9000, workers=n) for n in (1, 3))
    assert next(results).as_dict() == next(results).as_dict()


def test_workers_change_no_result(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def pick(view, rng):\n    return rng.choice(view.legal_moves())\n"
    )
    entrants = ["random", f"py:{tmp_path / 'mine.py'}:pick", Faulty(lambda: 1 / 0)]
    alone, shared = (agents.tournament(entrants, decks=30, workers=workers) for workers in (1, 2))
    assert alone.as_dict() == shared.as_dict() and not alone[entrants[1]].forfeits


@pytest.mark.slow
def test_a_killed_tournament_goes_on_to_the_same_result(osprey, tmp_path):
    arguments = ["evaluate", "greedy", "random", "--players", "3", "--decks", "50000", "--json"]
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
    with pytest.raises(OspreyError, match=r"with seed \d+, not 1"):
        agents.tournament(["greedy", "random"], decks=5, seed=1, out=out)
    assert out.read_bytes() == before
    out.write_text("my notes")
    with pytest.raises(OspreyError, match="not a results file"):
        agents.tournament(["greedy", "random"], decks=5, out=out)
    assert out.read_text() == "my notes"


@pytest.mark.slow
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
            entrants, decks=100_000, cluster=address, progress=kill_a_worker_in_mid_run
        )
    assert killed[0] < results.games and worker.exitcode == -9
    assert results.as_dict() == agents.tournament(entrants, decks=100_000).as_dict()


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
        json.loads(osprey(*shlex.split(*commands_for(results.plan))[1:], "--json").out)
        == results.as_dict()
    )


def test_the_report_charts_each_checkpoint(trained_run, tmp_path):
    entrants = {"greedy": "greedy", **agents.checkpoints(trained_run)}
    agents.write_report(agents.tournament(entrants, decks=2), tmp_path / "report.html")
    chart = (tmp_path / "report.html").read_text().split('class="chart"')[1].split("</div>")[0]
    assert chart.count("<circle") == len(entrants) - 1


@pytest.mark.slow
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
    assert page.locator(".chart circle").count() == len(results.names) - 1


@pytest.mark.slow
def test_a_timed_entrant_may_have_threads_of_its_own(tmp_path):
    (tmp_path / "pooled.py").write_text(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "class Pooled:\n    def __init__(self):\n"
        "        self.pool = ThreadPoolExecutor(1); self.pool.submit(int).result()\n"
        "    def act(self, view, rng):\n"
        "        return self.pool.submit(view.legal_moves).result()[0]\n"
    )
    source = f"py:{tmp_path / 'pooled.py'}:Pooled"
    assert not agents.tournament([source, "random"], decks=2, move_timeout=5).faults
    with pytest.raises(OspreyError, match="enter it as py: code"):
        agents.tournament([agents.load(source), "random"], decks=1, move_timeout=0.3)


def test_jobs_start_small_where_games_are_stored_or_a_test_may_stop_them(tmp_path):
    told, asked, agent = [], [], Wrapped("expert")
    single = SimpleNamespace(act=agent.act)
    agents.tournament(
        [single, "random"], decks=50, out=tmp_path / "r", progress=lambda n, _: told.append(n)
    )
    assert told[:2] == [0, 16]
    act_batch = agent.act_batch
    agent.act_batch = lambda views, seeds: asked.append(len(views)) or act_batch(views, seeds)
    results = agents.tournament([agent, "random"], until_decided=True)
    assert 0 < sum(asked) < 3 * 24 * results.games
