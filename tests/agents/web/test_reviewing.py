"""Watching and reviewing in the browser."""

import re

import pytest

from osprey_env import Record, Rules, write_records
from tests.agents.web.pages import (
    BROKEN,
    IDLE,
    deal,
    is_my_turn,
    open_record,
    play_a_move,
    play_the_round,
    type_number,
    wait_for_step,
)
from tests.helpers import after

JUDGED = "#analysis-note:has-text('Losses are by')"

pytestmark = pytest.mark.slow


def test_a_watched_game_steps_both_ways_with_the_movers_own_ranking(open_page):
    page = open_page(pace=10**6)
    deal(page, "2", "ppo", "expert")
    page.wait_for_selector(f"{IDLE} #pause")
    for step, key in [(1, "Right"), (2, "Right"), (3, "Right"), (2, "Left"), (1, "Left")]:
        page.keyboard.press(f"Arrow{key}")
        wait_for_step(page, step)
        page.wait_for_selector("#own-ranking em")
        mover = page.inner_text("#last-move h2").split()[2].rstrip(":")
        unit = {"ppo": "probability", "expert": "net worth"}[mover]
        assert page.locator("#own-ranking th").all_inner_texts() == [f"{mover}'s own ranking", unit]
        assert "loss 0.000" in page.inner_text("#own-ranking em")


def test_a_reload_keeps_the_pause_the_step_and_the_adviser(open_page):
    page = open_page(pace=300)
    deal(page, "2", "ppo", count=9)
    # The game plays on meanwhile, so any one step may pass unseen.
    page.locator("#last-move h2", has_text=re.compile(r"^Move (?!1\.)")).wait_for()
    page.select_option("#adviser", "ppo")
    page.click("#back")
    page.wait_for_selector(f"{IDLE} #prompt:has-text('moves made')")
    prompt = page.inner_text("#prompt")
    page.reload()
    page.wait_for_selector(f"{IDLE} #pause")
    page.wait_for_timeout(700)
    assert page.inner_text("#pause") == "Play" and page.inner_text("#prompt") == prompt
    assert page.input_value("#adviser") == "ppo"


def test_a_player_steps_back_in_their_own_view_and_reviews_all_at_the_end(page):
    deal(page)
    assert is_my_turn(page)
    play_a_move(page)
    assert is_my_turn(page)
    page.click("#back")
    page.wait_for_selector(f"{IDLE} #resume")
    assert page.locator(".north .back").count() and page.is_hidden("#analysis")
    page.click("#resume")
    play_the_round(page)
    page.click("#close-sheet")
    wait_for_step(page, 1)
    page.wait_for_selector(JUDGED)
    assert not page.locator(".card.back").count() and page.locator("#losses li").count() == 48
    page.click("#jumps button:has-text('You')")
    page.wait_for_selector(f"{IDLE} #last-move h2:has-text('You:')")


def listed_losses(page):
    return [*map(float, page.locator("#losses button > :last-child").all_text_contents())]


def test_each_side_has_its_worst_move_and_the_list_sorts(each_phone):
    phone = each_phone
    open_record(phone)
    phone.wait_for_selector(JUDGED)
    losses = listed_losses(phone)
    assert len(losses) == 48 and min(losses) == 0 < max(losses)
    lines = phone.eval_on_selector_all("#graph polyline", "all => all.map(e => e.points.length)")
    assert lines == [16] * 3 and "net worth" in phone.text_content("#loss-meaning")
    shown = [float(text.split()[-1]) for text in phone.locator("#jumps button").all_inner_texts()]
    assert sorted(shown) == sorted(max(losses[first::3]) for first in range(3))
    phone.tap("text=Every move's loss")
    phone.select_option("#order", "loss")
    assert listed_losses(phone) == sorted(losses, reverse=True)
    phone.tap(f"#jumps button >> nth={shown.index(max(shown))}")
    wait_for_step(phone, losses.index(max(losses)) + 1)
    phone.wait_for_selector(f"#advised-ranking em:has-text('loss {max(losses):.3f}')")
    assert phone.evaluate("scrollY") == 0
    assert phone.locator("#last-move h2").bounding_box()["y"] < phone.viewport_size["height"]


def test_the_worst_moves_are_only_so_far_until_all_are_judged(page):
    held = []
    page.route("**/verdicts/**", lambda route: held.append(route), times=1)
    with page.expect_request("**/verdicts/**"):
        open_record(page)
    assert page.inner_text("#worst-title") == "Worst moves so far"
    held[0].continue_()
    page.wait_for_selector(JUDGED)
    assert page.inner_text("#worst-title") == "Worst moves"


def test_an_unfit_agent_is_warned_of_and_is_not_the_adviser_of_another_game(open_page):
    page = open_page(pace=10**6, adviser="classic")
    deal(page, "2", "expert", "expert", variant="scopa")
    page.wait_for_selector(f"{IDLE} #pause")
    assert page.input_value("#adviser") == "champion" and page.is_hidden("#warnings")
    page.select_option("#adviser", "classic")
    assert "classic was trained for Osprey, not for Scopa" in page.inner_text("#warnings")


def test_a_reviewed_file_sorts_by_loss_and_a_reload_keeps_the_filters(page, served):
    chosen = {"entrant": "greedy", "opponent": "random", "result": "lost", "by_loss": "true"}
    page.click("#review")
    for name, value in ({"file": "reviewed.sqlite"} | chosen).items():
        page.select_option(f"[name={name}]", value)
        page.wait_for_selector("#found:has-text('opinion of nash')")
    listed = page.inner_text("#games")
    page.reload()
    page.click("#review")
    page.wait_for_selector("#games td")
    assert {name: page.input_value(f"[name={name}]") for name in chosen} == chosen
    losses = [*map(float, re.findall(r"greedy lost, points: \d+, loss: (\S+)", listed))]
    assert page.inner_text("#games") == listed and len(losses) == listed.count("Game ")
    assert losses == sorted(losses, reverse=True) and losses[0] > losses[-1]
    page.click("#games button")
    page.wait_for_selector("#analysis-note:has-text('by nash (review), in expected score')")
    assert max(listed_losses(page)) > 0


def test_a_file_that_is_made_again_shows_its_new_game(page, served):
    for seed, name in enumerate(["old", "new"]):
        game = after(Rules(variant="mini"), seed, None)
        write_records(served / "changing.jsonl", Record.of(game, [name, "other"]), overwrite=True)
        page.click("#show-library" if seed else "#review")
        page.select_option("[name=file]", "changing.jsonl")
        page.wait_for_selector(f"#games:has-text('{name}')")
        page.click("#games button")
        page.wait_for_selector(f".seat b:text-is('{name}')")
        page.wait_for_selector(f"#losses :text('{name}:')", state="attached")


def test_a_failing_adviser_leaves_no_figures_and_the_keys_still_work(page):
    open_record(page)
    page.keyboard.press("ArrowRight")
    page.wait_for_selector("#advised-ranking td")
    page.focus("#adviser")
    page.select_option("#adviser", BROKEN)
    page.keyboard.press("ArrowRight")
    wait_for_step(page, 2)
    page.wait_for_selector("#advised-ranking:has-text('it raised ValueError')")
    page.wait_for_selector("#analysis-note:has-text('it raised ValueError')")
    assert not page.locator("aside td, #losses li").count()
    assert page.input_value("#adviser") == BROKEN


def test_every_game_of_every_file_can_be_found(page):
    page.click("#review")
    page.select_option("[name=file]", label="b/results.sqlite")
    page.wait_for_selector("#found:has-text('1 to 4 of 4')")
    assert "<i>one</i>" in page.inner_text("#games")
    page.select_option("[name=file]", label="a/results.sqlite")
    page.wait_for_selector("#found:has-text('1 to 50 of 300')")
    page.click("#later")
    page.wait_for_selector("#found:has-text('51 to 100 of 300')")
    type_number(page, "#page", 6)
    page.keyboard.press("Enter")
    page.wait_for_selector("#found:has-text('251 to 300 of 300')")
    page.select_option("[name=entrant]", "greedy")
    page.select_option("[name=result]", "won")
    page.wait_for_selector("#found:has-text('1 to 50 of')")
    assert page.inner_text("#games").count("greedy won") == 50
    page.select_option("[name=result]", "")
    type_number(page, "[name=deck]", 149)
    page.click("text=Game 299")
    page.wait_for_selector("text=0 of 48 moves made")
    assert {*page.locator(".seat b").all_inner_texts()} == {"expert", "greedy"}
