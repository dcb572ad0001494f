"""One side of a race: a measure in a process of its own. Linux only, since it pins processes."""

import contextlib
import dataclasses
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.timing import Measurement

FIRST_RELEASE, SECOND_RELEASE = "1d206fb", "3b189dc"
RELEASED_BENCHMARKS = "released-benchmarks"  # A release's own are kept under this name.
_ROOT = Path(__file__).parents[1]

Option = bool | int | str  # A measure's options travel to its process as JSON.


@dataclasses.dataclass(frozen=True)
class Side:
    module: str
    measure: str
    options: dict[str, Option]
    cores: int = 1
    python: str = sys.executable
    release: str | None = None  # If this names a commit, the measure runs on that commit's code.

    @contextlib.contextmanager
    def started(self) -> Iterator[Callable[[], Measurement]]:
        """Start the process, and yield a function that measures once. Between calls, it sleeps."""
        command = [self.python, "-m", f"benchmarks.{self.module}", self.measure]
        chosen = sorted(os.sched_getaffinity(0))[: self.cores]
        root = _code_of(self.release) if self.release else _ROOT
        with (
            tempfile.TemporaryFile("w+") as errors,
            subprocess.Popen(
                [*command, json.dumps(self.options)],
                cwd=root,
                env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(root)},
                preexec_fn=lambda: os.sched_setaffinity(0, chosen),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as process,
        ):

            def take_turn() -> Measurement:
                print(file=process.stdin, flush=True)
                if answer := process.stdout.readline():
                    return json.loads(answer)
                errors.seek(0)
                sys.exit(errors.read())

            process.stdout.readline()  # Wait for its setup, which would slow another side's turn.
            yield take_turn


@functools.cache
def _code_of(release: str) -> Path:
    """Make a folder with the release's code from git, and today's benchmarks."""
    folder = _ROOT / "runs" / f"release-{release}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", release], cwd=_ROOT)
    subprocess.run(["tar", "--extract"], input=archive, cwd=folder, check=True)
    (folder / "benchmarks").rename(folder / RELEASED_BENCHMARKS)
    shutil.copytree(_ROOT / "benchmarks", folder / "benchmarks")
    return folder
