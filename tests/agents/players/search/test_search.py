import itertools
import json
import pickle
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import agents
from agents.players.base.choices import choices_in_chunks
from agents.players.loading import load_player
from agents.players.networks.pretrained import WEIGHTS
from agents.players.search.champion import Champion, evaluate_as_champion
from agents.players.search.ismcts import NODE, evaluate_by_ismcts
from agents.players.search.last_deal_search import solve
from agents.players.search.network_playouts import new_context, work_done
from agents.players.search.opponent_model import likelihood_of, new_model, read_styles
from agents.players.search.parameters import PARAMS
from agents.players.search.rollouts import Search, evaluate_by_rollouts
from agents.players.search.round_values import OUTLOOK, prepare_outlook, win_probability
from osprey_env import Game, OspreyError, Record, Rules, Views
from osprey_env.core.one_game.move import code_of
from osprey_env.engine.game_flow import play_in_round, reopen_round
from osprey_env.engine.sampling import empty_world_counts
from tests.helpers import (
    EVERY_AGENT,
    EVERY_VARIANT,
    SAMPLES,
    after,
    fullest_table,
    house_rules,
    network_of,
    positions,
    run_python,
    slow,
)
from tests.referee import Referee

STEADY = 1e-15  # A tremble that changes no value, but stops the pruning.


def judge_of(game):
    record = Record.of(game)
    judge = Referee(game.rules, record.decks, record.dealer)
    for move in record.moves:
        judge.play(move.card, move.captured)
    return judge


def played(judge, move):
    child = pickle.loads(pickle.dumps(judge))
    child.play(*move)
    return child


def solved(game, side, tremble, network=None):
    return solve(game._state[0], side, tremble, network, None)[0]


def blank_model():
    return new_model(network_of("champion").packed)


def minimax(judge):
    """Side 0's score, with the margin to settle ties."""
    if judge.is_over:
        return judge.scores()[0] + PARAMS.margin_weight * (judge.points[0] - judge.points[1])
    values = [minimax(played(judge, move)) for move in judge.moves()]
    return min(values) if judge.seat % 2 else max(values)


@pytest.mark.parametrize(
    ("rules", "moves_made"),
    [
        slow(Rules(), 40),
        (Rules(capture="played"), 41),
        (Rules(capture="optional"), 43),
        slow(Rules(4, 2), 40),
        slow(Rules(6, 2), 39),
    ],
    ids=str,
)
def test_the_solver_agrees_with_plain_minimax(rules, moves_made):
    for seed in range(12):
        game = after(rules, seed, moves_made)
        expected = minimax(judge_of(game))
        for side, own in enumerate([expected, 1 - expected]):
            assert solved(game, side, STEADY) == pytest.approx(own)
            assert solved(game, side, 0.0) == pytest.approx(
                own, abs=0.1
            )  # The win, not the margin.


def max_n(judge):
    """Every vector of payoffs that can follow if each side maximises its own, however ties fall."""
    if judge.is_over:
        points = np.array(judge.points)
        margins = points - (points.sum() - points) / (judge.sides - 1)
        return {tuple(np.round(judge.scores() + PARAMS.margin_weight * margins, 9))}
    side, options = judge.seat % judge.sides, [max_n(played(judge, m)) for m in judge.moves()]
    assured = max(min(payoffs[side] for payoffs in option) for option in options)
    return {payoffs for option in options for payoffs in option if payoffs[side] >= assured}


@pytest.mark.parametrize("rules", [slow(Rules(3, capture="played")), Rules(6, 3)], ids=str)
def test_the_solver_agrees_with_plain_max_n_at_three_sides(rules):
    settled = 0
    for seed in range(25):
        game = after(rules, seed, 40)
        possible = max_n(judge_of(game))
        for side, payoffs in enumerate(zip(*possible, strict=True)):
            assert round(solved(game, side, STEADY), 9) in payoffs
        settled += len(possible) == 1
    assert settled >= 10


def test_pruning_saves_work_and_keeps_the_value_of_a_round_that_is_not_the_last():
    works = np.zeros(2)
    for seed in range(30):
        state = after(Rules(rounds=3), seed, 40)._state[0]
        values, work = zip(
            *(solve(state, 0, each, None, None) for each in (0.0, STEADY)), strict=True
        )
        assert values[0] == pytest.approx(values[1])
        works += work
    assert 2 * works[0] < works[1]


@pytest.mark.slow
@pytest.mark.parametrize("rules", [Rules(target=7), Rules(3, rounds=3)], ids=str)
def test_the_outlook_is_the_score_of_playing_the_later_rounds(rules):
    greedy, rng, outlook = agents.load("greedy"), np.random.default_rng(0), np.zeros(1, OUTLOOK)[0]
    game = after(rules, 2, 47)
    state, (move,) = game._state.copy()[0], game.legal_moves()[:1]
    prepare_outlook(state, 5, outlook)
    play_in_round(state, code_of(move))
    game.play(move)
    chances = [win_probability(state, side, outlook) for side in range(rules.sides)]
    scores = []
    for _ in range(300):
        hands, deck = game.hand_sizes, rng.permutation(52).tolist()
        later = Game.from_position(
            rules,
            [deck[4 * seat :][:4] for seat in range(len(hands))],
            deck[-4:],
            dealer=rng.integers(len(hands)),
            round=1,
            points=game.points,
            seed=rng.integers(2**32),
        )
        while not later.is_over:
            later.play(greedy.act(later.view(), rng))
        scores.append(later.scores)
    assert np.ptp(chances) > 0.1 and chances == pytest.approx(np.mean(scores, axis=0), abs=0.06)


@pytest.mark.slow
def test_champion_sets_traps_that_the_network_falls_into():
    """Both play the last deal perfectly, so only their choices in lost positions differ."""

    def in_the_last_deal(name):
        late, early = agents.load(name), agents.load("ppo-1")
        return SimpleNamespace(
            act=early.act,
            act_batch=lambda views, seeds: (early if views[0].pack_size else late).act_batch(
                views, seeds
            ),
        )

    champion, search = (
        agents.tournament([in_the_last_deal(name), "ppo-1"], decks=2000).score_of(0)
        for name in ("champion", "search")
    )
    assert champion.value > search.value > search.low > 0.5


def large_hands(laid):
    """Five hands of ten cards, after some turns on which every card was laid."""
    game = Game(Rules(players=5, hand_size=10, table_size=2, capture="optional"), 0)
    for _ in range(laid):
        game.play(next(move for move in game.legal_moves() if not move.captured))
    return Views.of([game.view()])


@pytest.mark.slow
@pytest.mark.parametrize("laid", [0, 10, 25])
def test_the_work_of_every_search_is_bounded_with_large_hands(laid):
    views = large_hands(laid)
    ((_, choices),) = choices_in_chunks(views, np.zeros(1, np.int64))
    counts, guide = (
        empty_world_counts(views.states),
        new_context(Champion().network_for(views[0].rules).packed),
    )
    assert 0 < evaluate_by_rollouts(choices, counts, Search.worlds) < 2_500_000
    assert 0 < evaluate_by_ismcts(choices, counts, np.empty(1001, NODE), 0.7) < 3_100_000
    guide.work[0] = guide.outlook[0]["work"] = 0
    evaluate_as_champion(choices, guide, counts, Champion.worlds)
    assert work_done(guide) < 1_000_000


def test_the_work_of_a_move_is_bounded_on_the_fullest_table():
    views, network = (
        Views.of([fullest_table().view()]),
        network_of("champion"),
    )
    ((_, choices),), guide = (
        choices_in_chunks(views, np.zeros(1, np.int64)),
        new_context(network.packed),
    )
    evaluate_as_champion(choices, guide, empty_world_counts(views.states), Champion.worlds)
    assert len(choices.moves) > 5000 and 0 < work_done(guide) < 1_000_000


@pytest.mark.parametrize("rules", [*EVERY_VARIANT, *map(house_rules, range(12))], ids=str)
def test_a_views_finished_deals_are_played_again_as_they_were(rules):
    games = [game.clone() for game in positions(rules, 1) if game.round == 0]
    state, deal = games[-1].view()._state.copy()[0], rules.players * rules.hand_size
    assert reopen_round(state) == (games[-1].turn >= deal)
    for game in games[: games[-1].turn // deal * deal]:
        for field in ("hands", "piles", "table", "barred", "sweeps", "pack", "last_capturer"):
            assert np.array_equal(state[field], game._state[0][field])
        play_in_round(state, code_of(games[-1].history[game.turn]))


@pytest.mark.slow
def test_each_seats_style_is_read_from_its_moves():
    players, model, shares = [*map(agents.load, ("ppo", "expert", "ppo"))], blank_model(), []
    model = model._replace(network=network_of(players[0], Rules(3)).packed)
    for seed in range(20):
        game, rng = Game(Rules(3), seed), np.random.default_rng(seed)
        while game.turn < 36 or game.seat:
            game.play(players[game.seat].act(game.view(), rng))
        read_styles(model, game.view()._state[0])
        shares.append(model.expert_weights[:3].copy())
    own, expert, network = np.mean(shares, axis=0)
    assert own == 0 and expert > 0.7 and network < 0.15


@pytest.mark.slow
def test_no_win_or_tie_is_thrown_away_in_the_last_deal():
    decisive = 0
    for seed in range(150):
        game = after(Rules(), seed, 41)
        judge, sign = judge_of(game), -1 if game.seat else 1
        outcomes = {move: round(2 * sign * minimax(played(judge, move))) for move in judge.moves()}
        for name in ("search", "champion"):
            move = agents.load(name).act(game.view(), np.random.default_rng(0))
            assert outcomes[move.card, move.captured] == max(outcomes.values())
        decisive += len(set(outcomes.values())) > 1
    assert decisive >= 5


@pytest.mark.slow
def test_a_world_in_which_the_opponent_passed_up_a_prize_is_unlikely():
    def after_taking_a_jack_with(hand):
        game = Game.from_position(Rules(), ["Kd Kh Qd Qh", hand], "10d Js 6s 6h")
        game.play(next(move for move in game.legal_moves() if move.card // 4 == 10))
        return likelihood_of(blank_model(), game._state[0])[0]

    assert after_taking_a_jack_with("Jd 9s 9h 8h") == 1
    assert after_taking_a_jack_with("Jd 10c 9h 8h") < 0.5


def test_advice_ranks_every_move_with_the_agents_own_choice_first():
    views = (after(Rules(), 3, made).view() for made in itertools.count())
    view = next(view for view in views if len(view.legal_moves()) > 3)
    for name in ("ppo", "search", "ismcts", "champion"):
        agent = agents.load(name)
        ranking = agents.advise(agent, view, np.random.default_rng(0)).ranking
        assert sorted(move for move, _ in ranking) == view.legal_moves()
        assert dict(ranking)[agent.act(view, np.random.default_rng(0))] == ranking[0][1]


@pytest.mark.parametrize("rules", [Rules(), Rules(3, rounds=3)], ids=str)
def test_an_expected_score_lies_from_0_to_1(rules):
    champion, rng = agents.load("champion:worlds=4"), np.random.default_rng(0)
    games = (game for seed in range(3) for game in positions(rules, seed))
    figures = [x for game in games for _, x in agents.advise(champion, game.view(), rng).ranking]
    assert (np.nanmin(figures), np.nanmax(figures)) == (0, 1)


@pytest.mark.parametrize(("name", "searched"), [("champion:worlds=2", 8), ("search:worlds=2", 16)])
def test_a_move_that_was_not_searched_has_no_figure(name, searched, osprey):
    position = ["--hand", "10c 10d 9c 9d", "--table", "Ac Ad 2c 2d 3c 3d 4c 4d 5c 6c 7c 8c"]
    command = ["advise", *position, "--adviser", name]
    moves = json.loads(osprey(*command, "--json").out, parse_constant=pytest.fail)["moves"]
    is_valued = [move["estimate"] is not None for move in moves]
    assert searched <= sum(is_valued) < len(moves) and is_valued == sorted(is_valued, reverse=True)
    assert osprey(*command).out.count("not searched") == len(moves) - sum(is_valued)


@pytest.mark.slow
def test_every_agent_plays_on_a_thread_with_a_small_stack():
    done = run_python(f"""
import threading, agents
threading.stack_size(512 * 1024)
agents.tournament({EVERY_AGENT}, decks=1)  # The compiler needs more.
thread = threading.Thread(target=lambda: print(agents.tournament({EVERY_AGENT}, decks=1).faults))
thread.start()
""")
    assert done.stdout == "[]\n", done.stderr


def test_champion_searches_over_any_move_scorer(tmp_path):
    def play(name):
        results = agents.tournament({"it": name, "greedy": "greedy"}, decks=6, seed=1)
        return results["it"].margin

    own = agents.load(name := f"champion:worlds=20,network={SAMPLES}/run-2")
    assert own.weights_hash == agents.load(SAMPLES / "run-2").weights_hash + "@champion"
    shipped = play(f"champion:worlds=20,network={WEIGHTS}/duel.safetensors")
    assert play(pickle.loads(pickle.dumps(own))) == play(name) != shipped
    assert shipped == play("champion:worlds=20")
    with pytest.warns(UserWarning, match="not for Scopa"):
        own.act(Game(Rules(variant="scopa"), 0).view(), np.random.default_rng(0))
    for network in (
        SAMPLES / "agent-1-mlp.safetensors",
        SAMPLES / "solution-1.safetensors",
        "expert",
    ):
        with pytest.raises(OspreyError, match="needs a network of the move scorer"):
            agents.load(f"champion:network={network}")
    with pytest.raises(OspreyError, match="cannot open a network"):
        gymnasium.make("Osprey-v0", opponent=name)


@pytest.mark.parametrize("name", ["champion:worlds=8", "search:worlds=1"])
def test_a_search_values_a_required_move_that_it_would_pass_over(name):
    game = Game(Rules(capture="optional", table_size=8), 0)
    while len(game.legal_moves()) < 30:
        game.play(next(move for move in game.legal_moves() if not move.captured))
    player, views, seeds = load_player(name, name), Views.of([game.view()]), np.zeros(1, np.int64)
    usual, codes = player.values(views, seeds), views.legal_moves().codes
    (passed_over,) = np.isnan(usual).nonzero()
    assert len(passed_over) >= 14
    for row in passed_over:
        assert not np.isnan(player.values(views, seeds, codes[[row]])[row])
    best = codes[[np.nanargmax(usual)]]
    np.testing.assert_array_equal(player.values(views, seeds, best), usual)
