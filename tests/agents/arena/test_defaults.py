"""With default settings, a tournament's score is what it seems to be."""

import itertools
import json
import shutil
import sys
from types import SimpleNamespace

import pytest

import agents
from agents.players.programs.program import Program, words_of
from osprey_env import Game, OspreyError, Rules, Tables
from tests.helpers import ROOT, SAMPLES, slow

PICK = "def pick(moves):\n    return moves[{}]\n"
MAINS = {
    "at once": "import helper\nact = lambda view, rng: helper.pick(view.legal_moves())",
    "in a move": "def act(view, rng):\n    from helper import pick\n"
    "    return pick(view.legal_moves())",
    "by importlib": "import importlib\n"
    "act = lambda view, rng: importlib.import_module('helper').pick(view.legal_moves())",
    "through a package": "from lib import inner\n"
    "act = lambda view, rng: inner.pick(view.legal_moves())",
    "by its own path": "import sys, os\nsys.path.append(os.path.dirname(__file__) + '/lib')\n"
    "import leaf\nact = lambda view, rng: leaf.pick(view.legal_moves())",
}


def at_place(place):
    return SimpleNamespace(act=lambda view, rng: view.legal_moves()[place])


@pytest.mark.parametrize(
    ("main", "options"),
    [
        *((main, {}) for main in MAINS),
        ("in a move", {"concurrency": 4}),
        slow("in a move", {"workers": 2}),
    ],
    ids=str,
)
def test_entrants_play_by_their_own_modules(main, options, tmp_path):
    for name, place in (("first", 0), ("second", -1)):
        (tmp_path / name / "lib").mkdir(parents=True)
        files = {"main.py": MAINS[main], "lib/inner.py": "from .leaf import pick"}
        for file, text in (
            files | dict.fromkeys(["helper.py", "lib/leaf.py"], PICK.format(place))
        ).items():
            (tmp_path / name / file).write_text(text)
    entrants = [f"py:{tmp_path}/{name}/main.py:act" for name in ("first", "second")]
    truth = agents.tournament([at_place(0), at_place(-1)], decks=20).score_of(0)
    assert agents.tournament(entrants, decks=20, **options).score_of(0) == truth
    assert truth.value != 0.5


def test_an_entrant_leaves_libraries_and_the_callers_modules_in_place(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "helper", own := type(sys)("helper"))
    (tmp_path / "main.py").write_text(f"import numpy\nnumpy.zeros(1)\n{MAINS['at once']}")
    (tmp_path / "numpy.py").write_text("")
    (tmp_path / "helper.py").write_text(PICK.format(-1))
    view = Game(seed=1).view()
    assert agents.load(f"py:{tmp_path}/main.py:act").act(view, None) == view.legal_moves()[-1]
    assert sys.modules["helper"] is own


def first_hands(**options):
    hands = set()

    def act(view, rng):
        hands.update([(view.hand, view.table)] * (not view.history))
        return view.legal_moves()[0]

    results = agents.tournament([SimpleNamespace(act=act), "random"], decks=50, **options)
    return hands, results


def test_with_no_seed_the_decks_are_not_those_of_seed_0():
    trained_on = {(view.hand, view.table) for view in Tables(Rules(), 50, seed=0).views(range(50))}
    assert first_hands(seed=0)[0] == trained_on
    hands, results = first_hands()
    assert len(hands) == 50 and not hands & trained_on and "the test decks" in results.caption


def test_a_stored_tournament_goes_on_with_its_own_seed(tmp_path):
    entrants, out = ["expert", "greedy"], tmp_path / "r.sqlite"
    agents.tournament(entrants, decks=5, seed=7, out=out)
    grown = agents.tournament(entrants, decks=9, out=out)
    assert grown.as_dict() == agents.tournament(entrants, decks=9, seed=7).as_dict()
    with pytest.raises(OspreyError, match="seed 7, not 0"):
        agents.tournament(entrants, decks=9, seed=0, out=out)


def test_a_score_with_forfeits_in_it_says_so():
    news = "SimpleNamespace forfeited 6 games, which the scores count as lost: IndexError"
    with pytest.warns(UserWarning, match=news):
        results = agents.tournament([at_place(99), "greedy"], decks=3)
    with pytest.warns(UserWarning, match=news):
        assert results.score_of(1).value == 1


def test_with_no_rules_those_of_the_trained_entrants_are_used(osprey, refusal, quick_checks):
    tiny = [
        "--steps",
        "1",
        "--layers",
        "4",
        "--tables",
        "8",
        "--rollout-steps",
        "8",
        "--batch-size",
        "64",
    ]
    assert osprey("train", "--players", 4, "--teams", 2, *tiny, "--out", "teams").code == 0

    def players(*words):
        return json.loads(osprey("evaluate", *words, "--decks", 2, "--json").out)["rules"][
            "players"
        ]

    assert players("teams", "expert") == players("teams@mixed+ppo", "ppo") == 4
    assert players("teams", "expert", "--players", 2) == players("ppo", "expert") == 2
    assert players("teams", "expert", "--rounds", 2) == 4
    assert players("teams", "ppo", "--players", 2, "--out", "r") == players(
        "teams", "ppo", "--out", "r"
    )
    assert "teams was trained for 4 players" in refusal("evaluate", "teams", SAMPLES / "run-2")
    assert agents.tournament(["nash", "greedy"], decks=2).rules == Rules(variant="mini")
    assert json.loads(osprey("exploit", "nash", "--exact", "--json").out)["score"] < 0.501


def test_an_unfinished_run_is_entered_as_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES / "run-3-unfinished", "run")
    with pytest.warns(UserWarning, match="run has not finished, so it is taken at step 2,048"):
        results = agents.tournament(["run", "run@mixed", "greedy"], decks=2)
    assert results.names == ["run@2048", "run@2048@mixed", "greedy"]


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("agents.players.wrappers.error_handling.PAUSES", (0, 0, 0))


def service(is_down):
    calls = itertools.count(1)

    def ask(prompt):
        if is_down(next(calls)):
            raise ConnectionError("503")
        return "Final answer: 1"

    return {"model": agents.from_text(ask), "random": "random"}


@pytest.mark.parametrize("options", [{}, {"concurrency": 8}, slow({"move_timeout": 60})], ids=str)
def test_a_short_outage_changes_no_game(options, no_pauses):
    found = agents.tournament(service(lambda call: call % 25 == 0), decks=10, **options)
    assert found.rows() == agents.tournament(service(lambda _: False), decks=10).rows()


@pytest.mark.parametrize("options", [{}, {"concurrency": 4}, slow({"workers": 2})], ids=str)
def test_a_long_outage_stops_the_tournament_and_loses_no_finished_game(
    options, no_pauses, tmp_path, caplog
):
    (down := tmp_path / "down").touch()
    entrants = service(lambda call: call > 100 and down.exists())
    with pytest.raises(OspreyError, match=r"model is still out of reach.*ConnectionError: 503"):
        agents.tournament(entrants, decks=15, out=tmp_path / "r.sqlite", **options)
    down.unlink()
    found = agents.tournament(entrants, decks=15, out=tmp_path / "r.sqlite", **options)
    assert "Reusing" in caplog.text
    assert found.rows() == agents.tournament(service(lambda _: False), decks=15).rows()


@pytest.mark.parametrize(
    ("rules", "others", "options"),
    [
        (Rules(3), ["greedy"], {}),
        (Rules(), ["greedy"], {"concurrency": 8}),
        (Rules(), ["greedy", "random"], {}),
        (Rules(4, 2), ["greedy"], {"concurrency": 8}),
    ],
)
def test_no_batch_holds_two_seatings_of_a_deck(rules, others, options, tmp_path):
    openings = []

    def opening(view):
        played = {move.card for move in view.history}
        captured = {card for move in view.history for card in move.captured}
        return frozenset({*view.table, *captured} - played)

    def act_batch(views, seeds):
        openings.append([opening(view) for view in views])
        return [view.legal_moves()[0] for view in views]

    for _ in range(2):  # The second time, it is asked about its stored games.
        mine = SimpleNamespace(act=print, act_batch=act_batch)
        batches, out = len(openings), tmp_path / "r.sqlite"
        agents.tournament([mine, *others], rules, decks=12, out=out, **options)
        assert max(map(len, openings[batches:])) > 1
    assert all(len(set(batch)) == len(batch) for batch in openings)


def test_check_keeps_to_the_captures_of_the_variant(osprey):
    bot = f"cmd:{sys.executable} {ROOT}/examples/bot.py"
    trials = json.loads(osprey("check", bot, "--variant", "scopa", "--json").out)["trials"]
    assert {trial["rules"]["capture"] for trial in trials} == {Rules(variant="scopa").capture}


def test_a_command_on_windows_keeps_its_backslashes_and_finds_its_program(monkeypatch):
    """This stands in for Windows, by its name and its `which`."""
    assert words_of(r"node my\ bot.js") == ["node", "my bot.js"]
    monkeypatch.setattr("agents.players.programs.program.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr("shutil.which", lambda name: rf"C:\node\{name}.cmd")
    words = Program(r'npx bots\a.js "C:\My Bots\b.bin" \\host\c')._command.words
    assert words == [r"C:\node\npx.cmd", r"bots\a.js", r"C:\My Bots\b.bin", r"\\host\c"]
