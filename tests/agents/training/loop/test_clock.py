"""Training for a time. All but the last of these tests move the clock themselves."""

import dataclasses
from types import SimpleNamespace

import pytest
from numba.core.compiler_lock import global_compiler_lock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import agents
from agents.training.config import read_config
from tests.agents.training.runs import TINY, TINY_FLAGS, progress_of
from tests.helpers import slow

pytestmark = pytest.mark.usefixtures("quick_checks")
TIMED = dataclasses.replace(TINY, steps=None)


class Watch:
    """A clock that stands still, but for seven seconds after each update."""

    def __init__(self):
        self.now, self.shares = 0.0, []

    def __call__(self, progress, share):
        self.now += 7
        self.shares.append(share)
        assert len(self.shares) < 100, "it does not stop"


@pytest.fixture
def watch(monkeypatch):
    made = Watch()
    monkeypatch.setattr(
        "agents.training.loop.clock.time", SimpleNamespace(monotonic=lambda: made.now)
    )
    return made


@pytest.mark.parametrize(("minutes", "updates"), [(None, 10), (0.25, 4)])
def test_a_run_ends_with_the_first_update_past_its_minutes_which_are_one_by_default(
    minutes, updates, watch, tmp_path, monkeypatch
):
    monkeypatch.setattr("agents.training.loop.trainer._LOG_STEPS", 512)
    agent = agents.train(dataclasses.replace(TIMED, minutes=minutes), tmp_path, watcher=watch)
    progress = progress_of(tmp_path)
    assert (progress["steps"], progress["seconds"]) == (512 * updates, 7 * (updates - 1))
    assert agents.load(tmp_path / "agent.safetensors").weights_hash == agent.weights_hash

    shares = [7 * done / (60 * (minutes or 1)) for done in range(updates - 1)]
    assert watch.shares == pytest.approx([*shares, 1, 1])
    rates = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("train/learning_rate")
    assert [rate.value for rate in rates] == pytest.approx(
        [TINY.learning_rate * (1 - 0.95 * share) for share in (0, *shares)]
    )


def test_the_minutes_are_a_total_and_the_time_between_starts_is_not_counted(watch, tmp_path):
    for minutes, seconds in [(0.25, 21), (0.25, 21), (0.5, 35)]:
        config = dataclasses.replace(TIMED, minutes=minutes)
        agents.train(config, tmp_path, resume=bool(watch.shares), watcher=watch)
        assert progress_of(tmp_path)["seconds"] == seconds
        watch.now += 1000
    assert [check["steps"] for check in progress_of(tmp_path)["checks"]] == [4 * 512, 7 * 512]


def test_compiling_is_not_counted_against_the_minutes(watch, tmp_path):
    def compiling(progress, share):
        watch(progress, share)
        with global_compiler_lock:
            watch.now += 1000

    agents.train(dataclasses.replace(TIMED, minutes=0.25), tmp_path, watcher=compiling)
    assert progress_of(tmp_path)["seconds"] == 21


@pytest.mark.parametrize("workers", [1, slow(2)])
def test_the_command_trains_by_the_real_clock(workers, osprey, tmp_path):
    flags = ["--minutes", 0.005, "--workers", workers, "--out", "run", *TINY_FLAGS]
    assert osprey("train", *flags).code == 0
    config, progress = read_config(tmp_path / "run"), progress_of(tmp_path / "run")
    assert (config.minutes, config.steps) == (0.005, None) and progress["seconds"] >= 0.3
    assert progress["checks"][-1]["steps"] == progress["steps"] > 0
    assert (tmp_path / "run" / "agent.safetensors").exists()
