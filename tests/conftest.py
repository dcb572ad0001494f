import gc
import io
import os
import shutil
import signal
import sys
from typing import NamedTuple

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import agents
from agents.arena.planning.plan import Plan
from agents.cli.main import main
from osprey_env.envs.episodes import Episodes
from osprey_env.envs.learner_tables import LearnerTables
from tests.helpers import skip_the_extras

os.environ["OMP_NUM_THREADS"] = "1"
os.environ |= {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
}
# A shell starts a background job with Ctrl-C ignored, and the tests' commands would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The libraries' objects never die, so the garbage collector need not walk them again."""
    gc.freeze()


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _keep_the_capture_open():
    """OpenSpiel's logger keeps pytest's stream, and closes it when a server sets up logging."""
    if absl := sys.modules.get("absl.logging"):
        absl.get_absl_handler().python_handler.stream = sys.__stderr__


@pytest.fixture
def osprey(capsys, monkeypatch, tmp_path):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("agents.display.status.QUIET_SECONDS", 1e6)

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


@pytest.fixture
def quick_checks(monkeypatch):
    """Runs play few games at each check and draw no curve, and studies compare on few decks."""
    skip_the_extras(monkeypatch)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder that is made once for all the tests and workers. A test may change only a copy."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder(name, make):
        path, done = root / name, root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(path, ignore_errors=True)
                make(path)
                done.touch()
        return path

    return folder


@pytest.fixture(scope="session")
def trained_run(shared):
    config = agents.TrainConfig(steps=140_000, seed=1, checkpoint_steps=40_000)
    folder = shared("trained", lambda at: agents.train(config, at / "run", command="osprey train"))
    return folder / "run"


@pytest.fixture(scope="session")
def browser():
    """Chromium, or the Firefox that OSPREY_FIREFOX names, which is driven by WebDriver BiDi."""
    firefox = os.environ.get("OSPREY_FIREFOX")
    program = shutil.which(firefox or "chromium") or shutil.which(firefox or "chromium-browser")
    if program is None:
        assert not (firefox or os.environ.get("OSPREY_NEEDS_BROWSER")), "the browser is missing"
        pytest.skip("the browser tests need Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        if firefox:
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=program,
                firefox_user_prefs={"ui.prefersReducedMotion": 1},
            )
        else:
            yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def fresh_decks_only(monkeypatch):
    """Fail if a tournament is played on a seed that an environment was given before it."""
    trained_on, plan = set(), Plan.__post_init__

    def noting(method):
        return lambda self, seed=None, *rest: trained_on.add(seed) or method(self, seed, *rest)

    def checking(self):
        assert self.seed not in trained_on, "this evaluates on the decks of training"
        plan(self)

    monkeypatch.setattr(Episodes, "start", noting(Episodes.start))
    monkeypatch.setattr(LearnerTables, "seed", noting(LearnerTables.seed))
    monkeypatch.setattr(Plan, "__post_init__", checking)
