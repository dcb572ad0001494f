import itertools
import json
import pickle

import numpy as np
import pytest

import agents
from agents.players.search.opponent_model import likelihood_of
from agents.players.search.solver import MARGIN_WEIGHT, solve
from osprey_env import Game, Record, Rules
from tests.helpers import EVERY_AGENT, after, positions, run_python
from tests.referee import Referee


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


def minimax(judge):
    """Side 0's score, with the margin to settle ties."""
    if judge.is_over:
        return judge.scores()[0] + MARGIN_WEIGHT * (judge.points[0] - judge.points[1])
    values = [minimax(played(judge, move)) for move in judge.moves()]
    return min(values) if judge.seat % 2 else max(values)


@pytest.mark.parametrize(
    ("rules", "moves_made"),
    [
        (Rules(), 40),
        (Rules(capture="played"), 41),
        (Rules(capture="optional"), 43),
        (Rules(4, 2), 40),
        (Rules(6, 2), 39),
    ],
    ids=str,
)
def test_the_solver_agrees_with_plain_minimax(rules, moves_made):
    for seed in range(12):
        game = after(rules, seed, moves_made)
        expected = minimax(judge_of(game))
        assert solve(game._state[0], 0, 0.0) == pytest.approx(expected)
        assert solve(game._state[0], 1, 0.0) == pytest.approx(1 - expected)


def max_n(judge):
    """Every vector of payoffs that can follow if each side maximises its own, however ties fall."""
    if judge.is_over:
        points = np.array(judge.points)
        margins = points - (points.sum() - points) / (judge.sides - 1)
        return {tuple(np.round(judge.scores() + MARGIN_WEIGHT * margins, 9))}
    side, options = judge.seat % judge.sides, [max_n(played(judge, m)) for m in judge.moves()]
    assured = max(min(payoffs[side] for payoffs in option) for option in options)
    return {payoffs for option in options for payoffs in option if payoffs[side] >= assured}


@pytest.mark.parametrize("rules", [Rules(3, capture="played"), Rules(6, 3)], ids=str)
def test_the_solver_agrees_with_plain_max_n_at_three_sides(rules):
    settled = 0
    for seed in range(25):
        game = after(rules, seed, 40)
        possible = max_n(judge_of(game))
        assert tuple(round(solve(game._state[0], side, 0.0), 9) for side in range(3)) in possible
        settled += len(possible) == 1
    assert settled >= 10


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


def test_a_world_in_which_the_opponent_passed_up_a_prize_is_unlikely():
    def after_taking_a_jack_with(hand):
        game = Game.from_position(Rules(), ["Kd Kh Qd Qh", hand], "10d Js 6s 6h")
        game.play(next(move for move in game.legal_moves() if move.card // 4 == 10))
        return likelihood_of(agents.load("ppo").network_for(Rules()).packed, game._state[0])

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


def test_every_agent_plays_on_a_thread_with_a_small_stack():
    done = run_python(f"""
import threading, agents
threading.stack_size(512 * 1024)
agents.tournament({EVERY_AGENT}, decks=1)  # The compiler needs more.
thread = threading.Thread(target=lambda: print(agents.tournament({EVERY_AGENT}, decks=1).faults))
thread.start()
""")
    assert done.stdout == "[]\n", done.stderr
