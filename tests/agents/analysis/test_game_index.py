import agents
from agents.analysis.game_index import Filter, GameIndex
from agents.arena.results.saved_games import saved_game, saved_games
from osprey_env import Rules, write_records
from tests.helpers import after

ALL = range(10**6)


def test_a_tournament_and_its_records_list_the_same_games(tmp_path):
    stored, written = tmp_path / "r.sqlite", tmp_path / "r.jsonl"
    results = agents.tournament(["greedy", "random"], Rules(4, 2), decks=40, out=stored)
    write_records(written, saved_games(stored))
    (total, games), (_, records) = (
        GameIndex(each).find(ALL, Filter()) for each in (stored, written)
    )
    assert total == 80 and [game.sides for game in games] == [game.sides for game in records]
    assert [game.deck for game in games] == [number // 2 for number in range(80)]
    won, shared = (
        GameIndex(stored).find(ALL, Filter(entrant="greedy", result=how))[0]
        for how in ("won", "shared")
    )
    assert won + shared / 2 == round(160 * results.score_of(0).value) / 2
    assert GameIndex(stored).find(range(1, 5), Filter(deck=7)) == (2, [games[15]])
    assert saved_game(written, 79, None, ()) == saved_game(stored, 79, None, ())


def test_records_may_be_forfeited_unfinished_or_of_any_table(tmp_path):
    forfeited = after(Rules(3), 0, 4)
    forfeited.forfeit()
    write_records(tmp_path / "r.jsonl", [forfeited, after(Rules(), 0, 4)])
    _, games = GameIndex(tmp_path / "r.jsonl").find(ALL, Filter())
    assert sorted(side.result for side in games[0].sides) == ["forfeited", "shared", "shared"]
    assert [side.result for side in games[1].sides] == ["unfinished"] * 2


def test_a_game_is_lost_only_to_an_opponent_that_won_it(tmp_path):
    out = tmp_path / "r.sqlite"
    agents.tournament(["greedy", "random", "expert"], Rules(3), decks=10, out=out)
    _, every = GameIndex(out).find(ALL, Filter())
    results = [{side.entrant: side.result for side in game.sides} for game in every]
    _, found = GameIndex(out).find(ALL, Filter(None, "expert", "greedy", "lost"))
    lost = [number for number, own in enumerate(results) if own["expert"] == "lost"]
    to_greedy = [number for number in lost if results[number]["greedy"] != "lost"]
    assert [game.number for game in found] == to_greedy != lost
    assert GameIndex(out).find(ALL, Filter(None, "expert", "expert")) == (0, [])
