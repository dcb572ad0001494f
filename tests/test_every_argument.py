"""Each argument of each public function, and each flag, is given wrong values in a good call.

A wrong argument must be refused in one line. Random junk and odd flags may be right by chance, so
they must work or be refused. `cluster` and `--host` name machines, so they are left out.
"""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator

import numpy as np
import pytest
from hypothesis import given, settings

import agents
import osprey_env
from agents import statistics
from agents.cli.main import COMMANDS
from osprey_env import Game, Move, Record, Rules, Tables, Views, osprey_v0, text
from osprey_env.envs.single_agent import OspreyGymEnv, OspreyVectorEnv
from tests.agents.training.runs import TINY, TINY_FLAGS
from tests.helpers import EXAMPLE_GAMES, SAMPLES, slow
from tests.junk import JUNK, working_or_refusing

pytestmark = [pytest.mark.usefixtures("quick_checks"), pytest.mark.filterwarnings("ignore")]

SIX_CARDS = Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d", table_size=0)
SCRATCH = tempfile.TemporaryDirectory()  # A review writes beside the file that it reads.
MINI_GAME = shutil.copy(SAMPLES / "records-3.jsonl", SCRATCH.name)
MATRIX = [[0.5, 0.6], [0.4, 0.5]]
ODD_VALUES = {
    "None": None,
    "-1": -1,
    "1.5": 1.5,
    "NaN": float("nan"),
    "a huge number": 10**400,
    "no text": "",
    "a path": "~data_/x",
    "a null": "\0",
    "bytes": b"x",
    "a nested list": [[]],
    "no settings": {},
    "an object": object(),
    "a matrix": np.zeros((2, 2)),
}
_LOADED = ["no text", "a path", "a null"]  # `train` refuses these when it loads what they name.
# Each odd value is wrong everywhere, except as listed here, and None where it is the default.
RIGHT_VALUES = {
    "cards": {"text": ["no text"]},
    "legal_moves": {"hand": ["no text"], "table": ["no text"], "variant": ["no settings"]},
    "Rules": {"variant": ["no settings"]},
    "grade": {"reply": ["None", *_LOADED]},
    "TextGame": {"rules": ["no settings"]},
    "Move": {"captured": ["no text"]},
    "Game.from_position": {"rules": ["None"]},
    "Tables": {"rules": ["None"]},
    "osprey_v0.env": {"rules": ["no settings"]},
    "osprey_v0.parallel_env": {"rules": ["no settings"]},
    "raw_env.reset": {"options": ["no settings"]},
    "OspreyGymEnv": {"rules": ["no settings"]},
    "OspreyGymEnv.reset": {"options": ["no settings"]},
    "OspreyVectorEnv": {"rules": ["no settings"]},
    "OspreyVectorEnv.reset": {"options": ["no settings"]},
    "OspreyVecEnv": {"rules": ["None"]},
    "MoveScorerPolicy": {"estimate_gain": ["-1", "1.5"]},
    "TrainConfig": {
        "variant": ["no settings"],
        "minutes": ["1.5"],
        "init": _LOADED,
        "device": _LOADED,
        "learning_rate": ["1.5"],
        "entropy": ["1.5"],
        "value_weight": ["1.5"],
        "kl_weight": ["1.5"],
        "clip_range": ["1.5"],
        "estimate_gain": ["1.5"],
    },
    "Results.score_of": {"entrant": ["-1"]},
    "benchmark": {"name": ["a path", "a null"], "out": ["a path"]},
    "compare": {"figure": ["a path"]},
    "solve": {"out": ["a path"]},
    "Solution.save": {"path": ["a path"]},
    "tournament": {"move_timeout": ["1.5"], "out": ["a path"]},
    "train": {"out": ["a path"], "command": ["no text", "a path", "a null"]},
    "bradley_terry": {"covariance": ["a matrix"]},
    "head_to_head": {"wins": ["a matrix"]},
    "mean_interval": {"low": ["-1"], "high": ["1.5"]},
    "nash_average": {"matrix": ["a matrix"]},
}


def game():
    return Game(seed=0)


def tables():
    return Tables(Rules(), 2, seed=0)


def rng():
    return np.random.default_rng(0)


def results():
    return agents.open_results(SAMPLES / "results-1.sqlite")


def greedy():
    return agents.load("greedy")


def reset(env):
    env.reset(seed=0)
    return env


def scorer_arguments():
    env = agents.OspreyVecEnv(Rules(), 1)
    return env.observation_space, env.action_space, lambda _: 0


def openspiel_game():
    pyspiel = pytest.importorskip("pyspiel")
    importlib.import_module("osprey_env.openspiel")
    return pyspiel.load_game("python_osprey")


call = functools.partial
CALLS = {  # Each makes a call that works.
    "card": lambda: call(osprey_env.card, "As"),
    "cards": lambda: call(osprey_env.cards, "As"),
    "card_name": lambda: call(osprey_env.card_name, 0),
    "feature_names": lambda: call(osprey_env.feature_names),
    "legal_moves": lambda: call(osprey_env.legal_moves, "As", "Ad"),
    "read_records": lambda: call(osprey_env.read_records, SAMPLES / "records-1.jsonl"),
    "records_to_arrays": lambda: call(osprey_env.records_to_arrays, [game()]),
    "split_observation": lambda: call(osprey_env.split_observation, game().observe().observation),
    "write_records": lambda: call(osprey_env.write_records, "games", [game()]),
    "Rules": lambda: call(Rules),
    "Rules.from_file": lambda: call(Rules.from_file, EXAMPLE_GAMES[0]),
    "View.from_dict": lambda: call(
        osprey_env.View.from_dict, osprey_env.Game(seed=0).view().as_dict()
    ),
    "question": lambda: call(text.question, osprey_env.Game(seed=0).view()),
    "grade": lambda: call(text.grade, "1", {"moves": ["lay Ac", "lay 2c"], "values": [0, 1]}),
    "TextGame": lambda: call(text.TextGame, Rules(4, 2), "greedy"),
    "TextGame.reset": lambda: call(text.TextGame().reset),
    "graded_positions": lambda: call(agents.graded_positions, Rules(variant="scopa"), 1),
    "Rules.side_of": lambda: call(Rules().side_of, 0),
    "Move": lambda: call(Move, "As"),
    "Move.parse": lambda: call(Move.parse, "lay As"),
    "Record.of": lambda: call(Record.of, game()),
    "Game": lambda: call(Game),
    "Game.from_position": lambda: call(
        Game.from_position, Rules(), ["8d 3d Kd Kh", "Jc Jd Jh"], "Qh Qs 9d 9h 10h"
    ),
    "Game.view": lambda: call(game().view),
    "Game.observe": lambda: call(game().observe),
    "Game.play": lambda: call(game().play, game().legal_moves()[0]),
    "Game.spell": lambda: call(game().spell, game().legal_moves()[0]),
    "Game.step": lambda: call(game().step, game().action_mask().argmax()),
    "Game.rewards": lambda: call(game().rewards),
    "View.sample": lambda: call(game().view().sample, rng()),
    "Views.of": lambda: call(Views.of, [game().view()]),
    "Views.legal_moves": lambda: call(tables().views([0]).legal_moves),
    "MoveBatch.features": lambda: call(tables().legal_moves().features),
    "MoveBatch.card_inputs": lambda: call(tables().legal_moves().card_inputs),
    "MoveBatch.best": lambda: call((moves := tables().legal_moves()).best, np.zeros(len(moves))),
    "Tables": lambda: call(Tables, Rules(), 2),
    "Tables.observe": lambda: call(tables().observe),
    "Tables.history": lambda: call(tables().history),
    "Tables.full_state": lambda: call(tables().full_state),
    "Tables.step": lambda: call(tables().step, [-1, -1]),
    "Tables.advance": lambda: call(tables().advance, [-1, -1]),
    "Tables.choose": lambda: call(tables().choose, [0, 0]),
    "Tables.random_actions": lambda: call(tables().random_actions, rng()),
    "Tables.views": lambda: call(tables().views, [0]),
    "Tables.play": lambda: call(tables().play, [0], tables().game(0).legal_moves()[:1]),
    "Views.sample": lambda: call(tables().views([0]).sample, [1], 2),
    "Tables.play_out": lambda: call(tables().play_out, greedy(), rng()),
    "Tables.restart": lambda: call(tables().restart, [0], [5]),
    "Tables.game": lambda: call(tables().game, 0),
    "osprey_v0.env": lambda: call(osprey_v0.env),
    "osprey_v0.parallel_env": lambda: call(osprey_v0.parallel_env),
    "raw_env.reset": lambda: call(osprey_v0.raw_env().reset),
    "raw_env.step": lambda: call(reset(osprey_v0.raw_env(on_illegal="forfeit")).step, 0),
    "OspreyGymEnv": lambda: call(OspreyGymEnv),
    "OspreyGymEnv.reset": lambda: call(OspreyGymEnv().reset),
    "OspreyGymEnv.step": lambda: call(reset(OspreyGymEnv()).step, 0),
    "OspreyVectorEnv": lambda: call(OspreyVectorEnv),
    "OspreyVectorEnv.reset": lambda: call(OspreyVectorEnv().reset),
    "OspreyVectorEnv.step": lambda: call(reset(OspreyVectorEnv()).step, [0]),
    "OspreyVecEnv": lambda: call(agents.OspreyVecEnv, Rules(), 1),
    "MoveScorerPolicy": lambda: call(agents.MoveScorerPolicy, *scorer_arguments()),
    "TrainConfig": lambda: call(agents.TrainConfig),
    "Results.score_of": lambda: call(results().score_of, 0),
    "Results.difference": lambda: call(results().difference, *results().names[:2]),
    "act": lambda: call(greedy().act, game().view(), rng()),
    "act_batch": lambda: call(greedy().act_batch, tables().views([0]), [0]),
    "probabilities": lambda: call(greedy().probabilities, game().view()),
    "advise": lambda: call(agents.advise, greedy(), game().view(), rng()),
    "benchmark": lambda: call(agents.benchmark, "greedy", "duel"),
    "task": lambda: call(agents.task, "duel"),
    "Task.start": lambda: call(agents.task("duel").start),
    "TaskRun.tables": lambda: call(agents.task("duel").start().tables, 2),
    "TaskRun.save": lambda: call(agents.task("duel").start().save, "greedy"),
    "best_response_score": lambda: call(agents.best_response_score, "greedy", SIX_CARDS),
    "checkpoints": lambda: call(agents.checkpoints, SAMPLES / "run-2-unfinished"),
    "compare": lambda: call(agents.compare, [SAMPLES / "run-2"], decks=2),
    "from_openspiel": lambda: call(
        agents.from_openspiel, agents.to_openspiel("greedy", openspiel_game())
    ),
    "to_openspiel": lambda: call(agents.to_openspiel, "greedy", openspiel_game()),
    "from_policy": lambda: call(agents.from_policy, max),
    "from_scorer": lambda: call(agents.from_scorer, max),
    "from_text": lambda: call(agents.from_text, str),
    "load": lambda: call(agents.load, "greedy"),
    "open_results": lambda: call(agents.open_results, SAMPLES / "results-1.sqlite"),
    "partners": lambda: call(lambda first: agents.partners(first, greedy()), greedy()),
    "review": lambda: call(agents.review, MINI_GAME, agents.load("nash")),
    "solve": lambda: call(agents.solve, SIX_CARDS),
    "Solution.save": lambda: call(agents.solve(SIX_CARDS).save, "solution"),
    "tournament": lambda: call(agents.tournament, ["random", "greedy"], decks=1),
    "train": lambda: call(agents.train, dataclasses.replace(TINY, steps=1), "run"),
    "write_report": lambda: call(agents.write_report, results(), "report.html"),
    "bradley_terry": lambda: call(statistics.bradley_terry, MATRIX),
    "head_to_head": lambda: call(statistics.head_to_head, MATRIX),
    "mean_interval": lambda: call(statistics.mean_interval, [0, 1, 1]),
    "nash_average": lambda: call(statistics.nash_average, MATRIX),
    "verdict": lambda: call(statistics.verdict, statistics.Evidence()),
    "weigh": lambda: call(statistics.weigh, statistics.Evidence(), [0.5]),
}
SLOW_CALLS = {"train", "benchmark", "compare", "write_report", "MoveScorerPolicy"}


def test_every_public_function_has_a_call():
    modules = osprey_env, agents, statistics
    functions = {
        name for each in modules for name in each.__all__ if inspect.isfunction(getattr(each, name))
    }
    assert functions <= CALLS.keys()


@contextlib.contextmanager
def in_an_empty_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def call_with(name, changes):
    good = CALLS[name]()
    arguments = inspect.signature(good.func).bind(*good.args, **good.keywords).arguments
    with in_an_empty_folder():
        result = good.func(**arguments | changes)
        return list(result) if isinstance(result, Iterator) else result


def is_safe(parameter, value):
    """It must not leave the folder, or start dozens of processes."""
    if parameter in ("workers", "threads", "concurrency") and isinstance(value, int | np.ndarray):
        return (
            np.ndim(value)
            or not np.issubdtype(np.asarray(value).dtype, np.integer)
            or not 1 < value <= 1024
        )
    return not (
        isinstance(value, str)
        and (os.path.isabs(value) or ".." in value or value.startswith("~/") or value == "~")
    )


def parameters_of(name):
    parameters = inspect.signature(CALLS[name]().func).parameters.values()
    return [each for each in parameters if each.kind != each.VAR_KEYWORD and each.name != "cluster"]


def is_accepted(name, parameter, value):
    with working_or_refusing():
        try:
            call_with(name, {parameter: value})
        except Exception as error:
            error.add_note(f"The parameter was {parameter}.")
            raise
        return True
    return False


@pytest.mark.parametrize("name", [slow(name) if name in SLOW_CALLS else name for name in CALLS])
def test_a_wrong_argument_is_refused_in_one_line(name):
    call_with(name, {})
    accepted = {}
    for parameter, (label, value) in itertools.product(parameters_of(name), ODD_VALUES.items()):
        is_default = value is None and parameter.default is None
        if not is_default and is_accepted(name, parameter.name, value):
            accepted.setdefault(parameter.name, []).append(label)
    assert accepted == RIGHT_VALUES.get(name, {})


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_a_random_argument_works_or_is_refused_in_one_line(name):
    parameters = [each.name for each in parameters_of(name)]

    @settings(max_examples=30)
    @given(JUNK)
    def check(value):
        for parameter in parameters:
            if is_safe(parameter, value):
                is_accepted(name, parameter, value)

    check()


TRAINING = ["--steps", "1", *TINY_FLAGS]
COMMAND_LINES = {  # Each works.
    "train": TRAINING,
    "evaluate": ["random", "greedy", "--decks", "1"],
    "check": ["greedy", "--players", "2", "--rounds", "1", "--capture", "forced"],
    "report": [SAMPLES / "results-1.sqlite"],
    "review": [MINI_GAME, "--adviser", "nash"],
    "compare": [SAMPLES / "run-2", "--decks", "2", "--figure", "curves"],
    "benchmark": ["greedy", "--task", "duel"],
    "dataset": ["greedy", "--games", "1", "--out", "games.npz"],
    "exploit": ["greedy", "--decks", "1", *TRAINING],
    "solve": ["--variant", "mini", "--cards", "Ac Ad 2c 2d 3c 3d", "--table-size", "0"],
    "play": ["greedy", "--adviser", "greedy"],
    "advise": ["--hand", "As", "--adviser", "greedy"],
    "replay": [SAMPLES / "records-1.jsonl"],
    "serve": ["greedy", "--port", "0"],
    "openenv": ["--port", "0"],
}
WRONG_WORDS = ["", "-1", "nan", "1e400", "9" * 5000, "~data_/x", "a\nb", "é" * 300, "\udcff", "py:"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("share", [0.03, slow(0.3)])
def test_a_wrong_flag_is_refused_in_one_line(command, share, osprey, monkeypatch):
    if command in ("serve", "openenv"):
        pytest.importorskip("openenv" if command == "openenv" else "fastapi")
        monkeypatch.setattr(
            pytest.importorskip("uvicorn").Server, "run", lambda _, held: held[0].close()
        )
        monkeypatch.setattr("agents.web.lobby.Lobby.warm_up", lambda _: None)
    monkeypatch.setattr("agents.cli.compare.draw", lambda *_: None)
    monkeypatch.setattr("agents.analysis.benchmark.report.draw", lambda *_: None)
    fields = dataclasses.fields(importlib.import_module(f"agents.cli.{command}").Options)
    fields = [each for each in fields if each.init and each.name not in ("cluster", "host")]
    good, generator = COMMAND_LINES[command], rng()
    cases = [case for case in itertools.product(fields, WRONG_WORDS) if generator.random() < share]
    with in_an_empty_folder():
        assert osprey(command, *good, typed="q\n").code == 0
    for field, word in cases:
        is_positional = field.metadata.get("is_positional")
        words = (
            [word, *good[not str(good[0]).startswith("--") :]]
            if is_positional
            else [*good, f"--{field.name}={word}"]
        )
        with in_an_empty_folder():
            try:
                code, _, err = osprey(command, *words, typed="q\n")
            except Exception as error:
                error.add_note(f"{field.name} was {word[:20]!r}.")
                raise
        assert code == 0 or (err.count("\n") == 1 and len(err) < 1000), (
            field.name,
            word[:20],
            err[:300],
        )
