"""A run's progress: its steps, time and validation scores, and their display."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

from agents import run_files
from agents.arena.statistics import Estimate
from agents.display.status import Status
from agents.training.config import TrainConfig
from osprey_env.support.files import read_json, reading
from osprey_env.support.settings import validated

PROGRESS_VERSION = 1
YARDSTICKS = ("greedy", "expert")
# Each pair holds the steps before the first check, and the interval at which doubling stops.
_INTERVALS, _SB3_INTERVALS = (2**17, 2**20), (2**15, 2**18)
_STEPS_TO_INTERVAL_RATIO = 10
_MAX_BYTES = 100_000_000


@dataclasses.dataclass(frozen=True)
class CheckpointScores:
    """A checkpoint's scores on the run's validation decks."""

    steps: int
    seconds: float
    greedy: Estimate
    expert: Estimate
    exploitability: float | None = None  # It is computed exactly, and only for a small game.
    mixed_exploitability: float | None = None

    @property
    def exact(self) -> dict[str, float]:
        """The exploitabilities that were computed: of the favourite move, and of the mixed play."""
        both = {"favourite": self.exploitability, "mixed": self.mixed_exploitability}
        return {name: value for name, value in both.items() if value is not None}

    @property
    def total_score(self) -> float:
        """The sum of the scores against both yardsticks, by which the best checkpoint is chosen."""
        return self.greedy.value + self.expert.value


@dataclasses.dataclass
class Progress:
    """The steps and seconds that a run has trained for, and its checkpoints' scores."""

    steps: int = 0
    seconds: float = 0.0
    starts: int = 0  # The run's starts and resumptions are counted, so that each deals new decks.
    checks: list[CheckpointScores] = dataclasses.field(default_factory=list)

    @property
    def last_checked(self) -> int:
        return self.checks[-1].steps if self.checks else 0

    def is_due(self, config: TrainConfig, every: int | None, last: int) -> bool:
        """Whether it is time again for a checkpoint or a past self, of which one came at `last`.

        Without `every`, the interval doubles at first, then holds steady, and at last grows as a
        tenth of the steps so far. So even a long run has few of them.
        """
        if every:
            return self.steps // every > last // every
        first, steady = _SB3_INTERVALS if config.algorithm == "sb3" else _INTERVALS
        early_interval = min(max(last, first), steady)
        return self.steps - last >= max(early_interval, self.steps // _STEPS_TO_INTERVAL_RATIO)


def read_progress(folder: Path) -> Progress:
    with reading(folder / run_files.PROGRESS):
        stored = read_json(folder / run_files.PROGRESS, "progress", PROGRESS_VERSION, _MAX_BYTES)
        return validated(Progress, {name: stored.get(name) for name in Progress.__match_args__})


# A watcher is called with the progress, and with the share of the budget that has been spent.
Watcher = Callable[[Progress, float], None]


@contextlib.contextmanager
def watching_progress(also: Watcher | None = None) -> Iterator[Watcher]:
    """Give a watcher that shows a run's progress, logs it at each checkpoint, and calls `also`."""
    with Status() as status:
        checks_logged = 0

        def watch(progress: Progress, share_done: float) -> None:
            nonlocal checks_logged
            note = f"{progress.steps:,} steps, {progress.steps / progress.seconds:,.0f} steps/s"
            if progress.checks:
                note += f", {progress.checks[-1].greedy.value:.3f} against greedy"
                for name, value in progress.checks[-1].exact.items():
                    note += f", {name} exploitability {value:.4f}"
            status.update(share_done, note)
            if checks_logged < len(progress.checks):
                checks_logged = len(progress.checks)
                status.log()
            if also:
                also(progress, share_done)

        yield watch
