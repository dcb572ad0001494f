"""A real browser on the real command."""

import functools
import shutil

import pytest

import agents
from osprey_env import Rules, write_records
from tests.agents.web.pages import serving
from tests.helpers import EXAMPLE_GAMES, SAMPLES, after

MINI = Rules(variant="mini")
ODD_AGENTS = """
class Broken:
    def act(self, view, rng):
        raise ValueError

class Layer:
    def act(self, view, rng):
        return min(view.legal_moves(), key=lambda move: len(move.captured))
"""


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="session")
def address(browser, served):
    (served / "odd.py").write_text(ODD_AGENTS)
    write_records(served / "games.jsonl", [after(Rules(3), 0, None), after(Rules(), 0, 5)])
    agents.tournament(["expert", "greedy"], decks=150, out=served / "a/results.sqlite")
    agents.tournament(
        {"<i>one</i>": "random", "two": "greedy"}, decks=2, out=served / "b/results.sqlite"
    )
    agents.tournament(["greedy", "random"], MINI, decks=20, out=served / "reviewed.sqlite")
    agents.review(served / "reviewed.sqlite", "nash")
    write_records(served / "changing.jsonl", after(MINI, 0, None))
    shutil.copy(SAMPLES / "run-1/agent.safetensors", served / "classic")
    offered = ["expert", "ppo", "py:odd.py:Broken", "py:odd.py:Layer", "classic"]
    files = ["games.jsonl", "a/results.sqlite", "b/results.sqlite"]
    files += ["reviewed.sqlite", "changing.jsonl"]
    yield from serving(served, *offered, "--records", *files, "--games", EXAMPLE_GAMES[2])


@pytest.fixture
def open_page(browser, address):
    pages, trouble = [], []

    def open_one(pace=0, reduced_motion="reduce", adviser="expert", **options):
        if browser.browser_type.name == "firefox" and reduced_motion != "reduce":
            pytest.skip("Firefox has reduced motion on all its pages")
        pages.append(page := browser.new_page(reduced_motion=reduced_motion, **options))
        page.set_default_timeout(180_000)  # The server may have kernels to compile.
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda sent: sent.url.startswith(address) or trouble.append(sent.url))
        page.goto(f"{address}?pace={pace}")
        page.wait_for_selector("#lobby[open]")
        if adviser:
            page.evaluate("name => sessionStorage.setItem('adviser for osprey', name)", adviser)
        return page

    yield open_one
    for page in pages:
        assert not trouble and page.locator("#error").is_hidden()
        page.close()


@pytest.fixture
def page(open_page):
    return open_page()


def click_in_place(page, selector):
    """In Firefox, `click` would first scroll the element to the middle of the screen."""
    target = page.locator(selector).first
    target.evaluate("element => element.scrollIntoView({ block: 'nearest' })")
    box = target.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


@pytest.fixture
def open_phone(open_page, browser):
    """Firefox cannot be driven as a phone, so it gets that size, and clicks for taps."""
    is_real = browser.browser_type.name == "chromium"

    def open_one(height):
        size = {"width": 375, "height": height}
        page = open_page(viewport=size, has_touch=is_real, is_mobile=is_real)
        page.tap = page.tap if is_real else functools.partial(click_in_place, page)
        return page

    return open_one


@pytest.fixture
def phone(open_phone):
    return open_phone(667)


@pytest.fixture(params=[667, 553])
def each_phone(open_phone, request):
    """The lesser height is what is left of that screen inside a browser's bars."""
    return open_phone(request.param)
