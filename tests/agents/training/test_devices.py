"""Training on another device. These tests use a stand-in for a GPU, and no real one."""

import dataclasses
import operator

import pytest
import torch

import agents
from agents.arena.running.executors import open_pool, worker_number
from agents.training.learners.adam import FlatAdam
from osprey_env import OspreyError
from tests.agents.training.runs import TINY, progress_of
from tests.agents.training.stand_in_device import stand_in_device
from tests.agents.training.test_own_code import LEARNER, NET
from tests.helpers import slow

pytestmark = pytest.mark.usefixtures("quick_checks")


def test_the_stand_in_refuses_what_a_gpu_would():
    with stand_in_device() as device:
        layer, inputs = torch.nn.Linear(2, 2).to(device), torch.ones(1, 2)
        with pytest.raises(RuntimeError, match="both the stand-in and the CPU"):
            layer(inputs)
        outputs = layer(inputs.to(device)).detach()
        with pytest.raises(TypeError, match="cannot become an array"):
            outputs.numpy()
        assert outputs.cpu().numpy().shape == (1, 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": LEARNER},
        slow({}),
        slow({"policy": NET}),
        slow({"algorithm": "sb3"}),
        slow({"policy": "mlp"}),
    ],
    ids=["own learner", "move-ppo", "own network", "sb3", "mlp"],
)
def test_each_learner_trains_and_resumes_on_the_stand_in(settings, tmp_path):
    with stand_in_device() as device:
        config = dataclasses.replace(TINY, device=device, steps=1, **settings)
        first = agents.train(config, tmp_path)
        longer = dataclasses.replace(config, steps=progress_of(tmp_path)["steps"] + 1)
        assert agents.train(longer, tmp_path, resume=True).weights_hash != first.weights_hash


def test_a_full_device_is_named_as_the_cause(tmp_path, monkeypatch):
    def fill(*_):
        raise torch.OutOfMemoryError("Tried to allocate 2 GiB")

    agents.train(TINY, tmp_path)
    monkeypatch.setattr(FlatAdam, "load_state_dict", fill)
    with pytest.raises(OspreyError, match="is out of memory: Tried to allocate 2 GiB"):
        agents.train(TINY, tmp_path, resume=True)


def test_a_studys_workers_take_the_gpus_in_turn(tmp_path, monkeypatch):
    taken = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda number: taken.append(number) or 1 / 0)
    for number in range(3):
        monkeypatch.setattr("agents.arena.running.executors._worker_number", number)
        with pytest.raises(ZeroDivisionError):
            agents.train(dataclasses.replace(TINY, device="cuda"), tmp_path)
    assert taken == [0, 1, 0]


@pytest.mark.slow
def test_each_worker_of_a_pool_has_its_own_number():
    with open_pool(2) as pool:
        numbers = pool.map(operator.call, [worker_number] * 2)
        assert sorted(numbers) == [0, 1]
