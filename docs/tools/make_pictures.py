"""Make the docs' pictures. It needs Chromium on the PATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import agents

IMAGES = Path(__file__).parents[1] / "images"


def learning_curve(name: str, variant: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        agents.train(agents.TrainConfig(seed=1, variant=variant), folder)
        shutil.copy(Path(folder) / "curve.png", IMAGES / name)


def table() -> None:
    """Photograph a team game at the first capture that needs a choice, with a hint showing."""
    osprey = Path(sys.executable).with_name("osprey")
    command = [
        osprey,
        *["serve", "champion", "--players", "4", "--teams", "2", "--seed", "7", "--port", "0"],
    ]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as tools,
    ):
        try:
            assert server.stdout is not None
            browser = tools.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 760})
            page.goto(f"{server.stdout.readline().split()[3]}?pace=0")
            page.click("#deal")
            while not page.locator("#choices button").count():
                page.wait_for_selector("[aria-busy=false] :is(.south .legal, #save:not([hidden]))")
                if page.is_visible("#save"):
                    page.click("#new-game")
                    page.click("#deal")
                    page.click("#leave")
                    page.wait_for_selector("#save", state="hidden")
                else:
                    page.locator(".south .legal").last.click()
            page.keyboard.press("h")
            page.wait_for_selector("#advice td")
            page.screenshot(path=IMAGES / "table.png", animations="disabled")
        finally:
            server.terminate()


if __name__ == "__main__":
    table()
    learning_curve("curve.png", "osprey")
    learning_curve("exploitability.png", "mini")
