"""Playing in the browser."""

import re

import pytest

from osprey_env import Rules
from tests.agents.web.pages import (
    BROKEN,
    IDLE,
    LAYER,
    deal,
    is_choosing,
    is_my_turn,
    play_a_move,
    play_the_round,
    saved_record,
    type_number,
)
from tests.helpers import EXAMPLE_GAMES, VARIANTS

pytestmark = pytest.mark.slow


def test_two_players_by_mouse_with_a_capture_that_needs_a_choice(page):
    deal(page, capture="optional")
    choices = 0
    while is_my_turn(page):
        page.click(".south .legal")
        while is_choosing(page):
            page.click("#table .legal:not(.picked)")
            choices += 1
    assert choices and saved_record(page).replay().is_over
    assert "Game over." in page.inner_text("#prompt")


def test_four_players_in_teams_by_keyboard(page):
    deal(page, "4,2", capture="optional")
    assert is_my_turn(page)
    assert page.inner_text(".north .partner") == "your partner"
    colours = page.eval_on_selector_all(
        ".partner", "all => all.map(e => getComputedStyle(e).background)"
    )
    assert colours[0] == colours[2] != colours[1] == colours[3]
    while is_my_turn(page):
        page.keyboard.press("1")
        if is_choosing(page):
            page.keyboard.press("2")
    record = saved_record(page)
    assert record.rules == Rules(4, 2, "optional") and record.replay().is_over


@pytest.mark.parametrize("variant", VARIANTS[1:])
def test_every_game_plays_by_touch_and_ends_on_its_score_sheet(phone, variant):
    rules = Rules(variant=variant)
    deal(phone, "4,2" if rules.teams else "2", variant=variant)
    play_the_round(phone, "tap")
    game = saved_record(phone).replay()
    *rows, _, total = phone.locator("#sheet tr").all()[1:]
    shown = [row.locator("b").all_inner_texts() for row in rows]
    by_item = zip(*game.score_sheets, strict=True)
    assert shown == [[str(item.points or "–") for item in row] for row in by_item]
    sweeps = rows[-1].locator("small:has-text('has')").all_inner_texts()
    assert not rules.sweep or sweeps == [f"has {count}" for count in game.sweeps if count]
    rest = phone.locator("#commentary li:has-text('took the rest')").all_text_contents()
    assert phone.text_content("#sheet p") == "".join(rest)
    is_latin = variant in ("scopa", "scopone", "escoba")
    assert bool(phone.locator("#commentary .suit").count()) == is_latin
    assert ("primiera" in phone.inner_text("#sheet")) == variant.startswith("scop")
    assert total.locator("td").all_inner_texts()[1:] == [*map(str, game.points)]


def test_a_round_waits_on_its_score_sheet(page):
    deal(page, variant="mini", count=2)
    play_the_round(page)
    assert page.inner_text("#sheet h2") == "Round 1 is over" and page.is_hidden("#save")
    assert page.evaluate("document.activeElement.id") == "close-sheet"
    page.click("#close-sheet")
    play_the_round(page)
    assert re.match("Winner|Shared win", page.inner_text("#sheet h2"))
    assert not re.search(r"\d (of )?clubs", page.inner_text("#commentary"))


def test_no_card_is_played_under_the_score_sheet(each_phone):
    deal(each_phone, variant="mini", count=9)
    while True:
        play_the_round(each_phone, "tap")
        if each_phone.locator(".south.to-move").count():
            break
        each_phone.tap("#close-sheet")
    sent = []
    each_phone.on("request", lambda request: sent.append(request.method))
    each_phone.locator(".south .card").first.dispatch_event("click")
    each_phone.keyboard.press("1")
    each_phone.tap("#close-sheet")
    assert is_my_turn(each_phone) and "POST" not in sent and not is_choosing(each_phone)


def test_the_chosen_rules_can_be_read_before_dealing(page):
    page.select_option("[name=table]", "4,2")
    page.click("#read-rules")
    page.wait_for_selector("#rules[open]")
    assert {"Partners", "Laying", "Winning"} < {*page.locator("#rules h2").all_inner_texts()}
    assert all(word in page.inner_text("#rules") for word in ("must capture", "tie"))
    page.click("#rules button")
    page.select_option("[name=variant]", "escoba")
    page.click("#read-rules")
    page.wait_for_selector("#rules[open]:has-text('makes 15')")
    assert "coins (oros)" in page.inner_text("#rules")
    page.wait_for_selector("#rules use:visible")


def test_a_grey_card_says_why(page):
    deal(page, count=5)
    while not (is_my_turn(page) and page.locator(".south .grey").count()):
        play_a_move(page) if is_my_turn(page) else page.click("#close-sheet")
    hand = page.inner_text(".south .cards")
    page.click(".south .grey")
    assert re.search("cannot play .* must capture .* takes", page.inner_text("#prompt"))
    page.click("#table .grey")
    assert "First pick" in page.inner_text("#prompt") and page.inner_text(".south .cards") == hand


@pytest.mark.parametrize("motion", ["no-preference", "reduce"])
def test_captures_fly_unless_motion_is_reduced(open_page, motion):
    page = open_page(reduced_motion=motion)
    page.evaluate("""() => {
      window.flights = 0;
      new MutationObserver(() => (flights += !!document.querySelector(".flying")))
        .observe(document.body, { childList: true });
    }""")
    deal(page, "2", "expert", variant="mini", count=3)
    page.wait_for_selector("#save")
    assert (page.evaluate("flights") > 0) == (motion != "reduce")


def test_a_hint_a_reload_and_a_doubled_click(page):
    deal(page)
    assert is_my_turn(page)
    page.keyboard.press("h")
    page.wait_for_selector("#advice td")
    felt = page.inner_text("#felt")
    page.reload()
    assert is_my_turn(page) and page.inner_text("#felt") == felt
    page.dblclick(".south .legal", delay=60)
    if page.locator("#choices button").count():
        page.dblclick("#choices button", delay=60)
    assert is_my_turn(page) and page.locator(".south .card").count() == 3


def test_leaving_a_game_asks_first_and_back_returns_to_it(page):
    deal(page)
    assert is_my_turn(page)
    url, felt = page.url, page.inner_text("#felt")
    page.click("#new-game")
    page.click("#deal")
    assert "not finished" in page.inner_text("#leaving")
    page.click("#stay")
    page.click("#cancel")
    assert page.url == url and page.is_hidden("#lobby")
    page.click("#new-game")
    page.click("#deal")
    page.click("#leave")
    page.wait_for_url(lambda other: other != url)
    assert is_my_turn(page)
    with page.expect_response(f"**/{url.split('/')[-1]}"):
        page.go_back()
    assert is_my_turn(page) and page.inner_text("#felt") == felt


def test_an_unsaved_record_is_asked_about_and_a_saved_one_is_not(page):
    deal(page, "2", "expert", variant="mini")
    page.wait_for_selector("#save")
    page.click("#new-game")
    page.click("#deal")
    assert "not saved" in page.inner_text("#leaving")
    page.click("#stay")
    page.click("#cancel")
    url, _ = page.url, saved_record(page)
    page.click("#new-game")
    page.click("#deal")
    page.wait_for_url(lambda other: other != url)


def test_the_form_keeps_its_agents_and_its_settings_when_they_are_refused(page):
    page.locator("[name=seat]").nth(1).select_option("ppo")
    page.select_option("[name=table]", "5")
    page.select_option("[name=variant]", "scopa")
    assert page.locator("[name=seat]").nth(1).input_value() == "ppo"
    page.fill("[name=cards]", "Kc")
    page.click("#deal")
    page.wait_for_selector("#lobby[open] #setup-error:has-text('The pack has Kc')")
    page.fill("[name=cards]", "")
    assert page.is_hidden("#setup-error")


def boxes_of(page, selector):
    return page.eval_on_selector_all(
        selector, "all => all.map(e => e.getBoundingClientRect().toJSON())"
    )


def is_in_full_view(page, selector):
    """Whether each such element shows at two opposite corners, uncovered and not scrolled away."""
    return page.eval_on_selector_all(
        selector,
        """all => all.length > 0 && all.every(e => {
          const { left, top, right, bottom } = e.getBoundingClientRect();
          const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
          return corners.every(([x, y]) => e.contains(document.elementFromPoint(x, y)));
        })""",
    )


@pytest.mark.parametrize("table", ["6", "6,3"])
def test_six_players_fit_a_phone_and_nothing_moves_under_the_finger(each_phone, table):
    phone, fixed = each_phone, ".south .cards, #table, #actions"
    deal(phone, table, capture="optional", count=3)
    while True:
        if not is_my_turn(phone):
            phone.tap("#close-sheet")
            continue
        before = boxes_of(phone, fixed)
        phone.tap(".south .legal")
        if is_choosing(phone):
            break
    phone.tap("#hint")
    phone.wait_for_selector("#advice td")
    assert boxes_of(phone, fixed) == before
    for part in (
        "#table .card:nth-child(-n+8)",
        "#choices > :first-child",
        "#advice tr:nth-child(2)",
        "#hint",
    ):
        assert is_in_full_view(phone, part), part
    assert phone.evaluate("scrollY === 0 && document.documentElement.scrollWidth <= 375")
    phone.tap("#hint")
    assert phone.is_hidden("#advice") and is_choosing(phone)


def test_a_sheet_for_six_shows_whole_on_a_phone(each_phone):
    deal(each_phone, "6", "You", LAYER, variant="scopa")
    play_the_round(each_phone, "tap")
    assert is_in_full_view(each_phone, "#sheet :is(th, .total td, button), #save")


def test_a_typed_length_stays_and_an_untyped_one_is_the_games_own(page):
    page.select_option("[name=unit]", "target")
    for variant, target in {"scopa": "11", "escoba": "21", "pasur": "62"}.items():
        page.select_option("[name=variant]", variant)
        assert page.input_value("[name=count]") == target
    page.select_option("[name=unit]", "rounds")
    assert page.input_value("[name=count]") == "1"
    type_number(page, "[name=count]", 21)
    page.select_option("[name=unit]", "target")
    page.select_option("[name=variant]", "scopa")
    assert page.input_value("[name=count]") == "21"


def test_a_record_that_could_not_be_saved_says_so_and_is_asked_about(page):
    deal(page, "2", "expert", variant="mini")
    page.route("**/record", lambda route: route.abort(), times=1)
    page.click("#save")
    page.wait_for_selector("#error:has-text('was not saved')")
    page.click("#new-game")
    page.click("#deal")
    assert "not saved" in page.inner_text("#leaving")
    page.click("#stay")
    page.click("#cancel")
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    assert saved_record(page).replay().is_over and page.evaluate("onbeforeunload === null")


def test_a_slow_deal_can_be_cancelled_and_a_slow_move_takes_no_clicks(page):
    held = []
    page.route("**/api/games", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/games"):
        page.click("#deal")
    assert page.inner_text("#deal") == "Dealing…" and page.is_disabled("[name=variant]")
    page.click("#cancel")
    with page.expect_request(lambda request: request.url.endswith("/aside")):
        held.pop().continue_()
    assert "#" not in page.url
    page.click("#new-game")
    deal(page)
    assert is_my_turn(page)
    page.route("**/turns", lambda route: held.append(route), times=1)
    play_a_move(page)
    page.wait_for_selector("#busy:visible")
    assert not page.locator("#felt .card:enabled").count()
    held.pop().continue_()
    assert is_my_turn(page) and page.is_hidden("#busy")


def test_the_cards_come_back_to_life_after_a_failed_request(page):
    deal(page)
    assert is_my_turn(page)
    page.route("**/turns", lambda route: route.abort(), times=1)
    play_a_move(page)
    page.wait_for_selector("#error:has-text('does not answer')")
    play_a_move(page)
    assert is_my_turn(page) and page.locator(".south .card").count() == 3


def test_a_slow_hint_says_so(page):
    deal(page)
    assert is_my_turn(page)
    held = []
    page.route("**/rankings/*", lambda route: held.append(route))
    with page.expect_request("**/rankings/*"):
        page.click("#hint")
    page.wait_for_selector("#advice:has-text('Asking expert')")
    held[0].continue_()
    page.wait_for_selector("#advice td")


def test_a_long_list_of_moves_says_how_many_it_leaves_out(page):
    deal(page, "2", "You", LAYER, capture="optional", table_size=8)
    while is_my_turn(page):
        page.click(".south .legal")
        if page.is_visible("#more"):
            break
        if is_choosing(page):
            page.click("#choices button:has-text('lay')")
    moves = int(re.search(r"has (\d+) moves, of which 24", page.inner_text("#prompt"))[1])
    page.click("#more")
    assert page.locator(f"{IDLE} #choices button").count() == moves


def test_a_refused_deal_says_why_on_a_phones_screen(phone):
    phone.select_option("[name=table]", "6")
    type_number(phone, "[name=hand_size]", 10)
    phone.tap("#deal")
    box = phone.wait_for_selector("#setup-error:has-text('too small')").bounding_box()
    assert box["y"] + box["height"] <= 667


def test_the_first_game_leaves_no_empty_page_behind_and_a_reload_keeps_the_form(page):
    entries = page.evaluate("history.length")
    deal(page, "3", "You", "ppo", capture="played")
    assert is_my_turn(page) and page.evaluate("history.length") == entries
    page.reload()
    assert is_my_turn(page)
    values = page.eval_on_selector_all(
        "[name=table], [name=seat], [name=capture]", "all => all.map(e => e.value)"
    )
    assert values == ["3", "", "ppo", "expert", "played"]


def test_a_forfeit_is_explained_on_the_sheet(page):
    deal(page, "2", BROKEN, BROKEN)
    page.wait_for_selector("#sheet p:has-text('forfeits: ValueError')")
    page.wait_for_selector("#analysis-note:has-text('No move was made.')")


def test_a_request_that_waits_for_the_compiler_says_so(page):
    """The server's answers are stood in for, since its kernels are compiled by now."""
    deal(page)
    assert is_my_turn(page) and page.locator("#compiling").is_hidden()
    held = []
    page.route("**/rankings/**", lambda route: held.append(route))
    page.route("**/api/compiling", lambda route: route.fulfill(json={"done": 3, "total": 40}))
    page.click("#hint")
    page.wait_for_selector("#compiling:visible")
    assert "3 of 40 kernels" in page.inner_text("#compiling")
    for route in held:
        route.continue_()
    page.wait_for_selector("#compiling", state="hidden")


def test_a_game_from_a_file_has_its_own_rules_and_score_sheet(phone):
    deal(phone, variant="file-1")
    phone.evaluate("document.getElementById('show-rules').click()")
    words = phone.inner_text("#rules[open]")
    assert "Scopa d'assi is" in words and "napola scores" in words and "settebello" in words
    phone.keyboard.press("Escape")
    play_the_round(phone, "tap")
    assert "Napola" in phone.inner_text("#sheet")
    assert saved_record(phone).rules == Rules.from_file(EXAMPLE_GAMES[2])
