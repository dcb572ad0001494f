"""Questions in flight, large batches, and what a stop or an audit costs."""

import threading
import time

import pytest

import agents
from agents.arena.results.saved_games import saved_games
from agents.arena.running import runner
from osprey_env import OspreyError, Rules
from tests.agents.players.kinds import Acting, Batching, Remembering, mock_bot
from tests.helpers import slow, untimed


def play(agent, rules=None, **options):
    return agents.tournament({"it": agent, "greedy": "greedy"}, rules, **options)


class Crowd(Acting):
    """Its first calls wait until `size` of them have come, so too few in flight forfeit."""

    def __init__(self, size):
        self.barrier, self.lock = threading.Barrier(size, timeout=60), threading.Lock()
        self.calls = self.now = self.most = 0

    def act(self, view, rng):
        with self.lock:
            self.calls, self.now = self.calls + 1, self.now + 1
            self.most, is_first = max(self.most, self.now), self.calls <= self.barrier.parties
        self.barrier.wait() if is_first else time.sleep(0.0005)
        with self.lock:
            self.now -= 1
        return super().act(view, rng)


class Counting(Batching):
    def __init__(self):
        self.sizes = []

    def act_batch(self, views, seeds):
        self.sizes.append(len(views))
        return super().act_batch(views, seeds)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, slow({"move_timeout": 120})], ids=str)
def test_that_many_questions_are_in_flight_and_no_more(options):
    agent = Crowd(12)
    results = play(agent, decks=20, concurrency=12, **options)
    assert not results.faults and results.standings == play(Acting(), decks=20).standings
    assert options or agent.most == 12


def test_act_batch_gets_at_least_that_many_views(tmp_path):
    agent = Counting()
    play(agent, decks=80, concurrency=40, out=tmp_path / "results")
    assert agent.sizes == [40] * (24 * 4)


@pytest.mark.parametrize(
    ("rules", "options"),
    [
        (Rules(3, rounds=2), {}),
        slow(Rules(4, 2, target=11), {"workers": 2}),
        slow(Rules(), {"move_timeout": 120}),
    ],
    ids=str,
)
def test_concurrency_changes_no_game(rules, options, tmp_path):
    entrants = [Acting(), Batching(), Remembering(), mock_bot("mixes=1", "note=a"), "ppo", "greedy"]
    found, expected = (
        (
            untimed(agents.tournament(entrants, rules, decks=1, out=out, **more)),
            [*saved_games(out)],
        )
        for out, more in ((tmp_path / "a", options | {"concurrency": 5}), (tmp_path / "b", {}))
    )
    assert found == expected and not found[0]["faults"]


def test_nor_the_end_of_a_sequential_test(tmp_path):
    expected = agents.tournament([Acting(), "expert"], until_decided=True).as_dict()
    for _ in range(2):
        options = {"until_decided": True, "concurrency": 20, "out": tmp_path / "results"}
        assert agents.tournament([Acting(), "expert"], **options).as_dict() == expected


class Straggling:
    """One game never gets its first answer. Once `games` others have ended, it stops the run."""

    weights_hash = "1"

    def __init__(self, games=None):
        self.games, self.begun, self.stop = games, 0, games and threading.Event()

    def new_game(self, rules, seat):
        self.begun += 1
        if self.games and self.begun == 1:
            self.stop.wait(60)
            time.sleep(0.5)
            raise KeyboardInterrupt
        if self.games and self.begun > self.games + 1:
            if self.begun == self.games + 4:
                self.stop.set()
            time.sleep(60)
        return Acting()


@pytest.mark.parametrize("options", [{"concurrency": 4}, {}, slow({"workers": 2})], ids=str)
def test_a_stop_loses_only_the_games_in_flight(options, tmp_path):
    out = tmp_path / "results"
    with pytest.raises(KeyboardInterrupt):
        play(Straggling(games=37), decks=30, concurrency=4, out=out)
    resumed = play(agent := Straggling(), decks=30, out=out, **options)
    assert "workers" in options or agent.begun == 60 - 37
    assert resumed.as_dict() == play(Straggling(), decks=30, out=tmp_path / "whole").as_dict()
    assert [*saved_games(out)] == [*saved_games(tmp_path / "whole")]


def test_games_stored_early_are_audited_too(tmp_path):
    first = Straggling(games=10)
    first.weights_hash = None
    with pytest.raises(KeyboardInterrupt):
        play(first, decks=30, concurrency=4, out=tmp_path / "results")
    with pytest.raises(OspreyError, match="games of another it"):
        play(Remembering(), decks=30, out=tmp_path / "results")


@pytest.mark.parametrize(
    ("seconds_for", "largest"), [(lambda views: 0.5, 256), (lambda views: 0.5 * views, 32)]
)
def test_batches_grow_while_that_pays(seconds_for, largest, tmp_path, monkeypatch):
    agent = Counting()
    clock = type("Clock", (), {"perf_counter": lambda: sum(map(seconds_for, agent.sizes))})
    monkeypatch.setattr(runner, "time", clock)
    play(agent, decks=256, out=tmp_path / "results")
    assert max(agent.sizes) == largest and len(agent.sizes) <= 48 * 256 // largest + 3


def test_an_error_in_a_batch_is_reported_and_found_by_halving():
    class Fragile(Counting):
        def act_batch(self, views, seeds):
            moves = super().act_batch(views, seeds)
            self.__dict__.setdefault("bad_seed", seeds[5 % len(seeds)])
            assert self.bad_seed not in seeds, "out of cheese"
            return moves

    with pytest.warns(UserWarning, match="it failed on a batch of 96 views.*out of cheese"):
        results = play(agent := Fragile(), decks=96)
    assert results["it"].forfeits == 1 and len(agent.sizes) <= 48 + 2 * 7


def test_an_audit_is_one_pass_over_choices_and_none_for_a_known_hash(tmp_path):
    asked = []

    class Single(Acting):
        def act(self, view, rng):
            asked.append(len(view.legal_moves()))
            return super().act(view, rng)

    batching, declared = Counting(), Counting()
    declared.weights_hash = "model-1"
    for _ in range(2):
        for calls in (asked, batching.sizes, declared.sizes):
            calls.clear()
        agents.tournament([Single(), batching, declared], decks=20, out=tmp_path / "results")
    assert len(asked) == sum(batching.sizes) == 64 and min(asked) > 1 and not declared.sizes
