import contextlib
import csv
import dataclasses
import importlib
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import agents
from agents.analysis.reviews import cache, review, run_review
from agents.players.search.champion import Champion
from agents.web.served_file import FileSnapshot
from osprey_env import Game, OspreyError, Record, Rules, read_records, write_records
from tests.helpers import SAMPLES, after

MINI = Rules(variant="mini")
QUICK = "champion:worlds=8"


@pytest.fixture
def games(tmp_path, monkeypatch):
    monkeypatch.setattr(run_review, "_SECOND_LOOKS", ((12, 2), (10, 4)))
    agents.tournament(["random", "expert"], decks=3, out=tmp_path / "games.sqlite")
    return tmp_path / "games.sqlite"


def test_against_an_equilibrium_the_loss_is_what_the_score_falls_short_of_par(tmp_path):
    agents.tournament(["random", "nash"], MINI, decks=500, seed=0, out=tmp_path / "games")
    found = agents.review(tmp_path / "games", "nash")
    truth = 0.5 - agents.tournament(["random", "nash"], MINI, decks=40_000, seed=1)["random"].score
    row = found["random"]
    assert truth - 0.04 < row.loss_low < truth < row.loss_high < truth + 0.04
    assert found["nash"].loss < 0.005 and row.worst[0].error == 0
    for parts in (row.by_stage, row.by_kind):
        assert sum(each.value for each in parts.values()) == pytest.approx(row.loss)


def test_the_interval_covers_when_the_games_of_a_deck_go_together():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        counts = rng.integers(1, 5, 150)
        estimate = review._ratio_interval(counts * rng.exponential(0.2, 150), counts, 24)
        covered += estimate.low < 0.2 < estimate.high
    assert 925 <= covered <= 970


def test_each_move_is_the_games_and_the_worst_are_searched_again(games, osprey):
    found = agents.review(games, QUICK)
    osprey("replay", games, "--save", "games.jsonl")
    views = [[game.view() for game in each.positions()] for each in read_records("games.jsonl")]
    assert len(found.moves) == sum(len(v.legal_moves()) > 1 for own in views for v in own)
    for move in found.moves:
        view, following = views[move.game][move.number - 1 :][:2]
        assert (move.hand, move.table, move.pack) == (view.hand, view.table, view.pack_size)
        assert following.is_over or following.history[-1] == move.played
        assert move.stage == ["early", "middle", "late"][view.turn // 16]
        assert move.loss >= 0 and (move.better in view.legal_moves()) == (move.loss > 0)
        if move.better and move.better.captured:
            assert move.kind == ("wrong capture" if move.played.captured else "missed capture")
    row = found["random"]
    own = [move for move in found.moves if move.entrant == "random"]
    assert row.loss == pytest.approx(sum(move.first_loss for move in own) / 6)
    assert [move.loss for move in row.worst] == sorted((m.loss for m in row.worst), reverse=True)
    assert {move.searches for move in row.worst} == {4} and max(m.error for m in row.worst) > 0


def test_a_tie_is_no_mistake_and_one_deck_gives_no_interval(tmp_path):
    agents.tournament(["ppo", "ppo"], decks=1, seed=1, out=tmp_path / "games")
    found = agents.review(tmp_path / "games", QUICK)
    assert not [move for move in found.moves if 0 < min(move.loss, move.first_loss) < 1e-6]
    assert found["ppo"].loss_low == 0 and "too few decks" in repr(found)


def test_a_second_run_searches_only_what_is_new(games, monkeypatch):
    first, searched, values = agents.review(games, QUICK), [], Champion.values
    monkeypatch.setattr(Champion, "values", lambda *given: searched.append(1) or values(*given))
    assert agents.review(games, QUICK).moves == first.moves and not searched
    for other in ({"seed": 1}, {"adviser": "champion:worlds=40"}):
        assert agents.review(games, **{"adviser": QUICK} | other).moves != first.moves
    games.unlink()
    agents.tournament(["random", "expert"], decks=3, seed=1, out=games)
    anew = shutil.copy(games, games.with_name("other"))
    assert agents.review(games, QUICK).moves == agents.review(anew, QUICK).moves != first.moves


def test_figures_that_were_kept_before_the_last_deal_was_exact_are_not_used(games):
    first = agents.review(games, QUICK, games=1)
    with contextlib.closing(sqlite3.connect(f"{games}.review")) as db, db:
        db.execute("UPDATE opinions SET adviser = replace(adviser, ' exact', '')")
        db.execute("UPDATE opinions SET figures = zeroblob(length(figures))")
    assert agents.review(games, QUICK, games=1).moves == first.moves
    assert any(move.loss for move in first.moves)


@pytest.mark.slow
def test_workers_change_nothing(games):
    other = shutil.copy(games, games.with_name("other"))
    assert agents.review(games, QUICK, workers=2).moves == agents.review(other, QUICK).moves


def test_forfeited_and_unfinished_games_are_left_out_and_counted(tmp_path):
    (forfeited := Game(MINI, 0)).forfeit()
    write_records(tmp_path / "games", [after(MINI, 0, 2), forfeited])
    with pytest.raises(OspreyError, match="no game to review"):
        agents.review(tmp_path / "games", "nash")
    write_records(tmp_path / "games", after(MINI, 0, None), append=True)
    found = agents.review(tmp_path / "games", "nash")
    assert found.games == 1 and "unfinished: 2 games" in found.caption
    assert {move.game for move in found.moves} == {2}


def test_an_entrant_on_two_sides_has_two_games_and_a_team_one(tmp_path):
    seatings = [(Rules(3), "aab"), (Rules(4, 2), "abab")]
    records = [Record.of(after(rules, 0, None), [*names]) for rules, names in seatings]
    write_records(tmp_path / "games", records)
    found = agents.review(tmp_path / "games", "champion:worlds=1")
    assert (found["a"].games, found["b"].games, found.decks) == (3, 2, 1)


def test_the_command_writes_each_form_and_says_whose_opinion_it_is(osprey, tmp_path):
    names = "=1+1", "<script>"
    records = (Record.of(after(MINI, seed, None), names) for seed in range(20))
    write_records("games", records)
    command = "review", "games", "--adviser", "nash", "--games", 15
    out = osprey(*command, "--csv", "moves.csv", "--report", "review.html").out
    found, page = agents.review("games", "nash", games=15), (tmp_path / "review.html").read_text()
    worst = found[names[1]].worst[0]
    assert f"Game {worst.game}, move {worst.number}: {worst.played}" in out and "15 games" in out
    assert all("in the opinion of nash" in text for text in (out, page)) and names[1] not in page
    assert json.loads(osprey(*command, "--json").out) == found.as_dict()
    with (tmp_path / "moves.csv").open() as file:
        rows = [*csv.DictReader(file)]
    assert [float(row["loss"]) for row in rows] == [move.loss for move in found.moves]
    assert {row["entrant"] for row in rows} == {"'=1+1", "<script>"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--adviser", "ppo"], "not expected scores"),
        (["--adviser", "endgame"], "every review is exact in the last deal"),
        (["--adviser", "search"], "not expected scores"),
        (["--adviser", "nash"], "plays only Mini"),
        (["--csv", "games.sqlite.review"], "something else"),
    ],
)
def test_refusals_leave_no_file(games, refusal, flags, cause):
    assert cause in refusal("review", games, *flags) and [*games.parent.iterdir()] == [games]


def test_a_folder_is_refused(refusal):
    assert "directory" in refusal("review", ".")


def test_an_advisers_warning_stays_with_its_figures(tmp_path):
    write_records(tmp_path / "games", after(dataclasses.replace(MINI, sweep=1), 0, None))
    with pytest.warns(UserWarning, match="may play badly"):
        found = agents.review(tmp_path / "games", Champion(3))
    assert "may play badly" in found.as_dict()["warnings"][0]


@pytest.mark.parametrize("figures", [b"abc", bytes(8), None])
def test_a_damaged_cache_is_refused(games, figures):
    agents.review(games, QUICK, games=1)
    with sqlite3.connect(f"{games}.review") as db:
        db.execute("UPDATE opinions SET figures = ?", [figures])
    db.close()
    with pytest.raises(OspreyError, match=r"games\.sqlite\.review: it is damaged"):
        agents.review(games, QUICK)


def test_a_review_that_cannot_be_kept_still_runs(games):
    games.with_name("games.sqlite.review").mkdir()
    with pytest.warns(UserWarning, match="not kept"):
        assert agents.review(games, QUICK, games=1).games == 1


@pytest.mark.parametrize("is_searched", [False, True])
def test_a_review_goes_on_if_the_disk_fills(tmp_path, monkeypatch, is_searched):
    """SQLite reports a full disk when a file has reached its greatest number of pages."""
    write_records(path := tmp_path / "games", (after(MINI, seed, None) for seed in range(200)))
    expected = agents.review(shutil.copy(path, tmp_path / "copy"), "nash").as_dict()
    if is_searched:
        shutil.copy(tmp_path / "copy.review", tmp_path / "games.review")
        with contextlib.closing(sqlite3.connect(tmp_path / "games.review")) as db:
            db.executescript("DELETE FROM latest; VACUUM")
    with_tables = cache._with_tables

    def on_a_full_disk(where):
        db = with_tables(where)
        return db if where == ":memory:" else db.execute("PRAGMA max_page_count = 1").connection

    monkeypatch.setattr(cache, "_with_tables", on_a_full_disk)
    with pytest.warns(UserWarning, match="not kept.*disk is full") as caught:
        found = agents.review(path, "nash").as_dict()
    assert len(caught) == 1 and found == expected | {"file": str(path)}


def test_results_of_the_first_release_can_be_reviewed(tmp_path, games):
    old = shutil.copy(SAMPLES / "results-1.sqlite", tmp_path)
    assert {*agents.review(old, QUICK, games=2)} <= {*agents.open_results(old)}


def test_several_files_are_reviewed_as_one_and_each_keeps_its_own_opinions(osprey, refusal):
    games = [after(Rules(variant="mini"), seed, None) for seed in range(5)]
    for name, own in {"a": games[:2], "b": games[2:], "both": games}.items():
        write_records(name, own)
    apart, whole = agents.review(["a", "b"], "nash"), agents.review("both", "nash")
    assert apart.moves == whole.moves and apart.rows() == whole.rows()
    shown = FileSnapshot(Path("b"), {})
    assert len(shown.game_index.losses) == 3 and shown.game(2).walkthrough.reviewers
    printed = osprey("review", "a", "b", "--adviser", "nash", "--csv", "moves.csv").out
    worst = [move for row in apart.standings for move in row.worst[:5] if move.game >= 2]
    assert worst and all(f"b, game {m.game - 2}, move {m.number}:" in printed for m in worst)
    last = [*csv.DictReader(Path("moves.csv").read_text().splitlines())][-1]
    assert (last["game"], last["file"], last["game_in_file"]) == ("4", "b", "2")
    assert "a is named twice" in refusal("review", "a", "./a")
    assert "a.review: it is not a results file" in refusal("review", "a", "a.review")


def test_a_game_that_two_files_have_is_kept_beside_both(osprey):
    for name in "ab":
        write_records(name, [after(Rules(variant="mini"), 0, None)])
    agents.review(["a", "b"], "nash")
    assert all(FileSnapshot(Path(name), {}).game(0).walkthrough.reviewers for name in "ab")


def test_a_report_is_written_though_the_output_is_not_read(osprey, monkeypatch):
    def closed(*_):
        raise BrokenPipeError

    monkeypatch.setattr("agents.display.summaries.Summary.print", closed)
    write_records("a", [after(Rules(variant="mini"), 0, None)])
    for name, words in {
        "review": "a --adviser nash",
        "evaluate": "random greedy --decks 2",
    }.items():
        with pytest.raises(BrokenPipeError):
            importlib.import_module(f"agents.cli.{name}").run([*words.split(), "--report", name])
        assert Path(name).read_text().endswith("</html>")
