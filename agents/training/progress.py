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
# These are the keys of `CheckpointScores.main_scores`, with the words that people are shown.
OPPONENT_LABELS = {name: name for name in YARDSTICKS} | {
    "target": "the target",
    "imitation": "the target's imitation",
}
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
    # A best response has one of these: its score against its target, or the target's imitation.
    target: Estimate | None = None
    imitation: Estimate | None = None

    @property
    def exact(self) -> dict[str, float]:
        """The exploitabilities that were computed: of the favourite move, and of the mixed play."""
        both = {"favourite": self.exploitability, "mixed": self.mixed_exploitability}
        return {name: value for name, value in both.items() if value is not None}

    @property
    def main_scores(self) -> dict[str, Estimate]:
        """The scores that are shown, by opponent. The best checkpoint has their highest sum."""
        own = {"target": self.target, "imitation": self.imitation}
        of_response = {name: score for name, score in own.items() if score}
        return of_response or {name: getattr(self, name) for name in YARDSTICKS}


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

    @property
    def is_last_check_best(self) -> bool:
        """Whether no check against the same opponents has scored more than the last."""
        scores = [check.main_scores for check in self.checks]
        alike = [each for each in scores if each.keys() == scores[-1].keys()]
        totals = [sum(score.value for score in each.values()) for each in alike]
        return totals[-1] == max(totals)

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
    """Give a watcher that shows a run's progress in a display of its own."""
    with Status() as status:
        yield watcher_on(status, also)


def watcher_on(status: Status, also: Watcher | None = None) -> Watcher:
    """A watcher that shows a run's progress, logs it at each checkpoint, and calls `also`."""
    checks_logged = 0

    def watch(progress: Progress, share_done: float) -> None:
        nonlocal checks_logged
        note = f"{progress.steps:,} steps, {progress.steps / progress.seconds:,.0f} steps/s"
        if progress.checks:
            opponent, score = next(iter(progress.checks[-1].main_scores.items()))
            note += f", {score.value:.3f} against {OPPONENT_LABELS[opponent]}"
            for name, value in progress.checks[-1].exact.items():
                note += f", {name} exploitability {value:.4f}"
        status.update(share_done, note)
        if checks_logged < len(progress.checks):
            checks_logged = len(progress.checks)
            status.log()
        if also:
            also(progress, share_done)

    return watch
