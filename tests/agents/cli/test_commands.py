import json
import os
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from agents.display import status
from agents.interactive.position import Position
from osprey_env import Game, Rules, read_records, write_records
from osprey_env.core.ruleset.notation import names_of
from osprey_env.jit import building
from tests.helpers import OSPREY, ROOT, after, positions, run_python, slow

EVERY_FIRST_MOVE = "1\n" * 100


def test_help_imports_neither_torch_nor_numba():
    code = "import sys; from agents.cli.main import main; main(['--help']);"
    code += "print({'torch', 'numba'} & {*sys.modules})"
    out = run_python(code).stdout
    assert "evaluate" in out and out.endswith("set()\n")


def test_the_front_door_prints_json_alone_and_needs_no_torch(tmp_path):
    (tmp_path / "chatty.py").write_text(
        "import sys\nprint('hello')\n"
        "class Chatty:\n    def act(self, view, rng):\n        print('thinking')\n"
        "        assert 'torch' not in sys.modules\n        return view.legal_moves()[0]\n"
    )
    arguments = ["evaluate.py", "ppo", "py:chatty:Chatty", "--decks", "9", "--json"]
    code = f"import runpy, sys; sys.argv = {arguments};"
    code += f"runpy.run_path({str(ROOT / 'evaluate.py')!r}, run_name='__main__')"
    results = json.loads(run_python(code, cwd=tmp_path).stdout)
    assert {"name", "score", "score_low", "score_high", "margin"} <= results["standings"][0].keys()
    assert results["faults"] == [] and len(results["standings"][0]["weights_hash"]) == 64


@pytest.mark.parametrize(
    "command",
    [
        "evaluate greedy py:noisy.py:act --decks 1",
        slow("advise --hand As --table 5s --adviser py:noisy.py:act"),
        slow("exploit py:noisy.py:act --steps 1 --tables 2 --rollout-steps 2 --decks 1"),
    ],
    ids=lambda command: command.split()[0],
)
def test_nothing_that_an_agent_writes_gets_into_the_json(command, tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import atexit, os, sys\natexit.register(print, 'bye')\nos.system('echo child')\n"
        "def act(view, rng):\n    print('plain'); print('real', file=sys.__stdout__)\n"
        "    os.write(1, b'raw'); return view.legal_moves()[0]\n"
    )
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run(
        [*OSPREY, *command.split(), "--json"],
        cwd=tmp_path,
        env=variables,
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout) and all(
        word in done.stderr for word in (b"raw", b"real", b"bye")
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evalute", "did you mean 'evaluate'"),
        ("evaluate greedy", "number of entrants"),
        ("evaluate greedy exprt", "did you mean 'expert'"),
        ("evaluate greedy . ", "not a run folder"),
        ("evaluate greedy random --players 5 --teams 2", "2 teams need"),
        ("evaluate greedy random --decks 0", "decks must be"),
        ("evaluate greedy random --decks many", "--decks"),
        ("evaluate greedy random --dekcs 5", "did you mean '--decks'"),
        ("replay", "required: file"),
        ("evaluate greedy random --seed -1", "seed must be"),
        ("evaluate greedy random expert --until-decided", "needs 2 entrants"),
        ("evaluate greedy random --out r --csv r", "also uses it"),
        ("evaluate greedy random --schedule gantlet", "did you mean 'gauntlet'"),
        ("evaluate greedy random --level 0.05", "unless the entrants play until decided"),
        ("replay games.jsonl --seconds 2", "needs --gif"),
        ("report absent.sqlite", "absent.sqlite"),
        ("play greedy greedy", "name one agent"),
        ("play --seat 2", "seat must be"),
        ("replay absent.jsonl", "absent.jsonl"),
        ("advise --hand 10d Td --table 5s", "10d is in the hand twice"),
        ("advise --hand 10d --table 10♦", "10d is in both the hand and the table"),
        ("advise --hand 11d --table 5s", "'11d' is not a card"),
        ("advise --hand As 2s 3s 4s 5s", "1 to 4 cards, not 5"),
        ("advise --hand As --table 5s --pack 7", "no turn of 2 players"),
    ],
)
def test_bad_input_gets_one_line_that_names_it(refusal, command, cause):
    assert cause in refusal(*command.split())


@pytest.mark.parametrize(
    "table", [[], ["--players", 4, "--teams", 2, "--seat", 3], ["--players", 5, "--rounds", 2]]
)
def test_a_whole_game_is_played_explained_and_saved(osprey, table):
    code, out, _ = osprey(
        "play", "greedy", *table, "--seed", 1, "--out", "games.jsonl", typed=EVERY_FIRST_MOVE
    )
    (record,) = read_records("games.jsonl")
    assert code == 0 and record.replay().is_over and "You" in record.names
    assert all(str(move) in out for move in record.moves)
    assert "Game over." in out and "2c (+1)" in out and " clubs" in out


def test_a_mistyped_move_is_asked_for_again_and_nothing_hidden_is_shown(osprey):
    game = Game(seed=1)
    seat, move = game.seat, game.legal_moves()[0]
    typed = f"\n99\nzz\nlay\n²\nh\n{str(move).upper()}\n"
    code, out, err = osprey(
        "play", "--seed", 1, "--seat", seat, "--adviser", "ppo", "--out", "g.jsonl", typed=typed
    )
    assert (
        (code, out.count("Your move:")) == (1, 8) and "input ended" in err and "probability" in out
    )
    (record,) = read_records("g.jsonl")
    assert record.moves[0] == move
    final = record.replay()
    assert out.count("╭") == 8 + len(final.table) + 3  # Two drawings of the table and own hand.
    assert not set(names_of(final.hands[1 - seat]).split()) & set(out.split())


def test_a_file_of_something_else_is_refused_before_the_game(refusal, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "does not hold records" in refusal("play", "--out", "notes")


def test_advice_is_the_same_from_flags_toml_and_json(osprey, tmp_path):
    toml = "hand = '8c, 3D'\n\ntable = ['♥8', '5s', '3♣', '2d', 'AH']\npiles = ['Kd Kh', 'Qs Qd']\n"
    (tmp_path / "p.toml").write_text(toml, "utf-8-sig", newline="\r\n")
    position = {
        "hand": ["8c", "3d"],
        "table": "8h 5s 3c 2d Ah",
        "piles": [["Kd", "Kh"], ["Qs", "Qd"]],
    }
    (tmp_path / "p.json").write_text(json.dumps(position), "utf-16")
    flags = ["--hand", "8c 3d", "--table", "8h", "5s,3c", "2d", "Ah", "--piles", "Kd Kh", "Qs Qd"]
    answers = {
        osprey("advise", *given, "--adviser", "greedy", "--json").out
        for given in (["p.toml"], ["p.json"], flags)
    }
    (answer,) = map(json.loads, answers)
    assert len(answer["moves"]) == 5 and answer["moves"][0] == {
        "move": "8c takes 5s 3c",
        "estimate": pytest.approx(5.4),
    }


@pytest.mark.parametrize("players", range(2, 7))
def test_every_real_position_can_be_described_with_or_without_its_piles(players):
    for game in positions(Rules(players), 0):
        view = game.view()
        hand, table, *piles = map(names_of, (view.hand, view.table, *view.piles))
        exact = Position(
            players, hand=hand, table=table, piles=piles[view.seat :] + piles[: view.seat]
        )
        made = exact.view(np.random.default_rng(0))
        assert (exact.unlisted, made.pack_size, made.legal_moves()) == (
            0,
            view.pack_size,
            view.legal_moves(),
        )
        assert (
            Position(players, hand=hand, table=table).view(np.random.default_rng(0)).hand
            == view.hand
        )


def test_replay_shows_a_record_and_a_tournament_game(osprey, refusal):
    games = [after(Rules(), 0, 5), after(Rules(6, 3), 1, None)]
    write_records("games.jsonl", games)
    out = osprey("replay", "games.jsonl", "--game", 1).out
    assert all(str(move) in out for move in games[1].history) and "Game over." in out
    assert "no game 2" in refusal("replay", "games.jsonl", "--game", 2)
    osprey("replay", "games.jsonl", "--gif", "game.gif")
    assert Image.open("game.gif").n_frames == 6

    standings = osprey("evaluate", "greedy", "random", "--decks", 4, "--out", "r.sqlite").out
    assert osprey("report", "r.sqlite").out == standings
    assert osprey("replay", "r.sqlite", "--deck", 3, "--seats", "random", "greedy") == osprey(
        "replay", "r.sqlite", "--game", 7
    )


def test_a_line_of_other_text_cannot_shift_the_games_numbers(refusal, tmp_path):
    path = tmp_path / "games.jsonl"
    write_records(path, [Game(seed=0), Game(seed=1)])
    path.write_text("# My games\n" + path.read_text())
    assert "line 1: it is not valid JSON" in refusal("replay", path, "--game", 1)


@pytest.mark.slow
def test_cards_stay_readable_in_an_ascii_terminal(tmp_path):
    write_records(tmp_path / "games.jsonl", [Game(deck=range(52))])
    variables = os.environ | {"PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([*OSPREY, "replay", tmp_path / "games.jsonl"], env=variables)
    assert b"|  c| |  d| |  h| |  s|" in out and b"?" not in out


def test_a_missing_extra_says_how_to_install_it(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert ".[web]" in refusal("serve")
    assert ".[cluster]" in refusal("evaluate", "greedy", "random", "--cluster", "tcp://127.0.0.1:1")


def test_a_long_step_is_never_silent(capsys, monkeypatch):
    monkeypatch.setattr(status, "QUIET_SECONDS", 0.01)

    def next_line():
        while not (text := capsys.readouterr().err):
            time.sleep(0.01)
        return text

    with status.progress_bar("{:,} games") as tell:
        assert "0% loading" in next_line()
        with monkeypatch.context() as compiling:
            compiling.setattr(building, "progress", lambda: building.Progress(3, 4))
            assert any(re.search("75% compiling.* 3 of 4 kernels", next_line()) for _ in range(5))
        tell(1000, 4000)
        assert any("25% 1,000 games" in next_line() for _ in range(5))
