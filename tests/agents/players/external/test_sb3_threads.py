"""An SB3 model that several threads ask at once."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.distributions import CategoricalDistribution

import agents
from osprey_env import Game, Rules
from tests.agents.players.kinds import recurrent_model
from tests.helpers import EXAMPLE_GAMES


def test_each_game_gets_its_own_answer_when_threads_change_places(monkeypatch):
    entrants = [recurrent_model(), "greedy"]
    alone = agents.tournament(entrants, decks=2)
    store = CategoricalDistribution.proba_distribution

    def store_and_wait(*arguments, **options):
        distribution = store(*arguments, **options)
        time.sleep(0.002)
        return distribution

    monkeypatch.setattr(CategoricalDistribution, "proba_distribution", store_and_wait)
    assert agents.tournament(entrants, decks=2, concurrency=3).standings == alone.standings


@pytest.mark.filterwarnings("ignore:.*was trained for")
def test_threads_can_ask_about_different_games_from_files(monkeypatch, tmp_path):
    games = [Rules.from_file(path) for path in EXAMPLE_GAMES]
    MaskablePPO(agents.MoveScorerPolicy, agents.OspreyVecEnv(games[0], 2)).save(tmp_path / "m")
    agent = agents.load(f"sb3:{tmp_path / 'm.zip'}")
    views = [Game(rules, seed=1).view() for rules in games]
    convert = agents.MoveScorerPolicy.obs_to_tensor

    def move_in(view):
        return agent.act(view, np.random.default_rng(0))

    def wait_and_convert(*arguments):
        time.sleep(0.02)
        return convert(*arguments)

    alone = [*map(move_in, views)]
    monkeypatch.setattr(agents.MoveScorerPolicy, "obs_to_tensor", wait_and_convert)
    with ThreadPoolExecutor(len(views)) as threads:
        assert [*threads.map(move_in, views)] == alone
