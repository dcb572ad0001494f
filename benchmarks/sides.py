"""One side of a race: a measure in a process of its own. Linux only, since it pins processes."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.timing import Measurement

ROOT = Path(__file__).parents[1]

Option = bool | int | str  # A measure's options travel to its process as JSON.


@dataclasses.dataclass(frozen=True)
class Side:
    module: str
    measure: str
    options: dict[str, Option]
    cores: int = 1
    python: str = sys.executable
    root: Path = ROOT  # The measure runs on the code in this folder.

    @contextlib.contextmanager
    def started(self) -> Iterator[Callable[[], Measurement]]:
        """Start the process, and yield a function that measures once. Between calls, it sleeps."""
        command = [self.python, "-m", f"benchmarks.{self.module}", self.measure]
        chosen = sorted(os.sched_getaffinity(0))[: self.cores]
        with (
            tempfile.TemporaryFile("w+") as errors,
            subprocess.Popen(
                [*command, json.dumps(self.options)],
                cwd=self.root,
                env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(self.root)},
                preexec_fn=lambda: os.sched_setaffinity(0, chosen),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as process,
        ):

            def answer() -> str:
                if line := process.stdout.readline():
                    return line
                errors.seek(0)
                sys.exit(errors.read())

            def take_turn() -> Measurement:
                print(file=process.stdin, flush=True)
                return json.loads(answer())

            answer()  # Wait for its setup, which would slow another side's turn.
            yield take_turn
