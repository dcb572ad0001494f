import io
import os
import shutil
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import agents
from agents.cli.main import main

os.environ["OMP_NUM_THREADS"] = "1"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def osprey(capsys, monkeypatch, tmp_path):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Outcome(
            code, out, "".join(line for line in err.splitlines(True) if "compiling" not in line)
        )

    return run


@pytest.fixture
def refusal(osprey):
    """The one line with which the command refuses."""

    def run(*arguments):
        code, out, err = osprey(*arguments)
        assert code != 0 and out == "" and err.count("\n") == 1, (code, out, err)
        return err

    return run


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "run"
    agents.train(agents.TrainConfig(steps=140_000, seed=1), folder, command="osprey train")
    return folder


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        assert not os.environ.get("OSPREY_NEEDS_BROWSER"), "Chromium is not installed"
        pytest.skip("the browser tests need Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
