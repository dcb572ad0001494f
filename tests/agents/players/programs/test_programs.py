"""Outside programs: the protocol, their faults, their processes and their secrets."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest

import agents
from agents.arena.results.saved_games import saved_games
from agents.interactive.game_session import GameSession
from agents.processes.pipes import through_socket
from osprey_env import Game, Move, OspreyError, Rules, card_name, read_records
from tests.agents.players.kinds import Remembering, mock_bot
from tests.agents.training.runs import TINY_FLAGS
from tests.helpers import OSPREY, ROOT, is_running, player, positions, slow, untimed, wait_for

SIX_CARDS = Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d", table_size=0)
PYTHON_BOT = f"cmd:{sys.executable} {ROOT}/examples/bot.py"


class First:
    def act(self, view, rng):
        return view.legal_moves()[0]


def play(source, rules=None, decks=4, **options):
    return agents.tournament({"it": source, "greedy": "greedy"}, rules, decks=decks, **options)


def messages_in(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def names(cards):
    return [card_name(card) for card in cards]


@pytest.mark.parametrize(
    "rules", [Rules(3, rounds=2), Rules(variant="scopone"), Rules(5, variant="escoba")], ids=str
)
def test_as_dict_holds_what_the_view_holds(rules):
    movers = []
    for game in positions(rules, 1):
        for view in map(game.view, range(rules.players)):
            told = view.as_dict()
            assert Rules(**told.pop("rules")) == rules
            made = [
                each
                for moves in [*told.pop("earlier_rounds"), told.pop("history")]
                for each in moves
            ]
            assert [Move(each["card"], each["captured"]) for each in made] == [*game.all_moves]
            assert [each["seat"] for each in made] == movers
            for name in ("hand", "table", "named"):
                assert told.pop(name) == names(getattr(view, name))
            assert told.pop("piles") == [*map(names, view.piles)]
            ranks = [[card_name(4 * rank)[:-1] for rank in own] for own in view.barred_ranks]
            assert told.pop("barred_ranks") == ranks
            assert json.dumps([getattr(view, name) for name in told]) == json.dumps(
                [*told.values()]
            )
        movers.append(game.seat)
    game = Game(rules, 0)
    game.forfeit()
    assert game.view().as_dict()["scores"] == [*game.scores] and game.view().as_dict()["is_over"]


def test_the_messages_follow_the_protocol(tmp_path):
    log, out = tmp_path / "log", tmp_path / "results"
    results = play(mock_bot(f"log={log}", "version=1.2"), Rules(4, 2), move_timeout=30, out=out)
    hello, *rest = messages_in(log)
    acts, ends = ([each for each in rest if each["type"] == kind] for kind in ("act", "end"))
    assert hello == {"type": "hello", "protocol": 1, "rules": acts[0]["view"]["rules"]}
    expected = [
        [game.view().as_dict(), game.legal_moves()]
        for record in saved_games(out)
        for game in record.positions()
        if record.names[game.seat] == "it" and len(game.legal_moves()) > 1
    ]
    sent = [[each["view"], [Move(**move) for move in each["moves"]]] for each in acts]
    assert sorted(sent, key=str) == sorted(expected, key=str)
    assert len({each["id"] for each in acts}) == len({each["seed"] for each in acts}) == len(acts)
    assert all(0 <= each["seed"] < 2**53 and each["seconds"] == 30 for each in acts)
    seats = {each["game"]: each["view"]["seat"] for each in acts}
    assert {each["game"]: each["view"]["seat"] for each in ends} == seats
    assert len(ends) == 2 * results.games and all(each["view"]["is_over"] for each in ends)
    assert agents.open_results(out).programs == {"it": {"name": "mock", "version": "1.2"}}
    assert results.standings[0].score == play(First(), Rules(4, 2)).standings[0].score


def test_hidden_cards_change_no_byte_until_one_is_shown(tmp_path):
    for seed in range(3):
        deck, logs, shown = [*Game(seed=seed).decks[0]], [], []
        first, second = (
            deck[-1],
            Game(deck=deck).hands[0][seed],
        )  # The pack's last, and the dealer's.
        for swap in ({}, {first: second, second: first}):
            session = GameSession(
                Rules(), [None, ("it", player(mock_bot(f"log={tmp_path}/log")))], 0
            )
            session.game = game = Game(deck=[swap.get(card, card) for card in deck])
            while not game.is_over:
                if session.is_agents_turn:
                    session.advance()
                else:  # The person keeps the swapped card back for as long as the rules allow.
                    moves = game.legal_moves()
                    session.play(min(moves, key=lambda move: move.card in (first, second)))
            logs.append((tmp_path / "log").read_bytes().splitlines())
            (tmp_path / "log").unlink()
            hidden = [f'"{name}"'.encode() for name in names([first, second])]
            views = (line.partition(b'"seat"')[2] for line in logs[-1])
            shown.append(
                next(at for at, view in enumerate(views) if any(map(view.__contains__, hidden)))
            )
        assert min(shown) > 1 and logs[0][: min(shown)] == logs[1][: min(shown)]
        assert logs[0] != logs[1]


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        ("crash", "crashed", "exited with code 3"),
        ("late", "timeout", "no answer within 0.4 s"),
        slow("hang", "timeout", "no answer within 0.4 s"),
        ("prose", "malformed", "'thinking...', which is not a JSON object"),
        ("list", "malformed", "not a JSON object"),
        ("long", "malformed", "over 1,000,000 bytes"),
        ("id", "malformed", "with the id"),
        ("probabilities", "malformed", "probabilities"),
        ("illegal", "illegal", "from 0 to"),
        ("negative", "illegal", "from 0 to"),
        ("true", "illegal", "from 0 to"),
    ],
)
@pytest.mark.parametrize("concurrency", [1, slow(3)])
def test_a_fault_forfeits_its_game_and_no_other(fault, kind, cause, concurrency, tmp_path):
    def faulty(view, rng):
        assert 0 not in view.hand or len(view.legal_moves()) == 1
        return view.legal_moves()[0]

    limit = 0.4 if kind == "timeout" else None
    options = {"move_timeout": limit, "concurrency": concurrency, "out": tmp_path / "results"}
    results = play(mock_bot(f"fault={fault}"), **options)
    (found,) = results.faults
    assert found["kind"] == kind and cause in found["example"] and 0 < found["count"] < 8
    assert found["example"].endswith("its standard error ended: the last words")
    assert results.standings == play(type("Faulty", (), {"act": staticmethod(faulty)})()).standings
    lost = next(record for record in saved_games(options["out"]) if record.forfeit)
    assert cause in dict(lost.notes)[len(lost.moves)]


def test_replies_as_other_languages_write_them_are_read():
    assert play(mock_bot("loose=1")).standings == play(First()).standings


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (mock_bot("fault=start"), "exited with code 1; its standard error ended: no licence file"),
        (mock_bot("start=30"), "no answer within 1 s"),
        ("cmd:no-such-bot --fast", "there is no program 'no-such-bot'"),
        (f"cmd:{ROOT}/README.md", "must be executable"),
        ("cmd:cat", 'lacks the type "ready"'),
        ("cmd:node 'bot.js", "no closing quotation"),
        ("cmd: ", "must be followed by a command"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize(
    "command",
    [
        ["evaluate", "greedy", "--out", "made"],
        slow(["dataset", "--out", "made.npz"]),
        slow(["train", "--steps", "1", *TINY_FLAGS, "--out", "made", "--opponents"]),
        ["play"],
        slow(["serve", "--port", "0"]),
    ],
    ids=lambda words: words[0],
)
def test_a_program_that_cannot_start_stops_the_command(
    source, cause, command, refusal, monkeypatch
):
    if "start=30" in source:
        monkeypatch.setattr("agents.players.programs.protocol.START_SECONDS", 1)
    assert cause in refusal(*command, source) and not os.listdir()


def test_starting_does_not_count_against_a_move():
    assert not play(mock_bot("start=1"), decks=1, move_timeout=0.5).faults


def test_no_shell_runs(tmp_path):
    log = tmp_path / "a $HOME; b+c.log"
    play(f"{mock_bot(f'log={log}')} x=$(touch${{IFS}}{tmp_path}/made)", decks=1)
    assert os.listdir(tmp_path) == [log.name]


def test_one_that_dies_between_questions_is_started_again():
    agent, view = agents.load(mock_bot()), Game(Rules(capture="optional"), 1).view()
    before = {*psutil.Process().children()}
    move = agent.act(view, np.random.default_rng(0))
    (bot,) = (
        each for each in {*psutil.Process().children()} - before if "mock" in str(each.cmdline())
    )
    bot.kill()
    wait_for(lambda: not is_running(bot.pid))
    with pytest.warns(UserWarning, match="ended between two questions.*signal 9"):
        assert agent.act(view, np.random.default_rng(0)) == move


TINY_BOT = """
read -r _; echo $$ >> "$1"; echo '{"type": "ready"}'
while read -r line; do
    case $line in '{"type":"act"'*)
        id=${line#*'"id":'}; echo "{\\"id\\":${id%%,*},\\"move\\":0}";;
    esac
done
"""


def test_many_copies_are_served_without_a_thread_for_each(tmp_path):
    (tmp_path / "bot.sh").write_text(TINY_BOT)
    source = f"cmd:sh {tmp_path}/bot.sh {tmp_path}/pids"
    before, counts = threading.active_count(), []

    class Counting(First):
        def act_batch(self, views, seeds):
            counts.append(threading.active_count() - before)
            return [self.act(view, None) for view in views]

    results = agents.tournament([source, Counting()], decks=30, concurrency=60)
    expected = agents.tournament([First(), First()], decks=30)
    assert not results.faults and results.score_of(0) == expected.score_of(0)
    pids = pids_in(tmp_path / "pids")
    assert len(pids) == 60 and not any(map(is_running, pids)) and max(counts) < 30


def test_its_standard_error_does_not_fill_the_disk(tmp_path):
    noise = 'head -c 2000000 /dev/zero >&2; wc -c < /dev/stderr >> "$1"; id='
    (tmp_path / "bot.sh").write_text(TINY_BOT.replace("id=", noise))
    assert not play(f"cmd:sh {tmp_path}/bot.sh {tmp_path}/log", decks=1).faults
    _, *sizes = (tmp_path / "log").read_text().split()
    assert len(sizes) > 10 and max(map(int, sizes)) <= 2_000_000


def test_it_plays_through_sockets_as_on_windows(monkeypatch):
    expected = play(mock_bot("fault=crash"))
    monkeypatch.setattr("agents.processes.process.unblocked", through_socket)
    assert untimed(play(mock_bot("fault=crash"), concurrency=2)) == untimed(expected)


def pids_in(path):
    return [int(word) for word in path.read_text().split()]


@pytest.mark.parametrize(
    "options", [{"concurrency": 3}, slow({"workers": 2}), {"move_timeout": 0.4}], ids=str
)
def test_its_process_group_ends_with_the_tournament(options, tmp_path):
    fault = "fault=hang" if "move_timeout" in options else "fault=crash"
    agent = agents.load(mock_bot(f"pids={tmp_path}/pids", "stubborn=1", fault))
    assert play(agent, decks=2, **options).faults
    wait_for(lambda: not any(map(is_running, pids_in(tmp_path / "pids"))))


@pytest.mark.slow
def test_on_a_cluster_it_plays_the_same_and_then_ends(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    source = mock_bot(f"pids={tmp_path}/pids", "mixes=1")
    with distributed.LocalCluster(**options, host="127.0.0.1", silence_logs=100) as cluster:
        there = play(source, decks=40, cluster=cluster.scheduler_address, concurrency=2)
        wait_for(lambda: not any(map(is_running, pids_in(tmp_path / "pids"))))
    assert there.standings == play(source, decks=40).standings


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("flags", [[], ["--concurrency", "2"], ["--workers", "2"]], ids=str)
def test_its_process_group_ends_with_a_command_that_is_stopped(ending, flags, tmp_path):
    log, pids = tmp_path / "log", tmp_path / "pids"
    source = mock_bot(f"pids={pids}", f"log={log}", "fault=hang")
    with subprocess.Popen([*OSPREY, "evaluate", source, "greedy", *flags]) as command:
        wait_for(lambda: log.exists() and '"hand":["Ac"' in log.read_text())
        command.send_signal(ending)
    wait_for(lambda: not any(map(is_running, pids_in(pids))))


def test_another_version_is_refused_and_a_log_is_no_change(tmp_path):
    script, log, out = tmp_path / "bot.py", tmp_path / "log", tmp_path / "results"
    original = (ROOT / "tests/agents/players/mock_bot.py").read_text()
    script.write_text(original.replace('options.get("version")', '"1"'))
    source = f"cmd:{sys.executable} {script} log={log}"
    log.touch()
    first = play(source, out=out)
    for _ in range(2):
        assert play(source, out=out).as_dict() == first.as_dict() and messages_in(log)
    script.write_text(original.replace('options.get("version")', '"2"'))
    with pytest.raises(OspreyError, match="version of it '1', not '2'"):
        play(source, out=out)


def test_its_probabilities_give_advice_and_an_exact_best_response():
    agent, view = agents.load(mock_bot("mixes=1")), Game(Rules(capture="optional"), 1).view()
    ranking, unit = agents.advise(agent, view, np.random.default_rng(0))
    assert unit == "probability" and {share for _, share in ranking} == {1 / len(ranking)}
    with warnings.catch_warnings(action="error"):
        score = agents.best_response_score(agent, SIX_CARDS)
    assert score == pytest.approx(agents.best_response_score("random", SIX_CARDS))
    first = agents.from_scorer(lambda rows: 0 * rows[:, 0])
    scores = [agents.best_response_score(each, SIX_CARDS) for each in (mock_bot(), first)]
    assert scores[0] == pytest.approx(scores[1])


def test_a_stored_file_never_starts_one(osprey, refusal, quick_checks, tmp_path):
    log = tmp_path / "log"
    source, flags = mock_bot(f"log={log}"), ["--steps", "1", *TINY_FLAGS]
    assert osprey("train", *flags, "--out", "run", "--opponents", "self", source).code == 0
    assert '"act"' in log.read_text()
    log.unlink()
    (tmp_path / "settings.toml").write_text(f"opponents = [{json.dumps(source)}]")
    assert "--opponents self" in refusal("train", "--resume", "run", "--steps", "9999")
    assert "--opponents" in refusal("train", "--config", "settings.toml")
    assert not log.exists()
    assert osprey("train", "--resume", "run", "--opponents", "self", source).code == 0


@pytest.mark.slow
def test_nor_does_a_stored_sweep(osprey, refusal, quick_checks, tmp_path):
    log = tmp_path / "log"
    vary = ["--vary", f"opponents=greedy;'{mock_bot(f'log={log}')}'"]
    assert osprey("train", "--steps", "1", *TINY_FLAGS, "--out", "sweep", *vary).code == 0
    log.unlink()
    assert "--vary" in refusal("train", "--resume", "sweep")
    assert "--vary" in refusal("train", "--resume", "sweep", "--vary", "opponents=greedy")
    assert not log.exists()


def test_notes_are_stored_and_shown_as_text(osprey):
    source = mock_bot("note=<b>\x1b[2J\nlay As " + "x" * 5000)
    team = agents.partners(agents.load(source), Remembering())
    play(team, Rules(4, 2), decks=1, out="results")
    assert osprey("replay", "results", "--save", "games").code == 0
    record = next(read_records("games"))
    views = [game.view() for game in record.positions()]
    assert record.notes and record == next(saved_games(Path("results")))
    for place, text in record.notes:
        assert len(text) == 4000 and text.endswith(" ".join(names(views[place].hand)))
    shown = osprey("replay", "games").out
    assert shown.count("  > <b>\\x1b[2J\n  > lay As xxx") == len(record.notes)


def test_the_page_shows_no_note_until_the_persons_game_is_over():
    pytest.importorskip("fastapi")
    from agents.web import payloads  # noqa: PLC0415 (an extra)
    from agents.web.lobby import Lobby  # noqa: PLC0415

    lobby, threads = (
        Lobby({"it": agents.load(mock_bot("note=I hold"))}, Rules(), 0),
        threading.active_count(),
    )
    live = lobby.live_game(lobby.start_game(Rules(), ["it"], 0))

    def all_scenes():
        steps = range(live.session.turns + 1)
        return str(
            [
                payloads.of_step(
                    payloads.ShownGame(live.session.walkthrough, {}, live.person), step
                )
                for step in steps
            ]
        )

    while not (game := live.session.game).is_over:
        assert "I hold" not in all_scenes()
        live.session.advance() if game.seat else live.session.play(game.legal_moves()[0])
    assert all_scenes().count("I hold") == len(live.session.record().notes) > 5
    wait_for(lambda: threading.active_count() <= threads)


def test_the_python_bot_passes_its_check_and_beats_random(osprey):
    code, out, _ = osprey("check", PYTHON_BOT)
    assert code == 0 and "It repeats itself" in out and "pike, version 1.0" in out
    assert all(title in out for title in ("crowded", "teams", "several rounds"))
    assert agents.tournament([PYTHON_BOT, "random"], decks=100).score_of(0).low > 0.5


def test_the_javascript_bot_plays_as_the_python_one():
    if not shutil.which("node"):
        assert not os.environ.get("OSPREY_NEEDS_NODE"), "Node.js is not installed"
        pytest.skip("the JavaScript bot needs Node.js on the PATH")
    first, second = (
        play(each, decks=30) for each in (f"cmd:node {ROOT}/examples/bot.js", PYTHON_BOT)
    )
    assert not first.faults and untimed(first) == untimed(second)


@pytest.mark.parametrize(
    ("fault", "words"),
    [("illegal", "Your hand: Ac"), ("teams", "I play alone"), ("end", "what is an end?")],
)
def test_check_says_what_is_wrong(fault, words, osprey):
    code, out, err = osprey("check", mock_bot(f"fault={fault}"))
    assert code == 1 and words in out and "failed on" in err and "No fault" not in out


def test_check_varies_only_what_is_not_given(osprey):
    code, out, _ = osprey("check", mock_bot("fault=teams"), "--players", "3", "--json")
    assert code == 0 and {each["rules"]["players"] for each in json.loads(out)["trials"]} == {3}


@pytest.mark.slow
def test_check_finds_a_fickle_agent_and_a_failing_batch(osprey, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import random\n"
        "class Mine:\n"
        "    def act(self, view, rng): return random.choice(view.legal_moves())\n"
        "    def act_batch(self, views, seeds): (view,) = views; return [self.act(view, None)]\n"
    )
    code, out, err = osprey("check", "py:mine.py:Mine")
    assert code == 1 and "does not repeat itself" in out and "failed on a batch" in err
