"""`endgame`, and the exact values that it shares with advice, reviews and teaching."""

import copy
import itertools
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import agents
from agents.training.learners.teacher import labels_of
from osprey_env import Game, OspreyError, Record, Rules, Views, write_records
from osprey_env.core.ruleset.notation import names_of
from tests.agents.players.kinds import mock_bot
from tests.helpers import VARIANTS, after, player, positions
from tests.referee import Referee

RULES = [
    *(Rules(2, variant=name) for name in VARIANTS),
    Rules(capture="played", sweep=1),
    Rules(capture="optional", hand_size=3),
    Rules(rounds=2),
    Rules(variant="scopa", hand_size=4, table_size=5),  # Its last deal is short, and uneven.
]


def advice(name, view):
    return agents.advise(agents.load(name), view, np.random.default_rng(0))


def minimax(judge, move, seat):
    """The seat's score after the move, by trying every line."""
    judge = copy.copy(judge)
    judge.hands, judge.piles = [*map(list, judge.hands)], [*map(list, judge.piles)]
    judge.table, judge.sweeps, judge.points = [*judge.table], [*judge.sweeps], [*judge.points]
    judge.history, judge.barred = [], [set(), set()]
    judge.play(*move)
    if judge.is_over:
        return judge.scores()[seat]
    return (max if judge.seat == seat else min)(minimax(judge, m, seat) for m in judge.moves())


def open_endings(rules, count):
    """Games of `expert` against itself, before each of their last moves, with their referees."""
    expert, rng = agents.load("expert"), np.random.default_rng(0)
    for seed in range(count):
        game = Game(rules, seed)
        while not game.is_over:
            game.play(expert.act(game.view(), rng))
        record = Record.of(game)
        judge = Referee(rules, record.decks, record.dealer)
        for game, move in zip(record.positions(), record.moves, strict=False):
            is_last_deal = not judge.pack and judge.round + 1 == rules.rounds
            if is_last_deal and sum(map(len, judge.hands)) <= 7:
                yield game.view(), judge
            judge.play(move.card, move.captured)


@pytest.fixture(scope="module")
def views():
    """Whole games of random moves, and close endings."""
    whole = [game.view() for game in positions(Rules(), 0)]
    return Views.of(whole + [view for view, _ in open_endings(Rules(), 60)])


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_its_values_agree_with_minimax_over_the_referee(rules):
    stakes = 0
    for view, judge in open_endings(rules, 25):
        found = advice("endgame:base=greedy", view)
        assert found.is_exact and found.unit == "expected score"
        values = {(move.card, move.captured): value for move, value in found.ranking}
        assert values == {move: minimax(judge, move, judge.seat) for move in judge.moves()}
        stakes += len({*values.values()}) > 1
    assert stakes


@pytest.mark.parametrize("base", ["ppo", "greedy", "random", "ppo@mixed"])
def test_it_changes_only_its_bases_mistakes(base, views):
    seeds, agent = range(len(views)), agents.load(f"endgame:base={base}")
    moves = agent.act_batch(views, seeds), agents.load(base).act_batch(views, seeds)
    assert moves[0] != moves[1]
    for view, own, usual in zip(views, *moves, strict=True):
        values, shares = dict(advice("endgame", view).ranking), agent.probabilities(view)
        best = [move for move in values if view.pack_size or values[move] == max(values.values())]
        assert own == usual if usual in best else own in best
        played = {*itertools.compress(view.legal_moves(), shares)}
        assert own in played <= {*best} and shares.sum() == pytest.approx(1)
        if base == "ppo":
            preferences = dict(advice(base, view).ranking)
            assert preferences[own] == max(preferences[move] for move in best)


@pytest.mark.parametrize(
    ("rules", "turn"),
    [
        (Rules(), 39),
        (Rules(rounds=2), 44),
        (Rules(target=11), 44),
        (Rules(3), 44),
        (Rules(4, 2), 44),
        (Rules(hand_size=8), 35),  # The mover holds seven cards.
    ],
    ids=str,
)
def test_elsewhere_it_gives_its_bases_advice(rules, turn):
    view = after(rules, 0, turn).view()
    found = advice("endgame:base=expert", view)
    assert found == advice("expert", view) and not found.is_exact


def test_six_cards_are_solved_unless_the_table_is_too_crowded():
    assert advice("endgame:base=greedy", after(Rules(hand_size=8), 0, 36).view()).is_exact
    game = Game(Rules(capture="optional", hand_size=6), 0)
    while game.turn < 36:
        game.play(next(move for move in game.legal_moves() if not move.captured))
    assert advice("endgame:base=greedy", game.view()) == advice("greedy", game.view())


def test_only_exact_figures_are_called_so(osprey):
    view = after(Rules(), 0, 40).view()
    assert not advice("champion:worlds=3", view).is_exact
    assert advice("nash", Game(Rules(variant="mini"), 0).view()).is_exact
    piles = [names_of(view.piles[seat]) for seat in (view.seat, 1 - view.seat)]
    typed = ["advise", "--adviser", "endgame", "--pack", 0, "--hand", *names_of(view.hand).split()]
    typed += ["--table", *names_of(view.table).split()]
    assert "expected score (exact)" in osprey(*typed, "--piles", *piles).out
    assert json.loads(osprey(*typed, "--json", "--piles", *piles).out)["is_exact"] is True
    assert json.loads(osprey(*typed, "--json").out)["is_exact"] is False  # It guesses the piles.


def test_a_review_is_exact_in_the_last_deal(tmp_path):
    games = [after(Rules(), seed, None) for seed in range(12)]
    write_records(tmp_path / "games", games)
    late = [m for m in agents.review(tmp_path / "games", "champion:worlds=1").moves if not m.pack]
    for move in late:
        ranking = advice("endgame", after(Rules(), move.game, move.number - 1).view()).ranking
        assert move.loss == move.first_loss == ranking[0][1] - dict(ranking)[move.played]
    assert any(move.loss for move in late)


def test_it_teaches_its_bases_labels_and_then_exact_ones(views):
    moves, seeds = views.legal_moves(), np.arange(len(views))
    own, base = (labels_of(player(name), views, moves, seeds) for name in ("endgame", "ppo"))
    is_late = np.array([not view.pack_size for view in views])[moves.owners]
    np.testing.assert_array_equal(np.array(own)[:, ~is_late], np.array(base)[:, ~is_late])
    rankings = [dict(advice("endgame", view).ranking) for view in views]
    for row in np.flatnonzero(is_late):
        values = rankings[moves.owners[row]]
        assert own.estimates[row] == values[moves[row]] == max(values.values()) - own.regrets[row]
    assert own.regrets.any() and not own.probabilities[own.regrets > 0].any()
    assert np.bincount(moves.owners, own.probabilities) == pytest.approx(1)


def test_a_base_has_its_own_options_and_another_hash():
    names = "ppo", "endgame", "endgame:base=ppo-1", "endgame:base=champion:worlds=3,network=ppo"
    assert len({agents.load(name).weights_hash for name in names}) == len(names)


@pytest.mark.parametrize("spelling", ["endgame:base=", "endgame: base = "])
@pytest.mark.parametrize("base", ["py:bot.py:act", "cmd:touch ran", "champion:network=ppo", "."])
def test_a_name_in_a_spec_opens_no_base(spelling, base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bot.py").write_text("open('ran', 'w').close()")
    with pytest.raises(OspreyError, match=r"pass agents\.load"):
        gymnasium.make("osprey_env:Osprey-v0", opponent=spelling + base)
    assert not Path("ran").exists()


def test_a_stored_tournament_is_tied_to_the_code_of_the_base(osprey, refusal):
    code = "def act(view, rng):\n    return view.legal_moves()[0]\n"
    Path("based.py").write_text(code)
    command = "evaluate", "endgame:base=py:based.py:act", "greedy", "--out", "results.sqlite"
    assert osprey(*command, "--decks", 2).code == 0
    Path("based.py").write_text(f"{code}LIMIT = 1\n")
    assert "based.py" in refusal(*command, "--decks", 4)


def test_a_program_as_its_base_keeps_its_name_and_its_time_limit():
    program = mock_bot()
    results = agents.tournament([f"endgame:base={program}", program], decks=1, move_timeout=60)
    wrapped, plain = results.plan.entrants
    assert wrapped.program == plain.program is not None and not results.faults
