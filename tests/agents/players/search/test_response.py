import pickle

import numpy as np
import pytest

import agents
from agents.players.loading import load_player
from agents.players.search.network_playouts import begin_search, likelihood, new_context, play_out
from agents.players.search.parameters import PARAMS
from agents.players.search.response import SearchResponse, can_model
from agents.players.search.target_model import target_of, target_probabilities
from osprey_env import Game, OspreyError, Rules, Views
from osprey_env.core.one_game.move import code_of, move_from
from tests.helpers import (
    EVERY_RULE,
    EVERY_VARIANT,
    SAMPLES,
    after,
    fullest_table,
    house_rules,
    network_of,
    positions,
    with_hidden_cards_swapped,
)

MODELS = ["random", "greedy", "expert", "ppo", "ppo@mixed"]


def loaded(name):
    return load_player("target", name)


def policy_of(target, game):
    """Each legal move of the seat to move, with its probability."""
    views = Views.of([game.view()])
    return zip(game.legal_moves(), target.policy(views, views.legal_moves()), strict=True)


def played(game, move):
    child = game.clone()
    child.play(move)
    return child


def expectimax(game, side, target):
    """The best score that a side can expect against the target, with every hand known."""
    if game.is_over:
        return game.scores[side]
    if game.seat % game.rules.sides == side:
        return max(expectimax(played(game, move), side, target) for move in game.legal_moves())
    policy = [each for each in policy_of(target, game) if each[1] >= PARAMS.min_target_probability]
    scores = [expectimax(played(game, move), side, target) for move, _ in policy]
    return np.average(scores, weights=[probability for _, probability in policy])


def context_for(target, game):
    context = new_context(network_of("champion", game.rules).packed, target_of(target, game.rules))
    begin_search(context, game.view()._state[0])
    return context


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        *((name, Rules()) for name in MODELS),
        ("ppo-1", Rules(3)),
        ("ppo", Rules(variant="scopa")),
        ("greedy+ppo@mixed", Rules(4, 2)),
        ("ppo+expert+ppo-1", Rules(6, 2)),
    ],
    ids=str,
)
def test_the_model_of_a_target_gives_its_true_probabilities(name, rules):
    target = loaded(name)
    model = target_of(target, rules)
    for game in positions(rules, 1):
        moves, expected = zip(*policy_of(target, game), strict=True)
        if len(moves) <= PARAMS.max_scored_moves:
            codes, found = np.array([code_of(move) for move in moves]), np.empty(len(moves))
            target_probabilities(model, game._state[0], codes, found)
            assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_its_values_in_the_last_deal_are_those_of_expectimax(name):
    target, spreads = loaded(name), []
    for seed in range(25):
        game = after(Rules(variant="mini", cards=range(12), hand_size=3, table_size=0), seed, 6)
        found = SearchResponse(target).values(Views.of([game.view()]), np.zeros(1, np.int64))
        expected = [expectimax(played(game, m), game.seat, target) for m in game.legal_moves()]
        assert found == pytest.approx(expected, abs=10 * PARAMS.margin_weight)
        spreads.append(np.ptp(expected))
    assert np.count_nonzero(spreads) >= 3


@pytest.mark.parametrize("name", ["random", "greedy"])
def test_a_playout_draws_the_targets_move_by_its_probabilities(name):
    """The playout stops at the searcher's last card, so the target's pile shows its one move."""
    game = Game.from_position(Rules(hand_size=2), ["5h 5s", "Kd Qd"], "Ah 2h 3h 4h")
    target, move = loaded(name), game.legal_moves()[0]
    context, piles = context_for(target, game), []
    for key in np.random.default_rng(0).integers(2**62, size=2000):
        state = game._state.copy()[0]
        state["key"] = key
        play_out(context, state, code_of(move), False, False)
        piles.append(state["piles"][0])
    game.play(move)
    assert len(set(piles)) > 1
    for reply, probability in policy_of(target, game):
        pile = sum(1 << card for card in (reply.card, *reply.captured))
        assert piles.count(pile) / len(piles) == pytest.approx(probability, abs=0.04)


def test_a_world_is_as_likely_as_the_targets_move_in_it():
    def after_taking_a_jack_with(hand, name):
        game = Game.from_position(Rules(), ["Kd Kh Qd Qh", hand], "10d Js 6s 6h")
        game.play(next(move for move in game.legal_moves() if move.card // 4 == 10))
        return likelihood(context_for(loaded(name), game), game._state[0])

    assert after_taking_a_jack_with("Jd 10c 9h 8h", "greedy") == PARAMS.target_epsilon / 2
    assert after_taking_a_jack_with("Jd 10c 9h 8h", "random") == 0.5
    assert after_taking_a_jack_with("Jd Jh 9h 8h", "greedy") == 0.5


@pytest.mark.filterwarnings("ignore:.*was trained")
@pytest.mark.parametrize("name", ["random", "expert", "ppo@mixed"])
def test_moves_are_legal_under_every_rule_and_do_not_depend_on_the_batch(name):
    all_rules = [*EVERY_RULE, *EVERY_VARIANT, *map(house_rules, range(12)), Rules(rounds=2)]
    views = [game.view() for rules in all_rules for game in positions(rules, 0) if game.round < 2]
    views = [*views[MODELS.index(name) :: 5], fullest_table().view()]
    response = pickle.loads(pickle.dumps(SearchResponse(loaded(name), worlds=4)))
    codes = response.choose(Views.of(views), np.arange(len(views))).checked().tolist()
    assert all(move_from(c) in view.legal_moves() for c, view in zip(codes, views, strict=True))
    for index in range(0, len(views), 11):
        assert (
            response.choose(Views.of([views[index]]), np.array([index])).checked() == codes[index]
        )


@pytest.mark.parametrize(("name", "rules"), [("ppo", Rules()), ("greedy+expert", Rules(4, 2))])
def test_hidden_cards_change_none_of_its_values(name, rules):
    response, rng, twins = SearchResponse(loaded(name), worlds=16), np.random.default_rng(0), 0
    for game in positions(rules, 2):
        if twin := with_hidden_cards_swapped(game, game.seat, rng):
            views, twins = Views.of([game.view(), twin.view()]), twins + 1
            np.testing.assert_array_equal(
                *np.split(response.values(views, np.ones(2, np.int64)), 2)
            )
    assert twins >= 20


def test_it_beats_champion_against_its_target_and_nears_the_exact_best_response():
    rules = Rules(variant="mini")
    response, champion = (
        agents.tournament([each, "greedy"], rules, decks=1500, seed=1).score_of(0)
        for each in (SearchResponse(loaded("greedy"), worlds=64), "champion:worlds=64")
    )
    assert champion.value < response.value
    assert response.low < agents.best_response_score("greedy", rules) < response.high


@pytest.mark.parametrize("name", ["champion", "search", f"{SAMPLES}/agent-1-mlp.safetensors@mixed"])
def test_a_model_without_a_compiled_strategy_is_refused(name):
    assert not can_model(loaded(name)) and not can_model(loaded(f"expert+{name}"))
    with pytest.raises(OspreyError, match="can model only"):
        SearchResponse(loaded(name))


def test_it_refuses_rules_that_its_model_cannot_play():
    with pytest.raises(OspreyError, match="needs teams of 2"):
        SearchResponse(loaded("greedy+expert")).check_rules(Rules())


def test_its_identity_depends_on_its_model_and_its_guide():
    responses = [SearchResponse(loaded(name)) for name in MODELS]
    responses += [SearchResponse(loaded(name)) for name in ("greedy+expert", "expert+greedy")]
    responses.append(SearchResponse(loaded("ppo"), loaded(f"{SAMPLES}/run-2")))
    assert len({each.identity.weights_hash for each in responses}) == len(responses)
