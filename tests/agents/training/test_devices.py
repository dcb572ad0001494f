"""Training on another device. These tests use a stand-in for a GPU, and no real one."""

import dataclasses
import operator

import numpy as np
import pytest
import torch

import agents
from agents.arena.running.executors import open_pool, worker_number
from agents.training.learners.adam import FlatAdam
from agents.training.learners.passes import AutogradPasses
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


class Recurrent(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.gru, self.last = torch.nn.GRU(features, 4), torch.nn.Linear(4, 2)

    def forward(self, features):
        self.gru.flatten_parameters()
        return self.last(self.gru(features[None])[0][0]) / 100


@torch.no_grad()
def move_to_new_memory(module):
    """This stands in for `flatten_parameters` on CUDA. On the CPU, the real one does nothing."""
    for weights in module.parameters():
        weights.set_(weights.clone())


@pytest.mark.parametrize("settings", [{}, {"kl_weight": 0.1, "last_weights": True}], ids=str)
def test_a_gru_learns_the_same_if_flattening_moves_its_weights(settings, tmp_path, monkeypatch):
    def trained(out):
        config = dataclasses.replace(TINY, policy=Recurrent, **settings)
        agents.train(config, out)
        return agents.train(dataclasses.replace(config, steps=1536), out, resume=True).weights_hash

    in_place = trained(tmp_path / "in place")
    monkeypatch.setattr(torch.nn.GRU, "flatten_parameters", move_to_new_memory)
    assert trained(tmp_path / "moved") == in_place


def test_a_module_keeps_the_weights_that_its_forward_assigns():
    class Clipped(torch.nn.Linear):
        def forward(self, features):
            self.weight.data = self.weight.data.clamp(max=0.5)
            return super().forward(features)

    passes = AutogradPasses(module := Clipped(1, 2, bias=False))
    passes.weights.fill_(1)
    passes.forward(np.ones((1, 1), np.float32), np.arange(1))
    passes.weights.sub_(0.25)
    assert module.weight.tolist() == [[0.25], [0.25]]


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
