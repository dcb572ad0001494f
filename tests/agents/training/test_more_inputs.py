"""Modules that get more than the features, and classes that are given in place of their names."""

import dataclasses

import numpy as np
import pytest
import torch
from torch import nn

import agents
from agents.players.loading import load_player
from agents.training.league.league_games import LeagueGames
from agents.training.league.members import League
from osprey_env import Game, OspreyError, Rules, Tables, split_observation
from tests.agents.training.runs import TINY, state_of
from tests.helpers import ROOT, network_of, slow


class Suspicious(nn.Module):
    """It checks that its inputs describe the same moves, whenever it is called."""

    def __init__(self, features):
        super().__init__()
        self.last = nn.Linear(features + 1, 2)

    def forward(self, cards_of_mine, owners, *, observations, history, cards, captured):
        seen = split_observation(observations.numpy())
        assert len(observations) == len(history) == len(owners.unique())
        assert len(cards_of_mine) == len(cards) and seen["hand"][owners, cards].all()
        assert (seen["table"][owners] >= captured.numpy()).all()
        for view, tokens in enumerate(history.numpy()):
            assert not seen["hand"][view, tokens[tokens[:, 0] > 0, 2]].any()
        lengths = (history[..., 0] > 0).sum(1, keepdim=True)[owners]
        return self.last(torch.cat([cards_of_mine, lengths / 100], dim=1)) / 100


@pytest.mark.parametrize(
    "settings", [{"kl_weight": 0.1}, {"algorithm": "distil", "teacher": "greedy"}], ids=str
)
def test_it_trains_joins_the_league_resumes_plays_and_advises(settings, tmp_path, quick_checks):
    config, run = dataclasses.replace(TINY, policy=Suspicious, rounds=2, **settings), tmp_path / "a"
    agents.train(config, run)
    agent = agents.train(dataclasses.replace(config, steps=2048), run, resume=True)
    assert [member.policy for member in state_of(run).league].count("module") >= 2
    stored = agents.load(f"{run}@py:{__name__}:Suspicious")
    assert stored.weights_hash == agent.weights_hash and stored.player.traits.reads == "history"
    assert not agents.tournament([stored, "random"], decks=5).faults
    view = Game(Rules(), 0).view()
    assert len(agents.advise(stored, view, np.random.default_rng(0)).ranking) == len(
        view.legal_moves()
    )
    with pytest.raises(OspreyError, match="observations it cannot read"):
        stored.act(Game(Rules(variant="scopa"), 0).view(), np.random.default_rng(0))


@pytest.mark.parametrize("workers", [1, slow(2)])
def test_classes_need_no_file(workers, tmp_path, quick_checks):
    class Net(nn.Linear):
        def __init__(self, features):
            super().__init__(features, 2)

    class Setter:
        def __init__(self, setup):
            self.setup, self.module = setup, setup.module
            self.state_dict, self.load_state_dict = (
                self.module.state_dict,
                self.module.load_state_dict,
            )

        def update(self, learning_rate):
            self.setup.average(self.module.bias.data.fill_(0.25))
            return {"steps": 512}

        def policy(self):
            return self.module

    config = dataclasses.replace(TINY, policy=Net, algorithm=Setter)
    agent = agents.train(config, tmp_path / "a", workers=workers)
    assert network_of(agent).tensors()["bias"].tolist() == [0.25, 0.25]
    later = dataclasses.replace(TINY, policy=Net, init=tmp_path / "a", learning_rate=0)
    assert agents.train(later, tmp_path / "b").weights_hash == agent.weights_hash


def test_the_first_parameter_is_the_features_whatever_its_name(tmp_path, quick_checks):
    class Net(nn.Linear):
        def __init__(self, features):
            super().__init__(features, 2)

        def forward(self, history):
            return super().forward(history)

    agent = agents.train(dataclasses.replace(TINY, policy=Net), tmp_path / "a")
    assert agent.player.traits.reads == "deal"


def test_the_sequence_model_reads_a_history_alike_in_any_batch(tmp_path, quick_checks):
    code, rules = f"py:{ROOT}/examples/sequence_model.py:Net", Rules(variant="scopone")
    config = dataclasses.replace(TINY, variant="scopone", policy=code, steps=512)
    player, tables = load_player("it", agents.train(config, tmp_path / "a")), Tables(rules, 9, 0)
    for turn in range(30):
        tables.choose(-1 * (np.arange(9) * 4 <= turn))
    views = tables.views(np.arange(9))
    alone = [player.values(views[row : row + 1], np.zeros(1, int)) for row in range(9)]
    assert player.values(views, np.zeros(9, int)) == pytest.approx(np.concatenate(alone), abs=1e-4)


def test_turns_have_the_views_and_the_full_state():
    games = LeagueGames(agents.TrainConfig(tables=8), League({}, has_self=True), 0)
    tables, seats, moves = turns = games.turns()
    assert [view.seat for view in turns.views] == seats.tolist()
    assert np.array_equal(turns.views.legal_moves().codes, moves.codes)
    seen, whole = turns.views.observe()[0], turns.full_state()
    assert whole.shape == (len(tables), 1010) and np.array_equal(whole[:, : seen.shape[1]], seen)
    games.step(np.zeros_like(seats))
    with pytest.raises(OspreyError, match="before the step"):
        turns.full_state()
