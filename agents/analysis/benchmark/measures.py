"""What each task measures of an agent. Like the tasks, this never changes."""

import dataclasses
import itertools
import warnings
from collections.abc import Callable, Sequence

import numpy as np

from agents.analysis.benchmark import positions
from agents.analysis.benchmark.tasks import DATA, TEST_SEED, YARDSTICK, Task
from agents.analysis.comparisons.measures import Exploitability, Score
from agents.players.loading import Source

PARTNERS = {"greedy": "greedy", "the frozen network": str(DATA / "partner.safetensors")}
_HEADINGS = {"equilibrium": "exploitability", "text": "share of best moves"}


def heading_of(task: Task) -> str:
    """What the task's score is, in words."""
    return _HEADINGS.get(task.name, f"score against {YARDSTICK}")


def parts_of(task: Task) -> list[str]:
    """The names of the further figures that come with the task's score."""
    return {
        "teams": ["with itself", *(f"with {name}" for name in PARTNERS)],
        "transfer": [each.game_name for each in task.test_rules],
        "text": ["mean loss", "bad answers"],
    }.get(task.name, [])


@dataclasses.dataclass(frozen=True)
class TaskMeasure:
    """A `Measure` that gives a row of samples for the task's score, and then one for each part."""

    task: Task
    threads: int
    progress: Callable[[float], None] = lambda _: None  # It gets the share of one agent's work.

    def __call__(self, agent: Source) -> np.ndarray:
        # Each checkpoint would warn of each unseen game. The result's limits say it once.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* was trained for .*, so it may play badly")
            return self._samples(agent)

    def _samples(self, agent: Source) -> np.ndarray:
        name = self.task.name
        if name == "text":
            return positions.marks(agent, self.progress)
        if name == "equilibrium":
            return Exploitability(self.task.test_rules[0], self.threads)(agent)[None]
        rows = self._matches(agent, [None, *PARTNERS.values()] if name == "teams" else [None])
        if name == "teams":
            return np.array([(rows[0] + np.mean(rows[1:], axis=0)) / 2, *rows])
        return np.array([np.mean(rows, axis=0), *rows] if name == "transfer" else rows)

    def _matches(self, agent: Source, partners: Sequence[str | None]) -> list[np.ndarray]:
        """The samples of a match in each test game, with each partner."""
        matches = [*itertools.product(self.task.test_rules, partners)]
        rows: list[np.ndarray] = []
        for rules, partner in matches:
            match = Score(YARDSTICK, rules, self.task.decks, TEST_SEED, partner)
            rows.append(match(agent, lambda done: self.progress((len(rows) + done) / len(matches))))
        return rows
