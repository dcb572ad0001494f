import itertools
import json
import re
import warnings
from collections import defaultdict

import numpy as np
import pytest

import agents
from agents.players.solving import tree_response
from osprey_env import Game, OspreyError, Rules, Views
from tests import referee
from tests.helpers import ROOT, SAMPLES, positions, slow

MINI = Rules(variant="mini")
EIGHT = Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d 4c 4d", table_size=0)
SIX = Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d", table_size=0)


@pytest.mark.parametrize(("rules", "score"), [(MINI, 0.678822), (EIGHT, 0.646164)], ids=["10", "8"])
def test_the_exact_values_against_random(rules, score):
    assert round(agents.best_response_score("random", rules), 6) == score


def slow_score(agent, rules):
    """Every order of the deck, with the views themselves as information sets."""

    def value(weighted, seat):
        game = weighted[0][0]
        if game.is_over:
            return sum(weight * each.scores[seat] for each, weight in weighted)
        if game.seat != seat:
            return total(
                [
                    (played(each, move), weight * chance)
                    for each, weight in weighted
                    for move, chance in zip(
                        each.legal_moves(), agent.probabilities(each.view()), strict=True
                    )
                ],
                seat,
            )
        return max(
            total([(played(each, move), w) for each, w in weighted], seat)
            for move in game.legal_moves()
        )

    def played(game, move):
        (twin := game.clone()).play(move)
        return twin

    def total(weighted, seat):
        sets = defaultdict(list)
        for game, weight in weighted:
            sets[game.view(seat)].append((game, weight))
        return sum(value(each, seat) for each in sets.values())

    decks = [
        deck
        for deck in itertools.permutations(rules.cards)
        if referee.is_fit(deck[2 * rules.hand_size :][: rules.table_size], rules.variant)
    ]
    seatings = list(itertools.product((0, 1), repeat=2))
    games = {
        dealer: [(Game(rules, 0, deck=deck, dealer=dealer), 1) for deck in decks]
        for dealer in (0, 1)
    }
    return sum(total(games[dealer], seat) for seat, dealer in seatings) / 4 / len(decks)


class Lopsided:
    """Its play depends on the number of its seat."""

    def act(self, view, rng):
        return rng.choice(view.legal_moves(), p=self.probabilities(view))

    def probabilities(self, view):
        weights = np.arange(1, len(view.legal_moves()) + 1) ** (3.0 * view.seat)
        return weights / weights.sum()


@pytest.mark.parametrize(
    "rules",
    [
        Rules(variant="mini", cards="Ac Ad 2c 3c", table_size=0),
        slow(Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d", table_size=1, capture="forced")),
        slow(
            Rules(
                variant="escoba",
                cards="5c 5d 10c 10d 7d 8c",
                hand_size=1,
                table_size=2,
                capture="optional",
            )
        ),
        slow(Rules(variant="pasur", cards="Ac 2c 9c 10d Jc Qd", table_size=1, hand_size=2)),
    ],
    ids=str,
)
def test_it_agrees_with_a_slow_search_of_every_deck(rules, monkeypatch):
    monkeypatch.setattr(tree_response, "_BATCH", 7)
    for agent in (agents.load("expert"), Lopsided()):
        assert agents.best_response_score(agent, rules) == pytest.approx(slow_score(agent, rules))


@pytest.mark.parametrize(
    "name",
    [
        slow("random"),
        "greedy",
        slow("expert"),
        slow("ppo"),
        "ppo@mixed",
        slow(f"{SAMPLES}/agent-1-mlp.safetensors"),
        f"{SAMPLES}/agent-1-mlp.safetensors@mixed",
        f"{SAMPLES}/agent-2-module.safetensors@py:{ROOT}/examples/own_network.py:Net:width=4@mixed",
        slow(f"sb3:{SAMPLES}/sb3-stock.zip"),
    ],
    ids=lambda name: name[-20:],
)
def test_an_agents_probabilities_are_how_it_plays(name):
    agent, draws, is_mixed = agents.load(name), 2000, False
    for game in itertools.islice(positions(Rules(capture="optional"), 3), 0, None, 4):
        view, chances = game.view(), agent.probabilities(game.view())
        moves = agent.act_batch(Views.of([view] * draws), range(draws))
        shares = np.array([moves.count(move) for move in view.legal_moves()]) / draws
        assert (
            abs(shares - chances) <= 4.5 * np.sqrt(chances * (1 - chances) / draws) + 1e-3
        ).all()
        is_mixed |= chances.max() < 0.9
    assert is_mixed or not (name.endswith("mixed") or name in ("random", "greedy"))


class First:
    def act(self, view, rng):
        return view.legal_moves()[0]


class Remembering:
    def new_game(self, rules, seat):
        return First()


def test_what_was_assumed_of_an_agent_without_probabilities_is_said():
    exact = agents.best_response_score(agents.from_scorer(lambda rows: 0 * rows[:, 0]), SIX)
    with warnings.catch_warnings(action="error"):
        assert agents.best_response_score(First(), SIX) == pytest.approx(exact)
    with pytest.warns(UserWarning, match="a new player"):
        assert agents.best_response_score(Remembering(), SIX) == pytest.approx(exact)


def test_an_agent_that_plays_at_random_is_refused_without_its_probabilities():
    agent = First()
    agent.act = lambda view, rng: view.legal_moves()[rng.integers(len(view.legal_moves()))]
    with pytest.raises(OspreyError, match="two different moves in one view"):
        agents.best_response_score(agent, SIX)


@pytest.mark.parametrize("told", [[1.0], [0.5, 0.6], [1.5, -0.5], [np.nan, 1], "ab"])
def test_bad_probabilities_are_refused(told):
    agent = First()
    agent.probabilities = lambda view: told
    with pytest.raises(OspreyError, match="probabilities"):
        agents.best_response_score(agent, SIX)


def test_the_command(osprey, refusal):
    flags = ["--exact", "--variant=mini", "--cards", "Ac Ad 2c 2d 3c 3d 4c 4d", "--table-size=0"]
    assert "0.646164" in osprey("exploit", "random", *flags).out
    code, out, err = osprey("exploit", "search:worlds=2", *flags, "--json")
    assert (code, err) == (0, "") and "gives no probabilities" in json.loads(out)["assumption"]
    assert "drop --steps" in refusal("exploit", "random", *flags, "--steps=5")
    assert re.search(r"too large.* about \de\+\d\d leaves", refusal("exploit", "random", "--exact"))
    fourteen = ["--variant=mini", "--cards", " ".join(r + s for r in "A234567" for s in "cd")]
    assert "reads the history" in refusal("exploit", "champion", "--exact", *fourteen)
    assert "2 players and 1 round" in refusal("exploit", "random", *flags, "--rounds=2")
    assert "has no mixed strategy" in refusal("exploit", "greedy@mixed", *flags)


@pytest.mark.slow
def test_checkpoints_of_a_small_game_log_their_exploitability(tmp_path):
    agents.train(
        agents.TrainConfig(**EIGHT.stored(), steps=60_000, checkpoint_steps=16_000), tmp_path
    )
    first, *_, last = json.loads((tmp_path / "progress.json").read_text())["checks"]
    for figure, source in (
        ("exploitability", tmp_path),
        ("mixed_exploitability", f"{tmp_path}@mixed"),
    ):
        assert last[figure] == pytest.approx(agents.best_response_score(source, EIGHT) - 0.5)
    assert last["mixed_exploitability"] < first["mixed_exploitability"]


def test_a_scorer_that_draws_lots_of_its_own_is_not_taken_for_exact():
    rng = np.random.default_rng(0)
    with pytest.raises(OspreyError, match="draws lots"):
        agents.best_response_score(agents.from_scorer(lambda rows: rng.random(len(rows))), SIX)
