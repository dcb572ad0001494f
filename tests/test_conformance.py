"""What must hold in every game: each variant, each table, house rules and definitions."""

import dataclasses
import importlib
import itertools
import json

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, state_test
from scipy import stats
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import agents
from agents.arena.results.saved_games import saved_games
from osprey_env import (
    Game,
    IllegalMove,
    Move,
    Record,
    Rules,
    Tables,
    Views,
    feature_names,
    osprey_v0,
    read_records,
    write_records,
)
from osprey_env.features.move_features import FEATURE_BOUND
from osprey_env.rendering.commentary import tell_record
from tests import referee
from tests.helpers import (
    EVERY_AGENT,
    EVERY_RULE,
    EVERY_VARIANT,
    EXAMPLE_GAMES,
    ODD_GAME,
    OTHER_ODD_GAME,
    after,
    any_of,
    defined_rules,
    house_rules,
    leaks,
    pairs,
    positions,
    slow_except,
    spellings,
)
from tests.random_definitions import random_definition

EDGES = [
    Rules(cards="Ac Ad", hand_size=1, table_size=0),
    Rules(5, hand_size=10, table_size=0, sweep=10),
    Rules(6, 3, hand_size=8),
    Rules(variant="scopone", hand_size=10, table_size=0),
    Rules(variant="scopa", cards="10c 10d 10h 10s Ac 2c 3c", hand_size=1, table_size=5),
    Rules(
        variant="escoba", cards="10c 10d 10h 10s 5c 5d 5h 5s", hand_size=2, table_size=3, rounds=4
    ),
    Rules(variant="escoba", capture="optional", hand_size=10, table_size=8),
    Rules(variant="pasur", cards=range(36, 52), table_size=8, rounds=2),
    Rules(variant="pasur", cards=range(44, 52), hand_size=3, table_size=2, sweep=0),
]
DEFINED = [Rules(variant=each) for each in (ODD_GAME, OTHER_ODD_GAME, *EXAMPLE_GAMES)]
GAMES = [
    *EVERY_VARIANT,
    *EDGES,
    *DEFINED,
    *map(house_rules, range(30)),
    *map(defined_rules, range(6)),
]
EVERYDAY = [*EVERY_VARIANT, DEFINED[0], EDGES[0], EDGES[2], house_rules(2), house_rules(3)]
every_game = pytest.mark.parametrize("rules", slow_except(EVERYDAY, GAMES), ids=str)
every_game_and_table = pytest.mark.parametrize(
    "rules", slow_except(EVERYDAY, GAMES + EVERY_RULE[1:]), ids=str
)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def some_positions(rules, seed):
    return itertools.islice(positions(rules, seed), 2 * rules.turns)


def assert_agree(game, judge):
    assert game.hands == tuple(tuple(sorted(hand)) for hand in judge.hands)
    assert game.piles == tuple(tuple(sorted(pile)) for pile in judge.piles)
    assert game.table == tuple(sorted(judge.table))
    assert game.barred_ranks == tuple(tuple(sorted(ranks)) for ranks in judge.barred)
    assert (game.pack_size, list(game.points)) == (len(judge.pack), judge.points)
    assert (pairs(game.history), list(game.sweeps)) == (judge.history, judge.sweeps)
    for fact in ("seat", "dealer", "round", "last_capturer", "is_over"):
        assert getattr(game, fact) == getattr(judge, fact), fact


@every_game_and_table
def test_the_engine_agrees_with_the_referee_move_by_move(rules):
    lengths = [{"rounds": 3, "target": None}, {"rounds": None, "target": 4}]
    for seed, length in enumerate(lengths * 2):
        rules = dataclasses.replace(rules, **length)
        record = Record.of(after(rules, seed, None))
        game, judge = Game(rules, seed), referee.Referee(rules, record.decks, record.dealer)
        for move in record.moves:
            assert_agree(game, judge)
            assert pairs(game.legal_moves()) == judge.moves()
            game.play(move)
            judge.play(move.card, move.captured)
        assert_agree(game, judge)
        assert judge.is_over and list(game.scores) == judge.scores()
        assert max(game.points) <= rules.most_round_points * (game.round + 1)


@every_game_and_table
def test_each_legal_move_has_one_spelling_and_no_other_move_is_accepted(rules):
    assert_spellings_agree(rules)


def assert_spellings_agree(rules):
    rng = np.random.default_rng(0)
    for game in some_positions(rules, 1):
        spelt, legal = list(spellings(game)), game.legal_moves()
        assert sorted(move for move, _ in spelt) == legal
        assert all(game.spell(move) == actions for move, actions in spelt)
        for share in (0, 0.2, 0.5, 1):
            taken = [card for card in game.table if rng.random() < share]
            if (move := Move(any_of(game.hands[game.seat], rng), taken)) not in legal:
                with pytest.raises(IllegalMove):
                    game.play(move)


def every_definition(count):
    """Seeds in tens, of which the first ten are in the everyday tier."""
    tens = [range(first, first + 10) for first in range(0, count, 10)]
    return pytest.mark.parametrize("seeds", slow_except(tens[:1], tens), ids=str)


@every_definition(300)
def test_the_referee_reads_random_definitions_as_the_engine_does(seeds):
    for definition, settings in map(random_definition, seeds):
        usual, rules = Rules(variant=definition), Rules(variant=definition, **settings)
        assert referee.settings(definition).items() <= vars(usual).items()
        for seed in range(3):
            record = Record.of(after(rules, seed, None))
            game = Game(rules, seed)
            judge = referee.Referee(rules, record.decks, record.dealer, definition)
            for move in record.moves:
                assert_agree(game, judge)
                assert pairs(game.legal_moves()) == judge.moves()
                game.play(move)
                judge.play(move.card, move.captured)
            assert_agree(game, judge)
            for side, sheet in enumerate(game.score_sheets):
                points = dict.fromkeys(judge.sheet, 0) | {each.name: each.points for each in sheet}
                assert points == {name: won[side] for name, won in judge.sheet.items()}
            assert max(game.points) <= rules.most_round_points * (game.round + 1)


@every_definition(100)
def test_random_definitions_are_spelt_described_and_played_within_the_buffers(seeds):
    """`make test-bounds` runs this with every index checked."""
    for rules in map(defined_rules, seeds):
        assert_spellings_agree(rules)
        stored = Rules(**json.loads(json.dumps(rules.stored())))
        assert (stored, stored.explain()) == (rules, rules.explain())
        views = [game.view() for game in some_positions(rules, 2)]
        assert abs(Views.of(views).legal_moves().features()).max() <= FEATURE_BOUND
        for name in (each for each in EVERY_AGENT if each != "ppo-1"):
            agent = agents.load(name)
            for view in views[rules.turns - 1 :: -7]:
                assert agent.act(view, np.random.default_rng(0)) in view.legal_moves()


@every_game_and_table
def test_swapping_hidden_cards_changes_nothing_that_a_seat_is_given(rules):
    changes = list(leaks(rules))
    assert not any(changes) and len(changes) >= (rules.turns - 2 * rules.hand_size) // 3


@every_game_and_table
def test_a_sample_never_contradicts_its_view(rules):
    rng = np.random.default_rng(0)
    for game in some_positions(rules, 5):
        view = game.view(int(rng.integers(rules.players)))
        world = view.sample(rng)
        assert world.view(view.seat) == view
        assert tuple(map(len, world.hands)) == view.hand_sizes
        for hand, barred in zip(world.hands, view.barred_ranks, strict=True):
            assert not {card // 4 for card in hand} & set(barred)
        pack = world._state["deck"][0, 52 - world.pack_size :].tolist()
        placed = itertools.chain(pack, world.table, *world.hands, *world.piles)
        assert tuple(sorted(placed)) == rules.cards


@every_game
def test_samples_favour_no_card_that_a_hand_may_hold(rules):
    """With one hand constrained, each card that it may hold is as likely as any other."""
    game, rng = after(rules, 2, 1), np.random.default_rng(0)
    view, first = game.view(), (game.dealer + 1) % rules.players
    unseen = set(rules.cards).difference(view.hand, view.table, *view.piles)
    pool = [card for card in unseen if card // 4 not in view.barred_ranks[first]]
    hands = [view.sample(rng).hands[first] for _ in range(300)]
    counts = np.bincount([card for hand in hands for card in hand], minlength=52)[pool]
    assert counts.sum() == 300 * view.hand_sizes[first]
    assert len(set(counts)) <= 1 or stats.chisquare(counts).pvalue > 1e-4


@every_game
def test_records_replay_and_positions_play_on(rules, tmp_path):
    game = after(rules, 4, None)
    write_records(tmp_path / "game.jsonl", game)
    (record,) = read_records(tmp_path / "game.jsonl")
    assert record == Record.of(game) and record.replay().view(0) == game.view(0)
    assert [lines for _, lines in tell_record(record)][-1][-1].startswith("Game over")
    for game in some_positions(rules, 4):
        names = "piles", "dealer", "last_capturer", "sweeps", "round", "points"
        pack = game.decks[-1][len(rules.cards) - game.pack_size :]
        facts = {name: getattr(game, name) for name in names}
        twin = Game.from_position(rules, game.hands, game.table, pack=pack, **facts)
        assert twin.legal_moves() == game.legal_moves()
        assert np.array_equal(twin.full_state()[546:], game.full_state()[546:])


@every_game
def test_tables_observations_and_features_follow_the_game(rules):
    tables, game, rng = (
        Tables(rules, 1, 6, autoreset=False),
        Game(rules, 6),
        np.random.default_rng(0),
    )
    env = osprey_v0.env(rules)
    for _ in some_positions(rules, 6):
        (row,), moves = tables.observe().observations, tables.legal_moves()
        assert tables.views([0])[0] == game.view() and list(moves) == game.legal_moves()
        assert env.observation_space("player_0").contains(game.observe()._asdict())
        assert env.state_space.contains(game.full_state())
        features, decoded = moves.features(), Views.decode(row[None], [rules])
        assert (
            features.shape[1] == len(feature_names(rules)) and abs(features).max() <= FEATURE_BOUND
        )
        assert decoded[0].rules == rules
        assert np.array_equal(decoded.legal_moves().features(), features)
        game.play(moves[number := rng.integers(len(moves))])
        assert tables.choose([number]).rewards.tolist() == [game.rewards().tolist()]
        if game.is_over:
            break


@pytest.mark.parametrize("rules", slow_except(EDGES[:1], GAMES[:26] + EVERY_RULE[1::4]), ids=str)
def test_the_jax_environment_shows_what_tables_show(rules):
    jax, rng = pytest.importorskip("jax"), np.random.default_rng(0)
    env = importlib.import_module("osprey_env.jax").make(rules, history=True)
    tables, step = Tables(rules, 4, 6, autoreset=False), jax.vmap(env.step)
    states = jax.tree.map(
        lambda *all: np.stack(all), *map(env.from_game, map(tables.game, range(4)))
    )
    while not tables.is_over.all():
        seen, outcomes = tables.advance(actions := tables.random_actions(rng))
        states = jax.tree.map(np.asarray, step(states, actions))
        assert np.array_equal(states.observation, seen.observations)
        assert np.array_equal(states.legal_action_mask, seen.masks | tables.is_over[:, None])
        assert np.array_equal(states.rewards, outcomes.rewards.astype(np.float32))
        assert np.array_equal(states.history, tables.history())
        assert np.array_equal(
            [states.current_player, states.terminated], [seen.seats, tables.is_over]
        )


@every_game
def test_the_ecosystems_checkers_pass(rules):
    api_test(osprey_v0.env(rules), num_cycles=30)
    parallel_api_test(osprey_v0.parallel_env(rules, actions="moves", history=True), num_cycles=30)
    state_test(osprey_v0.env(rules), osprey_v0.parallel_env(rules))
    for actions in ("cards", "moves"):
        env = gymnasium.make("Osprey-v0", rules=rules, actions=actions, opponent="expert").unwrapped
        check_env(env, skip_render_check=rules not in EVERY_VARIANT or actions == "moves")
        check_for_sb3(env)
    many = gymnasium.make_vec("Osprey-v0", 4, rules=rules, opponent="greedy")
    seen, _ = many.reset(seed=0)
    for _ in range(rules.turns):
        seen = many.step(seen["action_mask"].argmax(1))[0]
        assert many.observation_space.contains(seen)


@every_game
def test_every_agent_plays_and_its_games_replay(rules, tmp_path):
    rules = dataclasses.replace(rules, rounds=min(rules.most_rounds, 2), target=None)
    for number, name in enumerate(each for each in EVERY_AGENT if each != "ppo-1"):
        out = tmp_path / f"{number}.sqlite"
        results = agents.tournament([name, "random"], rules, decks=1, out=out)
        assert not results.faults and agents.open_results(out).rules == rules
        totals = [sum(record.points) for record in saved_games(out)]
        sources = [sum(each.values()) for each in results.point_sources.values()]
        assert (sum(totals) > 0) == (sum(sources) > 0)
        assert rules.sides > 2 or sum(sources) == pytest.approx(np.mean(totals))


@every_game
def test_a_forfeit_costs_the_most_that_a_round_can(rules):
    game = Game(dataclasses.replace(rules, rounds=1, target=None), 0)
    game.forfeit()
    assert max(game.points) == rules.most_round_points
