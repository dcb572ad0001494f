import itertools
import warnings
from collections import Counter

import numpy as np
import pytest

import agents
from osprey_env import (
    Game,
    IllegalMove,
    Move,
    OspreyError,
    Rules,
    Tables,
    Views,
    cards,
    feature_names,
)
from osprey_env.core.players.player_agent import PlayerAgent
from tests import referee
from tests.helpers import (
    CAPTURES,
    EVERY_AGENT,
    EVERY_RULE,
    EVERY_VARIANT,
    QUICK,
    after,
    any_action,
    fullest_table,
    network_of,
    positions,
    slow,
    slow_except,
)


def rng(seed=0):
    return np.random.default_rng(seed)


def worth(group):
    return sum(1 + 1.2 * (card % 4 == 0) + 5 * (card in (4, 37)) for card in group)


def best_capture(hand, table):
    return max(
        (worth([c, *group]) for c in hand for group in referee.captures(c, table)), default=0
    )


@pytest.fixture(scope="module")
def views():
    longer = [Rules(rounds=2), Rules(4, 2, target=4)]
    usual = [game.view() for rules in (*EVERY_RULE, *longer) for game in positions(rules, 0)]
    return usual + [fullest_table().view()] * 3


@pytest.mark.parametrize(
    "name", [slow(name) if name == QUICK["search"] else name for name in EVERY_AGENT]
)
def test_moves_are_legal_at_every_table_and_do_not_depend_on_the_batch(name, views):
    agent = agents.load(name)
    moves = agent.act_batch(Views.of(views), np.arange(len(views)))
    assert all(move in view.legal_moves() for move, view in zip(moves, views, strict=True))
    for index in range(0, len(views), 11):
        assert agent.act_batch(Views.of([views[index]]), [index]) == [moves[index]]


def test_random_is_uniform_over_moves_and_greedy_over_ties():
    view = Game.from_position(Rules(), ["8d 3d Kd Kh", "Jc Jd Jh"], "8h 5s 3h 2d Ah").view()
    views, seeds = Views.of([view] * 3000), np.arange(3000)
    counts = Counter(agents.load("random").act_batch(views, seeds))
    assert len(counts) == 5 and all(520 < count < 680 for count in counts.values())
    view = Game.from_position(Rules(), ["Kc Ks Qs 10d", "Jc Jd Jh"], "8h 8s 9h 9d 7h").view()
    counts = Counter(map(str, agents.load("greedy").act_batch(Views.of([view] * 3000), seeds)))
    assert counts.keys() == {"lay Ks", "lay Qs"} and min(counts.values()) > 1400


@pytest.mark.parametrize("capture", CAPTURES)
def test_greedy_takes_the_most_worth_or_lays_the_least(capture):
    for game in (game for seed in range(5) for game in positions(Rules(capture=capture), seed)):
        view = game.view()
        move = agents.load("greedy").act(view, rng())
        if best := best_capture(view.hand, view.table):
            assert move.captured and worth([move.card, *move.captured]) == pytest.approx(best)
        else:
            assert worth([move.card]) == min(worth([card]) for card in view.hand)


@pytest.mark.parametrize("players", [2, 3])
def test_expert_rates_moves_by_its_formula(players):
    for moves_made, seed in itertools.product((37, 40, 43), range(4)):
        view = after(Rules(players), seed, moves_made).view()
        following = (view.seat + 1) % players
        unseen = {*range(52)} - {*itertools.chain(view.hand, view.table, *view.piles)}
        pool = [card for card in unseen if card // 4 not in view.barred_ranks[following]]
        hands = list(itertools.combinations(pool, view.hand_sizes[following]))
        for move, rating in agents.advise(agents.load("expert"), view, rng()).ranking:
            table = set(view.table) ^ set(move.captured or [move.card])
            gain = worth([move.card, *move.captured]) if move.captured else 0
            reply = np.mean([best_capture(hand, table) for hand in hands])
            follow_up = best_capture(set(view.hand) - {move.card}, table)
            assert rating == pytest.approx(gain - 0.8 * reply + 0.4 * follow_up)


@pytest.mark.parametrize(
    ("name", "rival", "decks", "at_least"),
    [
        ("greedy", "random", 2000, 0.56),
        ("expert", "greedy", 4000, 0.615),
        ("ppo", "expert", 4000, 0.575),
        slow("ppo", "ppo-1", 6000, 0.5),
        slow("search:worlds=16", "greedy", 200, 0.57),
        slow("ismcts:iterations=100", "greedy", 200, 0.55),
        slow("champion:worlds=100", "ppo-1", 1200, 0.51),
    ],
)
def test_each_rung_beats_a_lower_one(name, rival, decks, at_least):
    assert agents.tournament([name, rival], decks=decks)[name].score_low > at_least


@pytest.mark.parametrize("rules", slow_except([Rules(variant="scopa")], EVERY_VARIANT[1:]), ids=str)
def test_ppo_beats_expert_in_every_variant_without_a_warning(rules):
    with warnings.catch_warnings(action="error"):
        assert agents.tournament(["ppo", "expert"], rules, decks=3000)["ppo"].score_low > 0.5


def test_ppo_plays_each_of_mixed_tables_with_that_games_network():
    tables, ppo = Tables([*EVERY_VARIANT, Rules(3)], 70, seed=0), agents.load("ppo")
    views = tables.views(np.arange(70))
    own = [
        PlayerAgent(network_of(ppo, view.rules).player()).act_batch(Views.of([view]), [0])[0]
        for view in views
    ]
    assert ppo.act_batch(views, np.zeros(70, int)) == own
    assert len({network_of(ppo, view.rules).digest for view in views}) == 7


@pytest.mark.parametrize(
    "rules",
    slow_except(
        [Rules(3), Rules(4, 2, "optional")], [*EVERY_RULE[1:], Rules(rounds=3), Rules(target=11)]
    ),
    ids=str,
)
def test_ppo_beats_greedy_under_every_rule(rules):
    results = agents.tournament(["ppo", "greedy"], rules, decks=200)
    assert results["ppo"].score_low > results.par


def test_a_policy_is_asked_again_in_a_half_made_capture():
    view = Game.from_position(Rules(), ["8c 3d Kd Kh", "Jc Jd Jh"], "8h 5s 3c 2d Ah").view()
    script, offered = iter(cards("8c 5s 2d")), []

    def policy(observations, masks):
        offered.append(tuple(np.flatnonzero(masks[0])))
        return [next(script)]

    assert agents.from_policy(policy).act(view, rng()) == Move.parse("8c takes 5s 2d Ah")
    assert offered == [cards("3d 8c"), cards("5s 8h"), cards("2d 3c")]


@pytest.mark.parametrize(
    ("policy", "error"),
    [
        (lambda _, masks: masks.argmin(1), IllegalMove),
        (lambda *_: [99], IllegalMove),
        (lambda _, masks: masks, OspreyError),
    ],
)
def test_a_policy_that_answers_wrongly_is_named(policy, error):
    with pytest.raises(error, match="policy's action"):
        agents.from_policy(policy).act(Game(seed=0).view(), rng())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("exprt", "did you mean 'expert'"),
        ("search:wrlds=3", "did you mean 'worlds'"),
        ("search:worlds=0", "worlds must be a whole number"),
        ("greedy:worlds=3", "takes no options"),
        ("./greedy", "no agent, run folder or file"),
        ("py:json:lods", "did you mean 'loads'"),
        ("py:json:loads", r"must take \(view, rng\)"),
        ("py:absent.py:Agent", "there is no file"),
        ("py:benchmarks.ceiling:Clairvoyant", "has no act"),
        ("sb3:absent.zip", "there is no file"),
    ],
)
def test_an_agent_that_cannot_be_loaded_is_named(name, cause):
    with pytest.raises(OspreyError, match=cause):
        agents.load(name)


def test_an_agent_refuses_a_view_that_has_no_move():
    game = Game(seed=0)
    for given in (game.view(1 - game.seat), after(Rules(), 0, None).view(), game):
        with pytest.raises(OspreyError):
            agents.load("expert").act(given, rng())


def test_a_scorer_plays_its_highest_move_and_advises_by_its_scores():
    column = feature_names().index("won.cards")
    agent = agents.from_scorer(lambda features: features[:, column])
    views = [game.view() for game in positions(Rules(capture="optional"), 0)]
    expected = [max(view.legal_moves(), key=lambda move: len(move.captured)) for view in views]
    assert agent.act_batch(Views.of(views), range(48)) == expected
    view = next(view for view, move in zip(views, expected, strict=True) if len(move.captured) == 2)
    assert agents.advise(agent, view, rng()).ranking[0] == (
        agent.act(view, rng()),
        pytest.approx(1.2),
    )


@pytest.mark.parametrize(
    ("scorer", "cause"),
    [
        (lambda rows: rows[:, 0] * np.nan, "is NaN"),
        (lambda rows: rows, "shape"),
        (lambda rows: None, "shape"),
    ],
)
def test_a_scorer_that_answers_wrongly_is_named(scorer, cause):
    with pytest.raises(OspreyError, match=cause):
        agents.from_scorer(scorer).act(Game(seed=0).view(), rng())


def sampling_policy(observations, masks, seeds):
    return [any_action(mask, rng(seed)) for mask, seed in zip(masks, seeds, strict=True)]


@pytest.mark.parametrize(
    "agent",
    [
        agents.from_policy(sampling_policy),
        agents.from_policy(sampling_policy, actions="moves"),
        agents.from_scorer(lambda features, seeds: seeds / 2**63),
    ],
)
def test_seeds_let_a_sampling_agent_repeat_itself_in_any_batch(agent):
    view = Game.from_position(Rules(), ["8d 3d Kd Kh", "Jc Jd Jh"], "8h 5s 3h 2d Ah").view()
    moves = agent.act_batch(Views.of([view] * 200), range(200))
    assert set(moves) == set(view.legal_moves())
    assert agent.act_batch(Views.of([view] * 9), range(50, 59)) == moves[50:59]


OWN_CODE = """
import agents

def nth(view, rng, n=0):
    return view.legal_moves()[n]

class Nth:
    def __init__(self, n=0, path="", fast=True):
        assert (path, fast) in (("", True), ("C:/a b/best.pt", False))
        self.act = lambda view, rng: nth(view, rng, n)

def make(n):
    return agents.from_policy(lambda _, masks: masks.sum(1) - 1 if n else 0, actions="moves")

def policy(observations, masks):
    return masks.argmax(1)

def terse(o, m):
    return m.argmax(1)
"""


@pytest.mark.parametrize(
    "name", ["nth:n=-1", "Nth:n=-1,path=C:/a b/best.pt,fast=False", "make:n=-1"]
)
def test_arguments_reach_a_function_a_class_or_a_factory(name, tmp_path):
    (tmp_path / "own.py").write_text(OWN_CODE)
    view = Game(Rules(capture="optional"), 0).view()
    assert (
        agents.load(f"py:{tmp_path / 'own.py'}:{name}").act(view, rng()) == view.legal_moves()[-1]
    )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("policy", "from_policy"),
        ("terse", "from_policy"),
        ("nth:m=1", r"\(view, rng, m\)"),
        ("Nth:m=1", "'m'"),
    ],
)
def test_code_that_is_entered_wrongly_is_told_how(name, cause, tmp_path):
    (tmp_path / "own.py").write_text(OWN_CODE)
    with pytest.raises(OspreyError, match=cause):
        agents.load(f"py:{tmp_path / 'own.py'}:{name}").act(Game(seed=0).view(), rng())
    with pytest.raises(OspreyError, match="from_policy"):
        agents.tournament([sampling_policy, "greedy"])
