"""Double taps, short screens, slow entrants and other traps of the page."""

import contextlib

import pytest

import agents
from osprey_env import Record, Rules, write_records
from tests.agents.web.pages import IDLE, deal, is_my_turn, play_the_round, serving, wait_for_step
from tests.agents.web.test_page import is_in_full_view
from tests.helpers import after, wait_for

pytestmark = pytest.mark.slow
SLOW = """
import time

class Slow:
    def act(self, view, rng):
        with open("asked", "a") as file:
            file.write(".")
        time.sleep(0.3)
        return view.legal_moves()[0]
"""
NOTE = "خذ 9h takes 8c As ثم 2h الآن"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("traps")


@pytest.fixture(scope="module")
def address(browser, folder):
    (folder / "slow.py").write_text(SLOW)
    record = Record.of(after(Rules(sweep=1), 0, None), ["py:slow.py:Slow"] * 2)
    write_records(folder / "slow.jsonl", [Record(**vars(record) | {"notes": ((0, NOTE),)})])
    agents.tournament(["expert", "greedy"], decks=150, out=folder / "many.sqlite")
    offered = "champion", "expert", "py:slow.py:Slow", "nash"
    yield from serving(folder, *offered, "--records", "slow.jsonl", "many.sqlite")


def go_to(page, file, game, move):
    page.click("#review")
    page.select_option("[name=file]", index=file)
    page.fill("#go-to [name=game]", str(game))
    page.fill("#go-to [name=move]", str(move))
    page.click("#go-to button")
    wait_for_step(page, move)


def test_an_entrant_without_figures_is_asked_only_on_request_and_leaving_cancels(page, folder):
    def questions():
        with contextlib.suppress(FileNotFoundError):
            return len((folder / "asked").read_text())
        return 0

    before = questions()
    go_to(page, 0, 0, 1)
    page.click("#forward")
    wait_for_step(page, 2)
    page.wait_for_selector("#advised-ranking td")
    assert questions() == before
    page.click("#own-ranking button")
    wait_for(lambda: questions() > before + 1)
    page.click("#forward")
    wait_for_step(page, 3)
    left_at = questions()
    page.wait_for_timeout(1500)
    assert questions() <= left_at + 1


def test_a_move_of_a_late_game_opens_at_once(page):
    go_to(page, 1, 222, 41)
    assert page.inner_text("#headline").startswith("Game 222 ")


@pytest.mark.parametrize(("game", "told"), [(2, "has only 48 moves"), (999, "cannot be opened")])
def test_a_game_or_move_that_is_not_there_is_refused_in_the_dialog(page, game, told):
    page.click("#review")
    page.select_option("[name=file]", index=1)
    page.wait_for_selector("#found:has-text('of 300')")
    page.fill("#go-to [name=game]", str(game))
    page.fill("#go-to [name=move]", "99")
    page.click("#go-to button")
    page.wait_for_selector(f"#library[open] #found:has-text('{told}')")
    assert "#file" not in page.url


def test_a_field_that_is_refused_shows_above_the_forms_buttons(open_phone):
    phone = open_phone(553)
    phone.select_option("[name=table]", "6,3")
    phone.fill("[name=table_size]", "12")
    phone.evaluate("lobby.scrollTo(0, 0)")
    phone.tap("#deal")
    field, buttons = (phone.locator(f"#setup {each}") for each in ("[name=table_size]", ".buttons"))
    assert field.bounding_box()["y"] + field.bounding_box()["height"] < buttons.bounding_box()["y"]


def test_a_note_from_right_to_left_keeps_its_cards_in_order(page):
    go_to(page, 0, 0, 1)
    assert page.inner_text("#notes p") == NOTE
    first, second = (card.bounding_box() for card in page.locator("#notes bdi").all())
    assert first["x"] > second["x"]
    assert page.locator("#notes bdi").all_inner_texts() == ["9h takes 8c As", "2h"]


def test_a_second_tap_neither_closes_the_sheet_nor_plays_a_card(phone):
    def tap_after(milliseconds, box):
        phone.wait_for_timeout(milliseconds)
        phone.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    deal(phone, "2", "You", "expert", variant="mini", count=9)
    while True:
        play_the_round(phone, "tap")
        tap_after(100, phone.locator("#close-sheet").bounding_box())
        assert phone.is_visible("#sheet")
        is_next = phone.locator(".south.to-move").count()
        phone.tap("#close-sheet")
        if is_next:
            break
    sent = []
    phone.on("request", lambda request: sent.append(request.method))
    tap_after(400, phone.locator(".south .legal").first.bounding_box())
    assert is_my_turn(phone) and "POST" not in sent and not phone.locator(".picked").count()


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        ("4,2", {"variant": "scopone", "hand_size": 10, "table_size": 0}),
        ("6,3", {"variant": "scopa", "sweep": 2}),
    ],
)
def test_the_tables_cards_are_whole_on_a_short_phone(open_phone, table, settings):
    phone = open_phone(553)
    deal(phone, table, **settings)
    for turn in range(3):
        assert is_my_turn(phone) and is_in_full_view(phone, "#table .card, .south .card, #hint")
        if turn == 1:
            phone.tap("#warnings button")
        phone.tap(".south .legal")
        if phone.locator(f"{IDLE} .picked").count():
            phone.tap("#choices button")
    assert phone.is_hidden("#warnings")


def test_mini_has_nash_as_an_opponent_and_as_its_adviser_and_each_sides_loss(page):
    def offered():
        return page.locator("[name=seat]").nth(1).locator("option").all_inner_texts()

    assert "nash" not in offered()
    deal(page, "2", "You", "nash", variant="mini")
    play_the_round(page)
    assert page.input_value("#adviser") == "nash"
    page.wait_for_selector("#totals:has-text('for the game')")
    assert page.locator("#totals tr").last.inner_text().split() == ["nash", "0.000"]


def test_each_saved_game_has_its_own_name(page):
    names = set()
    for _ in range(2):
        deal(page, "2", "expert", "expert", variant="mini")
        with page.expect_download() as download:
            page.click("#save")
        names.add(download.value.suggested_filename)
        page.click("#new-game")
    assert len(names) == 2


def test_a_pause_shows_while_an_agent_thinks(page):
    deal(page, "2", "py:slow.py:Slow", "py:slow.py:Slow")
    page.wait_for_selector("body[aria-busy=true] #pause:has-text('Pause')")
    assert page.evaluate("(pause.click(), pause.textContent)") == "Play"


def test_the_number_keys_are_on_the_cards(page):
    deal(page, "2", "You", "expert", capture="optional")
    assert is_my_turn(page)
    shown = "cards => cards.map(card => getComputedStyle(card, '::after').content)"
    assert page.locator(".south .card").evaluate_all(shown) == ['"1"', '"2"', '"3"', '"4"']
