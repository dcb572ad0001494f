"""How long people wait before anything is compiled. Each turn has a new copy of the code."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.timing import serve

_NOT_SOURCE = shutil.ignore_patterns(".*_cache", ".git", ".venv*", "__pycache__", "build", "runs")
_OSPREY = [sys.executable, "-c", "import sys; from agents.cli.main import main; sys.exit(main())"]
_QUIETLY = {"stdout": sys.stderr, "stdin": subprocess.DEVNULL}


@contextlib.contextmanager
def _new_copy() -> Iterator[None]:
    """Run commands in a fresh copy of the code, with the settings of a person's shell."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("NUMBA_CACHE_DIR", "OMP_NUM_THREADS", "PYTHONDONTWRITEBYTECODE", "MAKEFLAGS"):
            os.environ.pop(name, None)
        os.environ["PYTHONPATH"] = copy = shutil.copytree(
            ".", f"{folder}/osprey", ignore=_NOT_SOURCE
        )
        with contextlib.chdir(copy):
            yield


def _seconds_for(command: Sequence[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, **_QUIETLY)
    return time.perf_counter() - start


def command_seconds(words: str) -> Iterator[float]:
    while True:
        with _new_copy():
            seconds = _seconds_for([*_OSPREY, *words.split()])
        yield seconds


def readme_loop_seconds() -> Iterator[float]:
    (code,) = re.findall(r"```python\n(.*?)```", Path("README.md").read_text(), re.S)
    while True:
        with _new_copy():
            seconds = _seconds_for([sys.executable, "-c", code])
        yield seconds


def seconds_to_first_steps(command: str) -> Iterator[float]:
    """Time a run until it logs its first metrics, which take under a second of training.

    `make run` includes its install, with the packages at hand, so a download comes on top.
    """
    words = command.replace("python", sys.executable).split()
    while True:
        with _new_copy():
            start = time.perf_counter()
            with subprocess.Popen(words, start_new_session=True, **_QUIETLY) as process:
                logs = "runs/*/tensorboard/*"
                while not any(b"train/" in path.read_bytes() for path in Path().glob(logs)):
                    if process.poll() is not None:
                        sys.exit(f"{command} ended before it trained")
                    time.sleep(0.1)
                seconds = time.perf_counter() - start
                os.killpg(process.pid, signal.SIGKILL)
        yield seconds


def check_seconds() -> Iterator[list[float]]:
    """Time `.ci/run`, then `make test` without cached kernels, and then `make test` with them."""
    with _new_copy():
        whole = _seconds_for([".ci/run"])
        for package in ("osprey_env", "agents"):
            for path in Path(package).rglob("*.kernel"):
                path.unlink()
        cold = _seconds_for(["make", "test"])
        warm = _seconds_for(["make", "test"])
    yield [whole, cold, warm]


if __name__ == "__main__":
    serve(globals())
