"""What a person does on the page."""

import subprocess
import urllib.request

from osprey_env import read_records
from tests.helpers import OSPREY

IDLE = "body[aria-busy=false]"
BROKEN, LAYER = "py:odd.py:Broken", "py:odd.py:Layer"


def type_number(page, selector, number):
    """In Firefox, `fill` would add to the number that is there."""
    page.press(selector, "Control+a")
    page.keyboard.type(str(number))


def deal(page, table="2", *seats, **settings):
    """`seats` are the agents from seat 0 on, where "You" is the person."""
    for name, value in settings.items():
        if isinstance(value, int):
            type_number(page, f"#setup [name={name}]", value)
        else:
            page.select_option(f"#setup [name={name}]", value)
    page.select_option("[name=table]", table)
    for seat, name in enumerate(seats):
        page.locator("[name=seat]").nth(seat).select_option(label=name)
    page.click("#deal")
    page.wait_for_selector("#lobby", state="hidden")


def is_my_turn(page):
    """Wait for that, or for a score sheet."""
    page.wait_for_selector(f"{IDLE} :is(.south .legal, #sheet:not([hidden]))")
    return page.locator("#sheet").is_hidden()


def is_choosing(page):
    return page.locator(f"{IDLE} .picked").count() > 0


def play_a_move(page, press="click"):
    getattr(page, press)(".south .legal")
    if is_choosing(page):
        page.wait_for_timeout(400)  # The choice may lie where the card did: no double click.
        getattr(page, press)("#choices button")


def play_the_round(page, press="click"):
    while is_my_turn(page):
        play_a_move(page, press)


def wait_for_step(page, step):
    page.wait_for_selector(f"{IDLE} #last-move h2:has-text('Move {step}. ')")


def open_record(page, file=0, game=0):
    page.click("#review")
    page.select_option("[name=file]", index=file)
    page.get_by_role("button", name=f"Game {game}", exact=True).click()
    page.wait_for_selector("#prompt:has-text('moves made')")


def saved_record(page):
    if page.context.browser.browser_type.name == "firefox":
        # Its driver reports no downloads, so the record that the page fetched stands in.
        with page.expect_response("**/record") as response:
            page.click("#save")
        (record,) = read_records(urllib.request.urlretrieve(response.value.url)[0])
        return record
    with page.expect_download() as download:
        page.click("#save")
    (record,) = read_records(download.value.path())
    return record


def serving(folder, *arguments):
    """Yield the address of `osprey serve`, which runs until the generator is resumed."""
    command = [*OSPREY, "serve", *arguments, "--port", "0", "--seed", "3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as server:
        url = server.stdout.readline().split()[3]
        assert url.startswith("http://127.0.0.1:")
        yield url
        server.terminate()
