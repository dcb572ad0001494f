"""Whole games in real Chromium, against the real command."""

import subprocess

import pytest

from osprey_env import Rules, read_records, write_records
from tests.helpers import OSPREY, after

MY_TURN_OR_THE_END = "body[aria-busy=false] :is(.south .card:enabled, #save:not([hidden]))"


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory):
    records = tmp_path_factory.mktemp("served") / "games.jsonl"
    write_records(records, [after(Rules(3), 0, None)])
    command = [
        *OSPREY,
        "serve",
        "expert",
        "ppo",
        "--port",
        "0",
        "--seed",
        "3",
        "--records",
        str(records),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().split()[3]
        assert url.startswith("http://127.0.0.1:")
        yield url
        server.terminate()


@pytest.fixture
def page(browser, address):
    page, trouble = browser.new_page(reduced_motion="reduce"), []
    page.set_default_timeout(120_000)  # The server may have kernels to compile.
    page.on("pageerror", trouble.append)
    page.on(
        "request", lambda request: request.url.startswith(address) or trouble.append(request.url)
    )
    page.goto(f"{address}?pace=0")
    yield page
    assert not trouble and page.locator("#error").is_hidden()
    page.close()


def deal(page, table, capture="forced"):
    page.select_option("[name=table]", table)
    page.select_option("[name=capture]", capture)
    page.click("#deal")


def is_my_turn(page):
    page.wait_for_selector(MY_TURN_OR_THE_END)
    return page.locator("#save").is_hidden()


def saved_record(page):
    with page.expect_download() as download:
        page.click("#save")
    (record,) = read_records(download.value.path())
    return record


def test_two_players_by_mouse_with_a_capture_that_needs_a_choice(page):
    deal(page, "2", "optional")
    choices = 0
    while is_my_turn(page):
        page.click(".south .card:enabled")
        while page.evaluate(
            "document.body.ariaBusy === 'false' && !!document.querySelector('.picked')"
        ):
            page.click("#table .card:enabled:not(.picked)")
            choices += 1
    record = saved_record(page)
    assert choices and record.replay().is_over
    assert "Game over." in page.inner_text("#prompt")


def test_four_players_in_teams_by_keyboard_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 720})
    deal(page, "4,2", "optional")
    choices = 0
    while is_my_turn(page):
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.keyboard.press("1")
        if page.evaluate(
            "document.body.ariaBusy === 'false' && !!document.querySelector('.picked')"
        ):
            page.keyboard.press("2")
            choices += 1
    record = saved_record(page)
    assert choices and record.rules == Rules(4, 2, "optional") and record.replay().is_over


def test_a_hint_a_reload_and_a_doubled_click(page):
    deal(page, "2")
    assert is_my_turn(page)
    page.keyboard.press("h")
    page.wait_for_selector("#advice td")
    felt = page.inner_text("#felt")
    page.reload()
    assert is_my_turn(page) and page.inner_text("#felt") == felt
    page.dblclick(".south .card:enabled", delay=60)
    if page.locator("#choices button").count():
        page.dblclick("#choices button", delay=60)
    assert is_my_turn(page) and page.locator(".south .card").count() == 3


def test_watching_agents_play(page):
    page.select_option("[name=table]", "6,3")
    page.locator("[name=seat]").first.select_option("ppo")
    page.click("#deal")
    page.wait_for_selector("#save")
    assert saved_record(page).names[:2] == ("ppo", "expert 1")


def test_stepping_through_a_record_with_a_ranking_beside_it(page):
    page.click("#review")
    page.wait_for_selector("text=0 of 48 moves made")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    page.wait_for_selector("text=3 of 48 moves made")
    assert page.locator("#advice td:first-child").count() == len(
        after(Rules(3), 0, 3).legal_moves()
    )
    assert page.locator("#advice em").count() == 1 and page.locator(".card.back").count() == 0
