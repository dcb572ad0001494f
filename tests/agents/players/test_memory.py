"""With `new_game`, each seat of each game has a player of its own, wherever agents play."""

import collections
import functools
import itertools
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import agents
from agents.interactive.game_session import GameSession
from osprey_env import Game, Rules
from tests.helpers import player, slow

RULES = Rules(4, 2, rounds=2)


class Counter:
    """Its players check that they are shown one seat of one game, turn after turn."""

    def __init__(self, log):
        self.log = log

    def new_game(self, rules, seat):
        return CountingPlayer(self.log, rules, seat)


class CountingPlayer:
    def __init__(self, log, rules, seat):
        self.log, self.place, self.moves, self.own = log, (rules, seat), (), 0
        self.note("began")

    def act(self, view, rng):
        self.follow(view)
        self.own += 1
        return view.legal_moves()[self.own % len(view.legal_moves())]

    def follow(self, view):
        moves = (*itertools.chain(*view.earlier_rounds), *view.history)
        is_next = moves[: len(self.moves)] == self.moves and len(moves) - len(self.moves) < 8
        assert (view.rules, view.seat) == self.place and is_next
        self.moves = moves

    def end_game(self, view):
        self.follow(view)
        self.note(f"ended after {self.own}" if view.is_over and sum(view.scores) == 1 else "left")

    def note(self, event):
        with self.log.open("a") as file:
            file.write(f"{event}\n")


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").touch()
    return tmp_path / "log"


def events(log):
    return collections.Counter(log.read_text().splitlines())


@pytest.mark.parametrize("options", [{}, {"move_timeout": 60}, slow({"workers": 2})], ids=str)
def test_in_a_tournament(log, options):
    results = agents.tournament([Counter(log), "greedy"], RULES, decks=10, **options)
    assert not results.faults and events(log) == {"began": 40, "ended after 24": 40}
    assert (
        results.standings == agents.tournament([Counter(log), "greedy"], RULES, decks=10).standings
    )


def test_stored_games_of_an_agent_that_remembers_are_reused(log, tmp_path, recwarn):
    first, again = (
        agents.tournament([Counter(log), "greedy"], RULES, decks=10, out=tmp_path / "r")
        for _ in range(2)
    )
    assert first.standings == again.standings and not recwarn


@pytest.mark.slow
def test_a_timeout_costs_an_agent_that_remembers_only_that_game(log):
    class Slow(CountingPlayer):
        def act(self, view, rng):
            time.sleep(9 * (view.hand[0] == 0 and not view.round and view.turn < 4))
            return super().act(view, rng)

    maker = SimpleNamespace(new_game=functools.partial(Slow, log))
    results = agents.tournament([maker, "greedy"], RULES, decks=8, move_timeout=0.4)
    (fault,) = results.faults
    assert (
        fault["kind"] == "timeout"
        and events(log)["ended after 24"] == 2 * (16 - fault["count"]) > 0
    )


@pytest.mark.parametrize("count", [None, 3])
def test_in_an_environment(log, count):
    options = {"rules": RULES, "opponent": Counter(log), "partner": Counter(log)}
    make = (
        gymnasium.make if count is None else functools.partial(gymnasium.make_vec, num_envs=count)
    )
    env = make("osprey_env:Osprey-v0", actions="moves", **options)
    env.reset(seed=0)
    env.step(np.zeros(count or (), int))
    env.reset()
    assert events(log)["left"] > 0
    for _ in range(24):
        is_over = env.step(np.zeros(count or (), int))[2]
    assert np.all(is_over) and events(log)["ended after 24"] == 3 * (count or 1)


def test_in_training(log, tmp_path, quick_checks):
    source = f"py:{__name__}:make_counter:path={log}"
    config = agents.TrainConfig(steps=512, tables=8, batch_size=128, opponents=(source,))
    agents.train(config, tmp_path / "run")
    assert events(log)["ended after 24"] >= 8 and "left" not in events(log)


def make_counter(path):
    return Counter(Path(path))


def test_at_a_sitting_and_as_an_adviser(log):
    counter = Counter(log)
    session = GameSession(RULES, [None, *[("counter", player(counter))] * 3], seed=0)
    while not session.game.is_over:
        session.advance() if session.is_agents_turn else session.play(session.game.legal_moves()[0])
    assert session.game.forfeiter is None and events(log) == {"began": 3, "ended after 24": 3}
    view = Game(Rules(capture="optional"), 0).view()
    assert agents.advise(counter, view, np.random.default_rng(0)).ranking[0] == (
        view.legal_moves()[1],
        1,
    )


def test_new_game_must_return_a_player():
    forgetful = SimpleNamespace(new_game=lambda rules, seat: None)
    (fault,) = agents.tournament([forgetful, "greedy"], decks=1).faults
    assert "new_game must return a player" in fault["example"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("layout", [{}, {"actions": "moves", "history": True}], ids=str)
def test_a_recurrent_model_plays_with_the_state_that_it_was_trained_with(layout, tmp_path):
    import torch  # noqa: PLC0415 (workers import this file, and have no use for it)
    from sb3_contrib import RecurrentPPO  # noqa: PLC0415

    env = gymnasium.make("osprey_env:Osprey-v0", rules=Rules(capture="optional"), **layout)
    options = {"lstm_hidden_size": 8, "net_arch": []}
    model = RecurrentPPO(
        "MultiInputLstmPolicy", env, n_steps=16, batch_size=16, seed=0, policy_kwargs=options
    )
    model.learn(16).policy.lstm_actor.weight_hh_l0.data *= 20  # So that the state matters.
    model.save(tmp_path / "model.zip")
    agent, rng = agents.load(f"sb3:{tmp_path / 'model.zip'}"), np.random.default_rng(0)
    (seen, info), game, differed = env.reset(seed=1), env.unwrapped.game, False
    player, state = agent.new_game(game.rules, info["seat"]), (torch.zeros(1, 1, 8),) * 2
    while not game.is_over:
        made, move = len(game.history), player.act(game.view(), rng)
        differed |= move != agent.new_game(game.rules, info["seat"]).act(game.view(), rng)
        while len(game.history) == made:
            tensors = model.policy.obs_to_tensor(seen)[0]
            chances, state = model.policy.get_distribution(tensors, state, torch.zeros(1))
            seen = env.step(
                (chances.distribution.probs.detach().numpy() * seen["action_mask"]).argmax()
            )[0]
        assert game.history[made] == move
    assert differed and not agents.tournament([agent, "random"], decks=2).faults
