import shutil
import types

import pytest

import agents
from osprey_env import Rules

pytestmark = pytest.mark.slow
BROKEN_NUMBERS = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    while (walker.nextNode()) {
        const node = walker.currentNode, range = document.createRange();
        if (node.parentElement.closest(".hash")) continue;
        for (const found of node.data.matchAll(/\\d[\\d.,]*\\d/g)) {
            range.setStart(node, found.index), range.setEnd(node, found.index + found[0].length);
            if (range.getClientRects().length > 1) broken.push(found[0]);
        }
    }
    return broken;
}"""


@pytest.fixture
def league(trained_run, tmp_path):
    other = shutil.copytree(trained_run, tmp_path / "a-long-name-for-a-run-at-0.00030000001")
    entrants = {"expert": "expert", "greedy": "greedy"}
    return entrants | agents.checkpoints(trained_run) | agents.checkpoints(other)


def opened(browser, results, tmp_path, **options):
    agents.write_report(results, tmp_path / "report.html")
    page = browser.new_page(**options)
    page.goto((tmp_path / "report.html").as_uri())
    return page


def test_runs_are_overlaid_with_the_baselines_as_lines(browser, league, tmp_path):
    results = agents.tournament(league, decks=30)
    page = opened(browser, results, tmp_path)
    assert page.locator(".chart").count() == 1 and page.locator(".chart .run").count() == 2
    assert page.locator(".chart .label").all_text_contents() == ["expert", "greedy"]
    plot, label = (page.locator(f".chart {x}").first.bounding_box() for x in (".grid", ".label"))
    assert label["x"] > plot["x"] + plot["width"]
    marks = page.locator(".chart .baseline, .chart circle").all()
    heights = {
        mark.text_content().split(": ")[0]: float(
            (mark.get_attribute("cy") or mark.get_attribute("y1"))[:-1]
        )
        for mark in marks
    }
    by_rating = [
        heights[row.name] for row in sorted(results.standings, key=lambda row: -row.rating)
    ]
    assert by_rating == sorted(by_rating)


@pytest.mark.parametrize("schedule", ["round-robin", "gauntlet", "cross-play"])
def test_the_report_fits_a_phone_and_breaks_no_number(schedule, browser, league, tmp_path):
    results = agents.tournament(league, Rules(4, 2), decks=2, schedule=schedule)
    page = opened(browser, results, tmp_path)
    for width in (320, 375, 414, 800, 1100):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(BROKEN_NUMBERS) == []


def test_the_report_follows_the_dark_setting(browser, tmp_path):
    def brightness(scheme, part):
        page = opened(
            browser, agents.tournament(["greedy", "random"], decks=2), tmp_path, color_scheme=scheme
        )
        colour = page.evaluate(f"getComputedStyle(document.body).{part}")
        return max(map(int, colour.strip("rgb()").split(",")))

    assert brightness("dark", "backgroundColor") < 60 and brightness("dark", "color") > 200
    assert brightness("light", "backgroundColor") > 200 and brightness("light", "color") < 60


def test_a_gauntlet_shows_forfeits_beside_its_scores_and_no_empty_matrix(browser, tmp_path):
    broken = types.SimpleNamespace(act=lambda view, rng: 1 / 0)
    entrants = {"expert": "expert", "<b>": broken, "greedy": "greedy", "random": "random"}
    results = agents.tournament(entrants, decks=10, schedule="gauntlet")
    page = opened(browser, results, tmp_path)
    assert "<b> forfeited 20 of its 20 games." in page.locator("td.name").first.inner_text()
    assert not page.locator(".matrix").count()
    (a, b), lead = next(iter(results.leads.items()))
    assert f"{lead.low:.3f} to" in page.inner_text(f"tr:has-text('{a} less {b}')")
