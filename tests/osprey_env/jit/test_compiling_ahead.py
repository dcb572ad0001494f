"""What is compiled ahead is what will be called. Otherwise the wait is silently as long as ever."""

import dataclasses
import os

import numba
import numpy as np
import pytest

import agents
from agents.players.base.value_player import kernels_to_play
from agents.training.precompile import kernels_for
from osprey_env import Game, osprey_v0
from osprey_env.core import kernel_sets
from osprey_env.engine import single
from osprey_env.jit.building import entries_of
from osprey_env.jit.compiler import Kernel
from tests.agents.training.runs import TINY
from tests.helpers import EVERY_AGENT, OSPREY, run_python


@pytest.fixture
def calls(monkeypatch):
    """Each kernel that Python calls, with the types of its arguments."""
    found, call = set(), Kernel.__call__

    def watched(kernel, *arguments):
        found.add((kernel, tuple(map(numba.typeof, arguments))))
        return call(kernel, *arguments)

    monkeypatch.setattr(Kernel, "__call__", watched)
    return found


def assert_foreseen(calls, kernels):
    assert calls <= {(entry.kernel, entry.arguments) for entry in entries_of(kernels)}
    assert {kernel for kernel, _ in calls} == set(kernels)


def test_the_environment_loop(calls):
    env = osprey_v0.env()
    env.reset(seed=1)
    for _ in env.agent_iter():
        seen, _, is_over, _, _ = env.last()
        env.step(None if is_over else seen["action_mask"].argmax())
    assert_foreseen(calls, [single.start, *kernel_sets.GAME_BY_ACTIONS])


def test_a_training_run(calls, tmp_path):
    config = dataclasses.replace(TINY, rollout_steps=64, steps=2048)
    agents.train(config, tmp_path)
    assert_foreseen(calls, kernels_for(config))


@pytest.mark.parametrize("name", EVERY_AGENT[1:])
def test_a_built_in_agents_move(name, calls):
    agent, game = agents.load(name), Game(seed=0)
    for _ in range(game.rules.turns if name == "endgame" else 1):  # It solves only the last deal.
        game.legal_moves()
        game.play(agent.act(game.view(), np.random.default_rng(0)))
    assert_foreseen(calls, kernels_to_play([agent.player]))


def test_a_disabled_compiler_is_refused_in_words():
    arguments = "import sys; sys.argv[1:] = ['advise']\n" + OSPREY[-1]
    done = run_python(arguments, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert done.stderr.startswith("osprey advise: Osprey cannot run under NUMBA_DISABLE_JIT")
