"""An SB3 model that several threads ask at once."""

import time

from stable_baselines3.common.distributions import CategoricalDistribution

import agents
from tests.agents.players.kinds import recurrent_model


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
