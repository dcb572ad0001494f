"""Wrong input of any kind works or raises OspreyError. Any other exception, or a crash, fails."""

import dataclasses
import json
import resource
import shutil

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import agents
from agents import MoveScorerPolicy
from agents.arena.results.saved_games import saved_games
from agents.interactive.position import Position
from agents.training.config import read_config
from agents.training.loop.trainer import Trainer, WorkerInit
from agents.training.loop.worker_group import WorkerGroup
from agents.training.storage.saved_state import read_state
from osprey_env import Game, Move, OspreyError, Rules, Tables, legal_moves, osprey_v0, read_records
from osprey_env.support.settings import read_settings, validated
from tests.helpers import SAMPLES, after, messages, run_python, slow
from tests.junk import JSON, JUNK, working_or_refusing

# `test_every_argument.py` tries one wrong argument at a time. These are wrong in pairs, or inside
# an argument or an answer.
ENTRIES = {
    "Move": Move,
    "Rules": lambda a, b: Rules(a, b),
    "legal_moves": legal_moves,
    "from_position": lambda a, b: Game.from_position(Rules(), a, b),
    "play a move": lambda a, b: Game(seed=0).play(Move(a, b)),
    "Tables.restart": lambda a, b: Tables(Rules(), 2).restart(a, b),
    "Tables.play": lambda a, b: Tables(Rules(), 2).play(a, b),
    "env.reset": lambda a, b: osprey_v0.raw_env().reset(a, {"deck": b}),
    "cross-play": lambda a, b: agents.tournament(
        ["random"] * 2, Rules(4, 2), decks=1, schedule="cross-play", against=a
    ),
    "partners": agents.partners,
    "mean_interval": agents.statistics.mean_interval,
    "verdict": lambda a, b: agents.statistics.verdict(agents.statistics.Evidence(a)),
    "load options": lambda a, b: agents.load(
        f"ismcts:exploration={a if isinstance(a, str | float) else 1}"
    ),
    "from_policy": lambda a, b: agents.from_policy(lambda *_: a).act(
        Game(seed=0).view(), np.random.default_rng()
    ),
}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("examples", [8, slow(60)])
def test_every_public_entry(examples, entry, tmp_path, monkeypatch):
    @settings(max_examples=examples)
    @given(first=JUNK, second=JUNK)
    def check(first, second):
        assume(not (isinstance(first, str) and {*first} & {*"/~"}))  # Stay in that folder.
        with working_or_refusing():
            ENTRIES[entry](first, second)

    monkeypatch.chdir(tmp_path)
    check()


@pytest.fixture(scope="module")
def policy():
    env = agents.OspreyVecEnv(Rules(), 1)
    return MoveScorerPolicy(env.observation_space, env.action_space, lambda _: 0)


@settings(max_examples=300)
@given(
    changes=st.dictionaries(
        st.integers(0, len(Game(seed=0).observe().observation) - 1) | st.integers(-50, -1),
        st.integers(-128, 127) | st.integers(0, 7),
        max_size=4,
    )
)
def test_damaged_observations(policy, changes):
    row = after(Rules(3), 0, 20).observe().observation
    row[list(changes)] = list(changes.values())
    with working_or_refusing():
        assert policy.predict_values(policy.obs_to_tensor({"observation": row})[0]).isfinite().all()


def test_the_move_scorer_refuses_to_be_traced(policy):
    rows = policy.obs_to_tensor({"observation": Game(seed=0).observe().observation})[0]
    with pytest.raises(OspreyError, match="cannot be traced"):
        torch.jit.trace(policy, (rows,))


def test_a_mini_pack_that_is_too_large_is_told_to_lose_cards():
    with pytest.raises(OspreyError, match="Try fewer cards"):
        agents.best_response_score("random", Rules(variant="mini", cards=range(28)))


def resumed(path):
    trainer = Trainer(WorkerInit(read_config(path.parent), saved=read_state(path)), WorkerGroup())
    tensors = {name: tensor.tolist() for name, tensor in trainer.learner.state_dict().items()}
    return tensors, [member.network and member.network.digest for member in trainer.league.members]


def games_of(records):
    return [(record.decks, record.moves, record.points) for record in records]


def results_of(path):
    figures = [(row.score, row.margin) for row in agents.open_results(path).standings]
    return figures, games_of(saved_games(path))


# What must not change unnoticed. A name or a note may.
ESSENCES = {
    "records-1.jsonl": lambda path: games_of(read_records(path)),
    "agent-1-mlp.safetensors": lambda path: agents.load(path).weights_hash,
    "run-1/agent.safetensors": lambda path: agents.load(path).weights_hash,
    "run-1/state.safetensors": resumed,
    "results-1.sqlite": results_of,
}


def damaged(whole):
    """The content, cut short or with one byte changed. Half the changes fall in the header."""
    rng, written = np.random.default_rng(0), np.flatnonzero(np.frombuffer(whole, np.uint8))
    for trial in range(120):
        at = rng.choice(written[: 1500 if trial % 2 else None])
        changed = bytes([whole[at] ^ (1 if trial % 3 else rng.integers(1, 256))])
        yield whole[:at] if trial % 4 == 0 else whole[:at] + changed + whole[at + 1 :]


@pytest.mark.parametrize("name", ESSENCES)
def test_a_damaged_file_is_refused_or_reads_as_it_did(name, tmp_path):
    path = shutil.copytree(SAMPLES, tmp_path / "samples") / name
    essence = ESSENCES[name](path)
    for content in damaged(path.read_bytes()):
        path.write_bytes(content)
        with working_or_refusing():
            assert ESSENCES[name](path) == essence


def test_a_damaged_run_description_is_refused_or_reads_as_it_is_written(tmp_path):
    path = tmp_path / "run.json"  # People may edit it, so it has no checksum.
    for content in damaged((SAMPLES / "run-1" / "run.json").read_bytes()):
        path.write_bytes(content)
        with working_or_refusing():
            config = json.loads(json.dumps(vars(read_config(tmp_path))))
            assert json.loads(content.decode(errors="replace"))["config"].items() <= config.items()


def test_a_changed_weight_is_noticed(tmp_path):
    content = bytearray((SAMPLES / "run-1" / "agent.safetensors").read_bytes())
    content[-7] ^= 1
    (tmp_path / "agent").write_bytes(content)
    with pytest.raises(OspreyError, match="checksum"):
        agents.load(tmp_path / "agent")


@pytest.mark.parametrize("kind", [Position, agents.TrainConfig])
@settings(max_examples=200)
@given(data=st.data())
def test_settings_of_any_type(kind, data):
    names = st.sampled_from([field.name for field in dataclasses.fields(kind)])
    settings = data.draw(st.dictionaries(names, JSON, max_size=2))
    with working_or_refusing():
        made = validated(kind, {"hand": "As 2s"} | settings if kind is Position else settings)
        if kind is Position:
            made.view(np.random.default_rng(0))


@settings(max_examples=200)
@given(name=st.sampled_from(agents.TrainConfig.__match_args__), value=JUNK)
def test_a_config_that_is_accepted_can_be_stored(name, value):
    with working_or_refusing():
        config = agents.TrainConfig(**{name: value})
        assert validated(agents.TrainConfig, json.loads(json.dumps(vars(config)))) == config


@given(data=st.data())
def test_records_with_fields_of_any_type(data, tmp_path):
    record = json.loads((SAMPLES / "records-1.jsonl").read_text().splitlines()[0])
    record[data.draw(st.sampled_from(sorted(record)))] = data.draw(JSON)
    (tmp_path / "games.jsonl").write_text(json.dumps(record))
    with working_or_refusing():
        list(read_records(tmp_path / "games.jsonl"))


@given(content=st.binary(max_size=30) | st.text("a=[]{}'\".1-:\n", max_size=30).map(str.encode))
def test_settings_files_of_any_bytes(content, tmp_path):
    (tmp_path / "settings").write_bytes(content)
    with working_or_refusing():
        validated(Position, read_settings(tmp_path / "settings"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_settings_file_saved_on_windows_is_read(encoding, tmp_path):
    text = "# Caf\xe9\r\n\r\nhand-size = 3\r\nvariant = 'scopa'\r\n"
    (tmp_path / "settings").write_bytes(text.encode(encoding))
    assert read_settings(tmp_path / "settings") == {"hand_size": 3, "variant": "scopa"}


PAST_A_LIMIT = {
    "advise huge": "limit of 1,000,000 bytes",
    "advise deep.json": "nested deeper",
    "advise deep.toml": "nested deeper",
    "advise dotted.toml": "nested deeper",
    "advise hidden.toml": "nested deeper",
    "advise many.toml": "limit of 2,000 dots",
    "train --config deep.toml": "nested deeper",
    "replay huge": "limit of 4,000,000 characters",
    "replay deep.json": "nested deeper",
    "evaluate huge greedy": "limit of 256,000,000 bytes",
    "evaluate" + " greedy" * 257: "from 2 to 256",
    "evaluate greedy greedy --rounds 1001": "from 1 to 1,000",
    "evaluate greedy greedy --decks 1000000001": "from 1 to 1,000,000,000",
    "evaluate greedy search:worlds=1000001": "from 1 to 1,000,000",
    "train --tables 2000000": "tables must be",
}


@pytest.mark.slow
def test_input_past_a_limit_is_refused_under_a_2_gb_cap(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(3 * 10**9)
    (tmp_path / "deep.json").write_text("[" * 400_000)
    (tmp_path / "deep.toml").write_text("a = " + "[" * 400_000)
    (tmp_path / "dotted.toml").write_text("a." * 400_000 + "a = 1")
    (tmp_path / "many.toml").write_text("".join(f"k{n}{'.a' * 30}=1\n" for n in range(9000)))
    (tmp_path / "hidden.toml").write_text("x=['''\n#''',{a" + '."a"' * 99_000 + "=1}]")
    code = f"""
from agents.cli.main import main
from osprey_env import OspreyError, Rules, Tables
assert all(main(command.split()) == 1 for command in {list(PAST_A_LIMIT)})
for count in (10_000_001, 10_000_000):
    try:
        Tables(Rules(), count)
    except OspreyError as error:
        print(error)
"""
    done = run_python(
        code,
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2),
    )
    for line, cause in zip(messages(done.stderr), PAST_A_LIMIT.values(), strict=True):
        assert cause in line
    assert "from 1 to 10,000,000" in done.stdout and "need 4.9 GB" in done.stdout
