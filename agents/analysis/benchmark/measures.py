"""What each task measures of an agent. Like the tasks, this never changes."""

import dataclasses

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

    def __call__(self, agent: Source) -> np.ndarray:
        name, rules = self.task.name, self.task.test_rules[0]
        if name == "text":
            return positions.marks(agent)
        if name == "equilibrium":
            return Exploitability(rules, self.threads)(agent)[None]
        match = Score(YARDSTICK, rules, self.task.decks, TEST_SEED)
        if name == "teams":
            alone = match(agent)
            paired = [dataclasses.replace(match, partner=each)(agent) for each in PARTNERS.values()]
            return np.array([(alone + np.mean(paired, axis=0)) / 2, alone, *paired])
        if name == "transfer":
            games = [dataclasses.replace(match, rules=each)(agent) for each in self.task.test_rules]
            return np.array([np.mean(games, axis=0), *games])
        return match(agent)[None]
