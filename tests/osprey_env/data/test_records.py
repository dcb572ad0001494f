import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from osprey_env import (
    Game,
    OspreyError,
    Record,
    Rules,
    read_records,
    records_to_arrays,
    write_records,
)
from tests.helpers import EVERY_TABLE, after


@pytest.fixture
def games():
    forfeited = after(Rules(3, rounds=3), 1, 48)
    forfeited.forfeit()
    finished = [
        after(rules, 0, None) for rules in (*EVERY_TABLE, Rules(target=7, capture="optional"))
    ]
    return [*finished, after(Rules(rounds=2), 0, 60), Game(seed=1), forfeited]


def test_records_replay_exactly(games, tmp_path):
    write_records(tmp_path / "games.jsonl", games[:3])
    (tmp_path / "games.jsonl").write_text((tmp_path / "games.jsonl").read_text().rstrip())
    write_records(tmp_path / "games.jsonl", games[3:], append=True)
    for game, record in zip(games, read_records(tmp_path / "games.jsonl"), strict=True):
        assert record == Record.of(game)
        assert np.array_equal(record.replay().full_state(), game.full_state())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(games, tmp_path, encoding):
    path = tmp_path / "games.jsonl"
    write_records(path, games)
    path.write_bytes(path.read_text().replace("\n", " \r\n\r\n").encode(encoding))
    assert list(read_records(path)) == [Record.of(game) for game in games]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"points": [9, 9]}, "the moves give the points"),
        ({"moves": ["lay As", "lay As"]}, "move [12]: lay As is illegal"),
        ({"decks": []}, "no deck for round 1"),
        ({"rules": {"player": 2}}, "did you mean 'players'"),
        ({"names": ["one"]}, "names must be 2 strings"),
    ],
)
def test_a_wrong_record_is_named_by_its_line(games, tmp_path, change, cause):
    path = tmp_path / "games.jsonl"
    write_records(path, games[:1])
    path.write_text(path.read_text() + json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(OspreyError, match=f"line 2: .*{cause}"):
        list(read_records(path))


def test_a_failed_write_keeps_the_old_file(games, tmp_path):
    path = tmp_path / "games.jsonl"
    write_records(path, games[:1])
    with pytest.raises(OspreyError, match="has no record"):
        sampled = Game(seed=0).view().sample(np.random.default_rng(0))
        write_records(path, [games[1], sampled], overwrite=True)
    assert list(read_records(path)) == [Record.of(games[0])] and list(tmp_path.iterdir()) == [path]


def test_arrays_hold_what_a_game_shows_and_pays():
    rules = Rules(3, rounds=2, capture="optional")
    record = Record.of(after(rules, 2, None))
    steps, game = records_to_arrays([record, record], reward="points"), Game(rules, 2)
    rows = np.flatnonzero(steps.games == 1)
    for row in rows:
        assert steps.seats[row] == game.seat
        assert np.array_equal(
            np.r_[steps.observations[row], steps.masks[row]], np.concatenate(game.observe())
        )
        game.step(steps.actions[row])
    assert game.is_over and len(rows) > 96
    assert tuple(np.bincount(steps.seats[rows], steps.rewards[rows])) == game.points
    last_rows = [rows[steps.seats[rows] == seat][-1] for seat in range(3)]
    assert rows[steps.terminals[rows]].tolist() == sorted(last_rows)


def test_arrays_of_mixed_records_follow_each_games_own_decks_to_where_it_stopped(games):
    games = [*games, after(Rules(variant="mini", rounds=3), 5, None)]
    steps = records_to_arrays(games, reward="points")
    assert (np.diff(steps.games) >= 0).all() and steps.observations.shape[1] == 662
    for number, end in enumerate(games):
        rows = np.flatnonzero(steps.games == number)
        game = Game(end.rules, 99, deck=end.decks[0], dealer=end.first_dealer)
        for row in rows:
            seen, mask = game.observe()
            assert steps.seats[row] == game.seat and np.array_equal(steps.masks[row], mask)
            assert np.array_equal(steps.observations[row, : len(seen)], seen)
            if game.step(steps.actions[row]) and game.just_scored and not game.is_over:
                game.deal_again(end.decks[game.round])
        assert game.all_moves == end.all_moves
        assert steps.terminals[rows].sum() == end.is_over * end.rules.players
        if end.forfeiter is None:
            earned = np.bincount(steps.seats[rows], steps.rewards[rows], end.rules.players)
            assert tuple(earned[: end.rules.sides]) == end.points


@pytest.mark.parametrize("moves", [0, 1, 49])
def test_a_forfeit_pays_the_seats_that_have_acted(moves):
    game = after(Rules(rounds=2), 0, moves)
    game.forfeit()
    steps = records_to_arrays([game], reward="points")
    acted = sorted(set(steps.seats.tolist()))
    assert len(acted) == min(moves, 2) == steps.terminals.sum()
    earned = [steps.rewards[steps.seats == seat].sum() for seat in acted]
    assert earned == [game.points[seat] for seat in acted]


def test_a_name_that_is_not_unicode_survives(tmp_path):
    record = Record.of(Game(seed=0), ["a\udcff", "b"])
    write_records(tmp_path / "games.jsonl", [record])
    assert list(read_records(tmp_path / "games.jsonl")) == [record]


def test_one_game_needs_no_list(games, tmp_path):
    write_records(tmp_path / "games.jsonl", games[0])
    assert list(read_records(tmp_path / "games.jsonl")) == [Record.of(games[0])]


def test_writers_that_append_to_a_new_file_at_once_keep_every_game(games, tmp_path):
    path, together = tmp_path / "games.jsonl", threading.Barrier(4)

    def when_all_have_begun(game):
        together.wait()
        yield from [game] * 5

    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda game: write_records(path, when_all_have_begun(game), append=True), games[:4]
            )
        )
    assert Counter(read_records(path)) == {Record.of(game): 5 for game in games[:4]}


def test_what_is_no_path_is_refused_in_one_line():
    with pytest.raises(OspreyError, match=r"\Athe records' file must be a path, [^\n]*\Z"):
        list(read_records(np.zeros((2, 2))))
