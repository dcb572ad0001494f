"""Wrong input of any kind works or raises OspreyError. Any other exception, or a crash, fails."""

import contextlib
import dataclasses
import json
import resource
import shutil

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import agents
from agents.arena.results.saved_games import saved_games
from agents.interactive.position import Position
from agents.training.config import read_config
from agents.training.loop.trainer import Briefing, Trainer
from agents.training.policy import MoveScorerPolicy
from agents.training.storage.saved_state import read_state
from agents.training.team import Team
from osprey_env import (
    Game,
    Move,
    OspreyError,
    Record,
    Rules,
    Tables,
    Views,
    card,
    card_name,
    cards,
    feature_names,
    legal_moves,
    osprey_v0,
    read_records,
    records_to_arrays,
    split_observation,
    write_records,
)
from osprey_env.engine.encoding import OBSERVATION_SIZE
from osprey_env.support.settings import read_settings, validated
from tests.helpers import SAMPLES, after, messages, run_python

EDGES = st.sampled_from([-(2**63), -2, -1, 51, 52, 64, 2**31, 2**63, 2**64, 10**400])
PLAIN = st.none() | st.booleans() | st.integers(-3, 60) | st.floats() | st.text(max_size=5)
JSON = st.recursive(
    PLAIN | st.sampled_from(["As", "As 2c", "lay As", "forced", 2**70]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=6,
)
ARRAYS = arrays.arrays(
    st.sampled_from(["i1", ">i8", "u8", "f4", "?", "U2"]),
    st.sampled_from([(), (0,), (1,), (2,), (2, 2), (52,)]),
)
JUNK = (
    JSON
    | EDGES
    | ARRAYS
    | st.lists(EDGES | st.integers(-2, 53), min_size=2, max_size=2)
    | st.binary(max_size=3)
)

ENTRIES = {
    "card": lambda a, b: card(a),
    "cards": lambda a, b: cards(a),
    "card_name": lambda a, b: card_name(a),
    "Move": Move,
    "Move.parse": lambda a, b: Move.parse(a),
    "Rules": lambda a, b: Rules(a, b),
    "Rules length": lambda a, b: Rules(capture=a) if b is None else Rules(target=b),
    "legal_moves": legal_moves,
    "Game": Game,
    "Game seed": lambda a, b: Game(seed=a, deck_number=b),
    "Game deck": lambda a, b: Game(deck=a) if b is None else Game(dealer=b),
    "from_position": lambda a, b: Game.from_position(Rules(), a, b),
    "from_position piles": lambda a, b: Game.from_position(
        Rules(), ["As", "2s"], "", piles=a, pack=b
    ),
    "play": lambda a, b: Game(seed=0).play(a),
    "play a move": lambda a, b: Game(seed=0).play(Move(a, b)),
    "spell": lambda a, b: Game(seed=0).spell(a),
    "step": lambda a, b: Game(seed=0).step(a),
    "view": lambda a, b: Game(seed=0).view(a),
    "observe": lambda a, b: Game(seed=0).observe(a),
    "rewards": lambda a, b: Game(seed=0).rewards(a),
    "sample": lambda a, b: Game(seed=0).view().sample(a),
    "split_observation": lambda a, b: split_observation(a),
    "Views.of": lambda a, b: Views.of(a),
    "Tables": lambda a, b: Tables(a, b),
    "Tables options": lambda a, b: Tables(Rules(), 2, a, threads=b),
    "Tables.step": lambda a, b: Tables(Rules(), 2).step(a),
    "Tables.choose": lambda a, b: Tables(Rules(), 2, skip_forced=b is None).choose(a),
    "Tables.history": lambda a, b: Tables(Rules(), 2).history(a),
    "Tables.full_state": lambda a, b: Tables(Rules(), 2).full_state(a),
    "MoveBatch.best": lambda a, b: Tables(Rules(), 1, seed=1).legal_moves().best(a),
    "feature_names": lambda a, b: feature_names(a),
    "layouts": lambda a, b: osprey_v0.env(actions=a) if b is None else osprey_v0.env(history=b),
    "Tables.observe": lambda a, b: Tables(Rules(), 2).observe(a),
    "Tables.restart": lambda a, b: Tables(Rules(), 2).restart(a, b),
    "Tables.views": lambda a, b: Tables(Rules(), 2).views(a),
    "Tables.play": lambda a, b: Tables(Rules(), 2).play(a, b),
    "Tables.game": lambda a, b: Tables(Rules(), 2).game(a),
    "env.reset": lambda a, b: osprey_v0.raw_env().reset(a, {"deck": b}),
    "env options": lambda a, b: osprey_v0.raw_env(a, info_mask=True).reset(options=b),
    "env arguments": lambda a, b: osprey_v0.env(render_mode=a, on_illegal=b),
    "OspreyVecEnv": lambda a, b: agents.OspreyVecEnv(Rules(), 1, opponent=a, seat=b),
    "Tables autoreset": lambda a, b: Tables(Rules(), 1, autoreset=a),
    "Record.of": lambda a, b: Record.of(Game(), a),
    "write_records": lambda a, b: write_records("games", a, append=bool(b is None)),
    "write_records path": lambda a, b: write_records(a, Game(), append=b),
    "read_records": lambda a, b: list(read_records(a)),
    "records_to_arrays": lambda a, b: records_to_arrays(a),
    "advise": lambda a, b: agents.advise(agents.load("greedy"), Game().view(), a),
    "tournament": lambda a, b: agents.tournament(a, b),
    "tournament options": lambda a, b: agents.tournament(["random"] * 2, decks=1, out=a, level=b),
    "tournament more": lambda a, b: agents.tournament(
        ["random"] * 2, decks=1, schedule=a, progress=b
    ),
    "cross-play": lambda a, b: agents.tournament(
        ["random"] * 2, Rules(4, 2), decks=1, schedule="cross-play", against=a
    ),
    "partners": agents.partners,
    "compare": agents.compare,
    "compare options": lambda a, b: agents.compare([SAMPLES / "run-2"], against=a, decks=2, seed=b),
    "until_decided": lambda a, b: agents.tournament(["random"] * 2, decks=1, until_decided=a),
    "checkpoints": lambda a, b: agents.checkpoints(a),
    "open_results": lambda a, b: agents.open_results(a),
    "write_report": agents.write_report,
    "train": agents.train,
    "mean_interval": agents.statistics.mean_interval,
    "head_to_head": lambda a, b: agents.statistics.head_to_head(a),
    "bradley_terry": lambda a, b: agents.statistics.bradley_terry([[0, 1], [1, 0]], a),
    "nash_average": lambda a, b: agents.statistics.nash_average(a),
    "weigh": lambda a, b: agents.statistics.weigh(agents.statistics.Evidence(), a),
    "verdict": lambda a, b: agents.statistics.verdict(agents.statistics.Evidence(a)),
    "load": lambda a, b: agents.load(a),
    "load options": lambda a, b: agents.load(
        f"ismcts:exploration={a if isinstance(a, str | float) else 1}"
    ),
    "act": lambda a, b: agents.load("expert").act(a, b),
    "act_batch": lambda a, b: agents.load("expert").act_batch(Tables(Rules(), 2).views([0, 1]), a),
    "from_policy": lambda a, b: agents.from_policy(lambda *_: a).act(
        Game(seed=0).view(), np.random.default_rng()
    ),
}


@contextlib.contextmanager
def working_or_refusing():
    try:
        yield
    except OspreyError as error:
        assert "\n" not in str(error) and 0 < len(str(error)) < 1000


@pytest.mark.parametrize("entry", ENTRIES)
@settings(max_examples=60)
@given(first=JUNK, second=JUNK)
def test_every_public_entry(entry, first, second, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assume(not (isinstance(first, str) and {*first} & {*"/~"}))  # Stay in that folder.
    with working_or_refusing():
        ENTRIES[entry](first, second)


@pytest.fixture(scope="module")
def policy():
    env = agents.OspreyVecEnv(Rules(), 1)
    return MoveScorerPolicy(env.observation_space, env.action_space, lambda _: 0)


@settings(max_examples=300)
@given(
    changes=st.dictionaries(
        st.integers(0, OBSERVATION_SIZE - 1) | st.integers(-50, -1),
        st.integers(-128, 127) | st.integers(0, 7),
        max_size=4,
    )
)
def test_damaged_observations(policy, changes):
    row = after(Rules(3), 0, 20).observe().observation
    row[list(changes)] = list(changes.values())
    with working_or_refusing():
        assert policy.predict_values(policy.obs_to_tensor({"observation": row})[0]).isfinite().all()


def resumed(path):
    trainer = Trainer(Briefing(read_config(path.parent), saved=read_state(path)), Team())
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
