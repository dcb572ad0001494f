import dataclasses
import itertools
import json
import re
import resource
import shutil
import signal

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import agents
from agents.arena.running.executors import Pool
from agents.players.networks.forward_pass import MAX_WIDTH
from agents.players.networks.tensor_file import MAX_FILE_BYTES
from agents.run_files import checkpoints_of, steps_of
from agents.training.config import MAX_PAST_SELVES, read_config
from agents.training.loop.trainer import Trainer, WorkerInit
from agents.training.loop.worker_group import WorkerGroup
from agents.training.storage.saved_state import save_state
from agents.training.studies.seed_runs import jobs_for, train_all
from osprey_env import OspreyError, Rules, Tables
from osprey_env.core.ruleset.rules import REWARDS
from tests.agents.training.runs import TINY, TINY_FLAGS, progress_of, state_of, wait_until_past
from tests.helpers import OSPREY, SAMPLES, network_of, slow, without_compiled_steps

MIX = ("2", "4,teams=2", "3,rounds=2")
both_learners = pytest.mark.parametrize("algorithm", ["move-ppo", "sb3"])


def test_a_short_training_beats_greedy(trained_run):
    assert agents.tournament([trained_run, "greedy"], decks=2000).score_of(0).low > 0.62


@pytest.mark.slow
@pytest.mark.parametrize("table", [{"players": 3}, {"players": 4, "teams": 2}], ids=str)
def test_short_trainings_beat_greedy_at_larger_tables(table, tmp_path, quick_checks):
    agent = agents.train(agents.TrainConfig(steps=80_000, **table), tmp_path / "run")
    results = agents.tournament([agent, "greedy"], Rules(**table), decks=2000)
    assert results.score_of(0).low > results.par + 0.02


def test_a_run_folder_holds_everything(trained_run):
    description, checks = (
        json.loads((trained_run / "run.json").read_text()),
        progress_of(trained_run)["checks"],
    )
    assert (description["config"]["seed"], description["command"]) == (1, "osprey train")
    assert description["versions"]["torch"].startswith(torch.__version__.split("+")[0])
    hashes = [agents.load(path).weights_hash for path in checkpoints_of(trained_run)[1:]]
    best = np.argmax([check["greedy"][0] + check["expert"][0] for check in checks])
    assert len(set(hashes)) == len(checks) == 4
    assert checkpoints_of(trained_run)[0].name == "step-000000000000.safetensors"
    assert agents.load(trained_run).weights_hash == hashes[-1]
    assert agents.load(trained_run / "best.safetensors").weights_hash == hashes[best]
    assert Image.open(trained_run / "curve.png").width > 500
    logs = EventAccumulator(str(trained_run / "tensorboard")).Reload()
    assert [event.value for event in logs.Scalars("score/greedy")] == pytest.approx(
        [c["greedy"][0] for c in checks]
    )
    assert logs.Scalars("train/value_loss")


@pytest.mark.parametrize(
    "changes", [{"mix": MIX}, {"mix": MIX, "algorithm": "sb3"}, {"policy": "mlp"}], ids=str
)
def test_the_same_seed_and_steps_give_the_same_weights(changes, tmp_path, quick_checks):
    configs = [dataclasses.replace(TINY, seed=seed, **changes) for seed in (1, 1, 2)]
    first, again, other = (
        agents.train(c, tmp_path / str(at)).weights_hash for at, c in enumerate(configs)
    )
    assert first == again != other


@pytest.mark.slow
def test_the_sb3_learner_beats_greedy(tmp_path, quick_checks):
    agent = agents.train(agents.TrainConfig(steps=100_000, algorithm="sb3"), tmp_path / "run")
    assert agents.tournament([agent, "greedy"], decks=2000).score_of(0).low > 0.6


@both_learners
def test_each_reward_trains_other_weights(algorithm, tmp_path, quick_checks):
    configs = [dataclasses.replace(TINY, algorithm=algorithm, reward=each) for each in REWARDS]
    assert len({agents.train(each, tmp_path / each.reward).weights_hash for each in configs}) == 3


@pytest.mark.parametrize("algorithm", ["move-ppo", slow("sb3")])
def test_checkpoints_change_no_weight_but_the_leagues_schedule_does(
    algorithm, tmp_path, quick_checks
):
    config = dataclasses.replace(TINY, steps=3072, algorithm=algorithm)
    changes = {}, {"checkpoint_steps": 512}, {"league_steps": 512}
    plain, watched, other = (
        agents.train(dataclasses.replace(config, **each), tmp_path / str(place)).weights_hash
        for place, each in enumerate(changes)
    )
    assert plain == watched != other


def test_checkpoints_come_as_often_as_asked(tmp_path, quick_checks):
    agents.train(dataclasses.replace(TINY, steps=3072, checkpoint_steps=1000), tmp_path / "run")
    assert list(map(steps_of, checkpoints_of(tmp_path / "run"))) == [0, 1024, 2048, 3072]


@both_learners
def test_init_starts_from_an_agent(algorithm, tmp_path, quick_checks):
    config = dataclasses.replace(
        TINY, init="ppo", learning_rate=0, opponents=("random",), algorithm=algorithm
    )
    layers = network_of(agents.train(config, tmp_path / "run")).layers
    for mine, shipped in zip(layers, network_of("ppo").layers, strict=True):
        assert np.allclose(mine.weight, shipped.weight, atol=1e-5)


def test_layers_cannot_change_the_network_of_init(tmp_path, quick_checks):
    config = dataclasses.replace(TINY, init="ppo", layers=(128, 128, 128))
    with pytest.raises(OspreyError, match=r"ppo has layers \(256, 256, 256\), which cannot be"):
        agents.train(config, tmp_path / "run")
    trained = agents.train(dataclasses.replace(config, init="champion"), tmp_path / "run")
    assert network_of(trained).hidden_widths == (128, 128, 128)


def test_a_run_resumes_after_the_agent_that_it_began_from_is_gone(tmp_path, quick_checks):
    source = shutil.copy(SAMPLES / "agent-1-mlp.safetensors", tmp_path / "source")
    config = dataclasses.replace(TINY, init=str(source))
    agents.train(config, tmp_path / "run")
    source.unlink()
    agent = agents.train(dataclasses.replace(config, steps=2048), tmp_path / "run", resume=True)
    assert network_of(agent).hidden_widths == read_config(tmp_path / "run").layers == (2,)


def test_flags_override_the_file(osprey, tmp_path, quick_checks):
    text = "minutes = 9\nseed = 3e0\ntarget = 5\nmix = [2, '4,teams=2']\ngae-lambda = 1\n"
    (tmp_path / "run.toml").write_text(text, "utf-8-sig", newline="\r\n")
    code, out, err = osprey(
        "train", "--config", "run.toml", "--steps", 512, "--rounds=1", "--out", "run", *TINY_FLAGS
    )
    assert code == 0 and "steps/s" in err and "against greedy" in err and "run" in out
    expected = dataclasses.replace(
        TINY,
        steps=512,
        seed=3,
        rounds=1,
        mix=("2", "4,teams=2"),
        gae_lambda=1,
        algorithm="move-ppo",
    )
    assert dataclasses.asdict(read_config(tmp_path / "run")) == dataclasses.asdict(expected)


def test_nothing_is_overwritten_and_bad_settings_leave_nothing(refusal, trained_run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "bad.toml").write_text("step = 5")
    assert "already holds a run" in refusal("train", "--out", trained_run)
    assert "not an empty folder" in refusal("train", "--out", ".")
    assert "did you mean 'steps'" in refusal("train", "--config", "bad.toml")
    assert "did you mean 'greedy'" in refusal("train", "--opponents", "gredy")
    assert "not both" in refusal("train", "--steps", 5, "--minutes", 1)
    assert "cannot be changed" in refusal("train", "--init", "ppo", "--layers", 5)
    assert "not both" in refusal("train", "--seed", 1, "--seeds", 2, 3)
    assert "no weights" in refusal("train", "--init", "expert")
    assert "cannot be used" in refusal("train", "--device", "meta")
    assert "cannot be used" in refusal("train", "--device", "abacus")
    assert "cannot become 3" in refusal("train", "--resume", trained_run, "--players", 3)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.toml", "notes.txt"]


@both_learners
@without_compiled_steps()
def test_resuming_restores_everything_and_replays_no_deck(
    algorithm, tmp_path, monkeypatch, quick_checks
):
    dealt, restart = [], Tables.restart

    def noting(tables, where, decks):
        if len(tables) == TINY.tables and tables._shared["reward"] == 2 and len(where):
            dealt.extend((tables._shared["key"].item(), deck) for deck in decks)
        restart(tables, where, decks)

    monkeypatch.setattr(Tables, "restart", noting)
    folder, config = tmp_path / "run", dataclasses.replace(TINY, algorithm=algorithm)
    agents.train(config, folder)
    saved, count = state_of(folder), len(dealt)
    trainer = Trainer(WorkerInit(config, saved=saved), WorkerGroup())
    del dealt[count:]  # This start is not saved, so the next one deals the same.
    save_state(
        tmp_path / "state.safetensors",
        trainer.learner.state_dict(),
        trainer.league,
        trainer.progress,
    )
    again = state_of(tmp_path)
    assert any(name.startswith("optimiser/") for name in saved.tensors) and len(saved.league) == 3
    assert saved.league == again.league
    np.testing.assert_equal(saved.tensors, again.tensors)

    monkeypatch.setattr("agents.training.loop.trainer._LOG_STEPS", 512)
    agents.train(dataclasses.replace(config, steps=2048), folder, resume=True)
    rates = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("train/learning_rate")
    assert rates[0].value == pytest.approx(TINY.learning_rate * 0.525)
    assert [check["steps"] for check in progress_of(folder)["checks"]] == [1024, 2048]
    assert len(dealt) == len(set(dealt)) > 100


@pytest.mark.slow
def test_a_run_survives_ctrl_c_sigterm_a_kill_and_a_full_disk(
    osprey, refusal, start, tmp_path, quick_checks
):
    folder, train = tmp_path / "run", [*OSPREY, "train", "--out", "run"]
    steps, flags = 0, ["--steps", 10**8, "--checkpoint-steps", 3 * 8192]
    for stop, code in [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]:
        process = start(*train, *flags)
        wait_until_past(folder, steps)
        assert "another process" in refusal("train", "--resume", "run")
        process.send_signal(stop)
        assert ("--resume" in process.communicate()[1], process.returncode) == (code > 0, code)
        assert agents.load(folder).weights_hash
        steps, flags = state_of(folder).progress.steps, ["--resume"]

    process = start(
        *train, *flags, before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2)
    )
    err = process.communicate()[1]
    assert process.returncode == 1 and "cannot write" in err and "Traceback" not in err

    assert osprey("train", "--resume", "run", "--steps", steps + 1).code == 0
    checked = [check["steps"] for check in progress_of(folder)["checks"]]
    assert checked == sorted(set(checked)) and checked[-1] == steps + 8192
    logs = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [event.step for event in logs.Scalars("score/greedy")] == checked
    assert not list(folder.rglob("*.tmp"))


@pytest.mark.parametrize("changes", [{}, {"algorithm": "sb3"}, {"policy": "mlp"}], ids=str)
def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(changes, tmp_path, quick_checks):
    config = dataclasses.replace(TINY, **changes)
    good = agents.train(config, tmp_path / "run").weights_hash
    with pytest.raises(OspreyError, match="NaN"):
        agents.train(
            dataclasses.replace(config, steps=9000, learning_rate=1e30),
            tmp_path / "run",
            resume=True,
        )
    assert agents.load(tmp_path / "run").weights_hash == good
    assert (
        agents.train(
            dataclasses.replace(config, steps=1536), tmp_path / "run", resume=True
        ).weights_hash
        != good
    )


@pytest.mark.slow
def test_seeds_on_workers_are_the_runs_that_they_would_be_alone(osprey, tmp_path, quick_checks):
    out = osprey(
        "train", "--seeds", 4, 7, "--workers", 2, "--steps", 1024, "--out", "runs", *TINY_FLAGS
    ).out
    assert "seed 7" in out and "standard deviation" in out
    alone = agents.train(dataclasses.replace(TINY, seed=7), tmp_path / "alone")
    assert agents.load("runs/seed-7").weights_hash == alone.weights_hash


def test_numpy_numbers_and_paths_are_settings_like_any_other(tmp_path, quick_checks):
    changes = {"seed": np.int64(1), "players": np.int8(3), "entropy": np.float32(0.5), "mix": [2]}
    changes |= {
        "opponents": [SAMPLES / "run-1"],
        "layers": [np.int64(4)],
        "device": torch.device("cpu"),
        "algorithm": "sb3",
    }
    config = dataclasses.replace(TINY, **changes)
    agents.train(config, tmp_path / "run")
    assert dataclasses.asdict(read_config(tmp_path / "run")) == dataclasses.asdict(config)


@pytest.mark.parametrize("fault", ["sys.exit()", "1 / 0", "None"])
@pytest.mark.parametrize(
    "command",
    [
        ["train", *TINY_FLAGS, "--opponents"],
        ["advise", "--hand", "As 2s 3s 4s", "--adviser"],
    ],
    ids=lambda command: command[0],
)
def test_an_agent_that_fails_stops_a_command_in_one_line(command, fault, refusal, tmp_path):
    (tmp_path / "bad.py").write_text(f"import sys\ndef act(view, rng):\n    return {fault}\n")
    assert "py:bad.py:act" in refusal(*command, "py:bad.py:act")


@pytest.mark.parametrize(
    ("again", "seeds"),
    [([], [9, 10]), slow(["--seeds", 2], [9, 10]), slow(["--seeds", 3], [9, 10, 11])],
)
def test_a_resumed_study_keeps_its_seeds(again, seeds, osprey, shared, tmp_path, quick_checks):
    flags = ["--seed", 9, "--seeds", 2, "--steps", 512, *TINY_FLAGS]
    shutil.copytree(shared("two-seeds", lambda at: osprey("train", *flags, "--out", at)), "runs")
    shutil.rmtree(tmp_path / "runs" / "seed-9")
    (tmp_path / "runs" / "seed-9").mkdir()  # As if only the other worker had begun.
    out = osprey("train", "--resume", "runs", *again, "--steps", 1024).out
    assert re.findall(r"seed (\d+)", out) == list(map(str, seeds))
    assert [progress_of(tmp_path / f"runs/seed-{seed}")["steps"] for seed in seeds] == [1024] * len(
        seeds
    )


def test_a_job_that_a_cluster_runs_again_goes_on_in_its_own_folder(
    tmp_path, quick_checks, monkeypatch
):
    monkeypatch.setattr(
        Pool, "map", lambda _, work, jobs: [(work(job), work(job))[1] for job in jobs]
    )
    jobs = jobs_for({tmp_path: TINY}, [1, 2], resume=False)
    assert len(list(train_all(jobs, Pool(None, lambda: 1)))) == 2
    assert progress_of(tmp_path / "seed-1")["starts"] == 2


def test_the_limit_on_a_state_leaves_room_for_the_largest_run():
    def size(inputs, outputs):
        widths = itertools.pairwise([inputs, *[MAX_WIDTH] * 8, outputs])
        return sum(4 * (before + 1) * after for before, after in widths)

    policy, critic = size(646, 52), size(646, 1)
    assert MAX_FILE_BYTES["training-state"] > 3 * (policy + critic) + MAX_PAST_SELVES * policy > 3e8


@pytest.mark.slow
def test_the_largest_run_within_the_limits_can_be_resumed(tmp_path, monkeypatch, request):
    """It has the most and widest layers, the widest input, a critic and a full league."""
    request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    monkeypatch.setattr("agents.training.loop.trainer._CHECK_GAMES", 1)
    monkeypatch.setattr(torch.nn.init, "orthogonal_", lambda weights, gain: weights)  # It is slow.
    largest = {"policy": "mlp", "layers": (MAX_WIDTH,) * 8, "variant": "mini", "players": 3}
    config = agents.TrainConfig(steps=4, tables=2, rollout_steps=2, batch_size=4, **largest)
    begun = agents.train(config, tmp_path).weights_hash
    trainer = Trainer(WorkerInit(read_config(tmp_path), saved=state_of(tmp_path)), WorkerGroup())
    for _ in range(MAX_PAST_SELVES - 1):  # Quicker than a checkpoint for each.
        trainer.league.add_past_self(trainer.league.members[-1])
    state = tmp_path / "state.safetensors"
    save_state(state, trainer.learner.state_dict(), trainer.league, trainer.progress)
    del trainer
    assert state.stat().st_size > 3e8

    agent = agents.train(dataclasses.replace(config, steps=8), tmp_path, resume=True)
    assert [check["steps"] for check in progress_of(tmp_path)["checks"]] == [4, 8]
    assert agent.weights_hash != begun and state.stat().st_size > 3e8
