"""A copy of a record's dtype slows every later call to a kernel, so none may reach one."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

import agents
from agents.training.learners.rollout import CHOICE
from osprey_env import Game, Rules, Tables, Views, osprey_v0
from osprey_env.engine import batch
from osprey_env.engine.state import STATE
from osprey_env.jit.compiler import Kernel
from tests.agents.training.runs import TINY

OWN = (STATE, batch.SLOT, batch.SHARED, CHOICE)
COPIERS = [copy.copy, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]


@pytest.fixture
def copied_dtypes(monkeypatch):
    """For each of the engine's dtypes that a kernel is given: its name, and if it was a copy."""
    found, call = [], Kernel.__call__

    def look_at(kernel, value):
        if isinstance(value, tuple):
            for each in value:
                look_at(kernel, each)
        elif isinstance(value, np.ndarray | np.void) and value.dtype in OWN:
            found.append((kernel.__name__, not any(value.dtype is own for own in OWN)))

    def watched(kernel, *arguments):
        look_at(kernel, arguments)
        return call(kernel, *arguments)

    monkeypatch.setattr(Kernel, "__call__", watched)

    def copies():
        assert found, "no kernel was called"
        return {name for name, is_copy in found if is_copy}

    return copies


def test_the_watch_notices_a_copy(copied_dtypes):
    states = pickle.loads(pickle.dumps(Game()._state))
    batch.shares_of_win(states, np.zeros((1, 2)))
    assert copied_dtypes() == {"shares_of_win"}


def test_tables_tournaments_and_training_keep_the_dtypes(copied_dtypes, tmp_path):
    Tables([Rules(), Rules(3)], 4).play_out(agents.load("greedy"), np.random.default_rng(0))
    agents.tournament(["expert", "search:worlds=1"], decks=1, out=tmp_path / "games.sqlite")
    agents.best_response_score("greedy", Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d"))
    agents.train(TINY, tmp_path / "run")
    assert not copied_dtypes()


@pytest.mark.parametrize("copier", COPIERS)
def test_copied_and_unpickled_objects_keep_them(copier, copied_dtypes):
    game, tables, rng = Game(seed=0), Tables(Rules(), 2, seed=0), np.random.default_rng(0)
    twin = copier(game)
    twin.play(copier(game.view()).legal_moves()[0])
    copier(Views.of([game.view()])).observe()
    copier(tables.legal_moves()).features()
    copier(tables).step(tables.random_actions(rng))
    for env in (osprey_v0.raw_env(), gymnasium.make_vec("Osprey-v0", 2)):
        env.reset(seed=0)
        copier(env).reset()
    assert not copied_dtypes()
