"""Reading definitions. `test_conformance.py` checks how their games play."""

import copy
import itertools
import json
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from osprey_env import (
    Game,
    IllegalMove,
    Move,
    OspreyError,
    Rules,
    Tables,
    Views,
    cards,
    legal_moves,
    read_records,
    write_records,
)
from osprey_env.core.ruleset import registry
from osprey_env.core.ruleset.notation import set_of
from osprey_env.core.ruleset.packs import count_fit_tables, is_fit
from osprey_env.engine import batch
from osprey_env.engine.definitions import DEFINITIONS
from osprey_env.rendering.commentary import play_and_tell
from tests.helpers import (
    EXAMPLE_GAMES,
    ODD_GAME,
    OTHER_ODD_GAME,
    ROOT,
    VARIANTS,
    after,
    defined_rules,
    run_python,
)

CHKOBBA, ESCOBA_SEVENS, SCOPA_D_ASSI = EXAMPLE_GAMES
ACES_CLEAR = {"base": "scopa", "clearers": "A"}


@pytest.mark.parametrize(
    ("variant", "hand", "table", "expected"),
    [
        (ACES_CLEAR, "Ac", "5d 9h", "Ac takes 9h 5d"),
        (ACES_CLEAR, "Ac", "Ah 5d", "Ac takes Ah"),
        ({"base": "scopa", "fewest_cards": True}, "10h", "6c 4d 3s Ah", "10h takes 6c 4d"),
        ({"total": 15}, "2c Kd", "Kh Qs 10d 3c", "2c takes 10d 3c; Kd takes Kh"),
    ],
)
def test_worked_moves(variant, hand, table, expected):
    assert "; ".join(map(str, legal_moves(cards(hand), cards(table), variant=variant))) == expected


def last_move(rules, pile, hand, table, move):
    """Seat 0 has this pile, and makes the round's last move. Seat 1 has the other cards."""
    rest = [card for card in rules.cards if card not in cards(f"{pile} {hand} {table}")]
    game = Game.from_position(rules, [hand, ""], table, piles=[pile, rest])
    told = play_and_tell(game, Move.parse(move), "AB")
    return [{item.name: item for item in sheet} for sheet in game.score_sheets], told


def test_worked_scores():
    sheets, told = last_move(
        Rules.from_file(SCOPA_D_ASSI), "Ad 2d 3d 4d 6d 7d", "Ac", "9h", "Ac takes 9h"
    )
    assert (sheets[0]["napola"].held, sheets[0]["napola"].points) == (4, 4)
    assert "napola (+4)" in told[1]
    sheets, told = last_move(Rules.from_file(CHKOBBA), "7c 7d 6c", "9c", "9h", "9c takes 9h")
    assert [(sheet["sevens"].held, sheet["sevens"].points) for sheet in sheets] == [(2, 0), (2, 1)]
    assert "the most sevens (+1)" in told[2] and "sevens 2 (tie-break 3)" in told[2]
    assert "a tie for" not in told[2]


@pytest.mark.parametrize(
    ("variant", "table", "move", "reason"),
    [
        (
            {"base": "scopa", "fewest_cards": True},
            "6c 4d 3s Ah",
            "10h takes 6c 3s Ah",
            "fewest cards, as in 10h takes 6c 4d",
        ),
        ({"base": "scopa", "clearers": "10"}, "10c 4d", "10h takes 10c 4d", "an equal card comes"),
    ],
)
def test_an_illegal_move_says_why(variant, table, move, reason):
    with pytest.raises(IllegalMove, match=reason):
        last_move(Rules(variant=variant), "7c 7d", "10h", table, move)


@pytest.mark.parametrize("name", VARIANTS)
def test_a_built_in_games_own_file_is_that_game(name):
    path, built_in = ROOT / "osprey_env/core/ruleset/games" / f"{name}.toml", Rules(variant=name)
    for rules in (Rules.from_file(path), Rules(variant={"base": name, "title": "Mine"})):
        assert rules == built_in and hash(rules) == hash(built_in)
        assert rules.is_classic == built_in.is_classic
        own, usual = (after(each, 1, 5).view() for each in (rules, built_in))
        assert own == usual and np.array_equal(own.observe()[0], usual.observe()[0])
        features = (Views.of([view]).legal_moves().features() for view in (own, usual))
        assert np.array_equal(*features)
    assert own.rules.game_name == "Mine" and usual.rules.variant == name


def test_definitions_that_play_alike_are_one_game():
    chkobba = Rules.from_file(CHKOBBA)
    spelt_out = {
        "title": "Other",
        "cards": "A 2 3 4 5 6 7 8 9 10",
        "equal_first": True,
        "table_limits": {"10c 10d 10h 10s": 2, "9": 4},
        "score": dict.fromkeys(("2c", "10d", "clubs"), False)
        | {
            "barmila": {"most": "7c 7d 7h 7s", "then": [6]},
            "haya": {"each": "7♦"},
            "dineri": {"most": "D"},
            "cards": {"most": "c d h s"},
        },
    }
    twin = Rules(variant=spelt_out, capture="played", hand_size=3, sweep=1)
    assert twin == chkobba and hash(twin) == hash(chkobba)
    assert twin.score_items == ("barmila", "haya", "dineri", "cards", "sweeps")
    views = [after(rules, 2, 9).view() for rules in (chkobba, twin)]
    assert len(set(views)) == 1 and len(set(Views.of(views).hashes())) == 1
    assert [view.rules.definition.title for view in views] == ["Chkobba", "Other"]
    assert chkobba != Rules(variant=chkobba.variant | {"last_card_sweeps": True})


def test_a_definition_is_kept_whole_and_cannot_change():
    given = copy.deepcopy(OTHER_ODD_GAME)
    rules = Rules(4, 2, variant=given, sweep=3)
    given["score"].clear()
    assert rules == Rules(4, 2, variant=OTHER_ODD_GAME, sweep=3) == eval(repr(rules))
    assert (rules.variant["equal_first"], rules.variant["sweep"]) == (True, 1)
    assert str(rules).startswith("Modified Scopa with 3 for a sweep, 4 players in 2 teams")
    assert (
        Rules(variant=rules.flags()[rules.flags().index("--variant") + 1]).variant == rules.variant
    )
    with pytest.raises(TypeError):
        rules.variant["total"] = 15
    with pytest.raises(TypeError):
        (rules.variant | {"title": "Mine"})["score"]["7d"]["points"] = 5


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ({"fewest_card": True}, "no key 'fewest_card'; did you mean 'fewest_cards'"),
        ({"base": "scoppa"}, "did you mean 'scopa'"),
        ({"score": {"x": {"mots": "7"}}}, "score.x has no key 'mots'; did you mean 'most'"),
        ({"score": {"x": {"most": "7", "each": "7"}}}, "exactly one of"),
        ({"score": {"x": {"each": "7", "then": "6"}}}, "then, which does not go with each"),
        ({"score": {"sweep": 1}}, r"put sweep above \[score\]"),
        ({"score": {"sweeps": {"each": "7"}}}, "cannot be named sweeps"),
        ({"score": {"club": False}}, "no item 'club' to drop; did you mean 'clubs'"),
        ({"score": {"x": {"each": "7x"}}}, "'7x', which is no card"),
        ({"score": {"x": {"each": ""}}}, "names no card"),
        ({"score": {"x": {"each": "7", "points": 0}}}, "score.x.points must be .* from 1 to 100"),
        ({"base": "scopa", "score": {"x": {"each": "Kd"}}}, "Kd, but Scopa has a pack of 40"),
        ({"base": "mini", "score": {"x": {"most": "7"}}}, "7, which is not in this game's pack"),
        ({"base": "mini", "score": {"10d": {"each": "10d", "points": 2}}}, "can never score"),
        ({"base": "mini", "score": {"x": {"prime": 3}}}, "never score: it needs 3 suits, of 2"),
        ({"score": {"x": {"run": "Ad 2d", "least": 3}}}, "never score: it needs 3 cards, of 2"),
        ({"score": {"x": {"run": "d"}}}, "each card of the run once"),
        ({"score": {"x": {"run": "Ad 2d Ad"}}}, "each card of the run once"),
        ({"score": {f"{n}s": {"each": n} for n in range(2, 7)}}, "9 items .* limit is 8"),
        ({"score": {"x": {"each": "all", "points": 20}}}, "1,045 points .* limit is 1,000"),
        ({"base": "scopa", "total": 15}, "equal_first conflicts with a total of 15"),
        ({"base": "escoba", "total": 0}, "opening_sweeps needs a total"),
        ({"base": "pasur", "last_card_sweeps": True}, "conflicts with last_deal_sweeps"),
        ({"total": 10}, "0, or from 11 to 15"),
        ({"clearers": "Jd"}, "whole ranks, but it lacks Jc"),
        ({"equal_first": "yes"}, "must be True or False"),
        ({"table_limits": {"all": 3}}, "no fit table of 4"),
        ({"table_limits": {"c d h": 0}, "table_size": 8}, "less than once in 10,000 deals"),
        ({"table_limits": ["K"]}, "sets with numbers"),
        ({"title": "a\x1b[2J"}, "printable"),
        ({"base": "scopa", "clearers": "J"}, "clearers has J, but Scopa has a pack of 40"),
        ({"base": "scopa", "score": {"prime": 3}}, "or like { prime = 3 }"),
        ({"base": "scopa", "score": {"Prime": {"prime": 3}}}, "the base's item is prime"),
        ({"teams": 2}, "2 teams need 4 or 6 players"),
    ],
)
def test_a_mistake_is_named_in_one_line(definition, cause):
    with pytest.raises(OspreyError, match=cause) as refusal:
        Rules(variant=definition)
    assert str(refusal.value).isprintable()


def test_a_file_reads_as_people_save_it_and_names_itself_in_a_refusal(tmp_path):
    path = tmp_path / "Our Game.toml"
    text = CHKOBBA.read_text().replace('title = "Chkobba"', "").replace("usual_", "usual-")
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert Rules.from_file(path, players=4, teams=2) == Rules(4, 2, variant=str(CHKOBBA))
    assert Rules.from_file(path).game_name == "Our Game"
    path.write_text("totl = 15")
    with pytest.raises(OspreyError, match=r"Our Game.toml.*did you mean 'total'"):
        Rules.from_file(path)


def test_fit_tables_are_counted_under_limits_that_overlap():
    limits = {"A 2": 1, "c": 2, "2 3 4d": 2, "5": 0}
    rules = Rules(variant={"cards": "A 2 3 4 5", "table_limits": limits, "hand_size": 2})
    tables = (sum(1 << card for card in table) for table in itertools.combinations(rules.cards, 4))
    fit = sum(is_fit(rules.definition, table) for table in tables)
    assert count_fit_tables(rules.definition.table_limits, rules.deal.cards, 4) == fit > 0


def test_the_words_mention_only_what_can_happen():
    mini = Rules(variant="mini").explain()
    assert not any(word in mini for word in ("10d", "jack", "king", "sweep", "again"))
    small = Rules(
        variant="pasur", cards="Ac Ad 2c 9h 10c 10h Qd Qh", hand_size=2, sweep=0
    ).explain()
    assert "A queen captures" in small and "each ace" in small
    assert not any(word in small for word in ("10d", "jack", "king", "sweep", "again"))
    assert "sweep" not in Rules(variant="pasur", cards=range(16), hand_size=6).explain()
    odd = Rules(variant=ODD_GAME).explain()
    for phrase in (
        "more than 1 kings or more than 2 hearts",
        "a first table of number cards that adds up to 14 or 28",
        "A two or king captures all the number cards and kings",
        "with which it makes 14. Of its groups, it may take only one with the fewest cards",
        "the most cards among the diamonds and the hearts scores 1 (the most aces break a tie",
        "the best prime of at least 2 suits",
        "unless it is made by a two or king.",
    ):
        assert phrase in odd


def test_worths_follow_the_items():
    row = DEFINITIONS[Rules.from_file(CHKOBBA).row]
    worths = row["prizes"][list(cards("2c 2d 6c 7c 7d"))] >> 52
    assert worths.tolist() == [3, 9, 6, 12, 43]
    tracked = [row[name] for name in ("suit", "first_bonus", "second_bonus")]
    assert tracked == [set_of(range(1, 40, 4)), set_of(cards("7d")), set_of(range(24, 28))]


def test_hundreds_of_games_share_a_batch_and_need_no_compiling():
    def play(games):
        tables, rng = Tables(games, len(games), 0), np.random.default_rng(0)
        for _ in range(5):
            tables.advance(tables.random_actions(rng))
        return tables.views(np.arange(len(games))), tables.legal_moves().features()

    play([Rules(variant="scopa")])
    compiled = len(batch.advance_and_observe.overloads)
    games = [
        Rules(variant={"score": {"x": {"each": name, "points": points}}})
        for name in "23456"
        for points in range(1, 61)
    ]
    views, _ = play(games)
    assert [view.rules for view in views] == games and len(set(games)) == 300
    assert len(batch.advance_and_observe.overloads) == compiled


def test_a_process_refuses_games_past_its_limit(monkeypatch):
    monkeypatch.setattr(registry, "MAX_DEFINITIONS", len(registry.ENTRIES))
    with pytest.raises(OspreyError, match="one process can play at most"):
        Game(Rules(variant={"title": "One too many"}))


def test_pickles_carry_their_definitions_to_a_process_that_numbers_games_otherwise(tmp_path):
    games = [Rules(variant=ODD_GAME), Rules(), defined_rules(1)]
    tables, game = Tables(games, 3, 0), after(games[0], 0, 7)
    objects = games, game, game.view(), tables, tables.views([0, 1, 2]), tables.legal_moves()
    (tmp_path / "objects").write_bytes(pickle.dumps(objects))
    describe = """
def describe(games, game, view, tables, views, moves):
    rules = games, game.rules, tables.game(2).rules
    return str([*rules, view.text(), views.hashes().tolist(), moves.features().sum()])
"""
    other = run_python(
        f"""{describe}
import pickle, osprey_env
for total in range(11, 16):
    osprey_env.Game(osprey_env.Rules(variant={{"total": total}}))
print(describe(*pickle.load(open({str(tmp_path / "objects")!r}, "rb"))))"""
    )
    exec(describe, names := {})
    assert other.stdout.strip() == names["describe"](*objects), other.stderr


def test_records_and_specs_hold_the_definition_and_never_open_a_path(tmp_path):
    path, records = tmp_path / "game.toml", tmp_path / "games.jsonl"
    path.write_text(CHKOBBA.read_text())
    write_records(records, after(Rules.from_file(path), 0, None))
    makers = gymnasium.make, gymnasium.make_vec
    specs = [make("Osprey-v0", variant=str(path)).spec.to_json() for make in makers]
    specs.append(gymnasium.make("Osprey-v0", rules=Rules.from_file(path)).spec.to_json())
    path.unlink()
    (record,) = read_records(records)
    assert record.rules.variant == Rules.from_file(CHKOBBA).variant
    for spec in specs:
        assert "game.toml" not in spec and "Chkobba" in spec
    assert gymnasium.make(EnvSpec.from_json(specs[-1])).unwrapped.rules == record.rules

    line = json.loads(records.read_text())
    line["rules"]["variant"] = str(CHKOBBA)
    records.write_text(json.dumps(line))
    with pytest.raises(OspreyError, match="its variant must be a name or a definition"):
        list(read_records(records))
