"""One training on a task, in a person's own loop."""

import os
import pickle
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from agents.analysis.benchmark import environments
from agents.analysis.benchmark.tasks import CHECKPOINTS, YARDSTICK, Task
from agents.arena.running.serialization import pickle_with_modules
from agents.players.loading import Source, is_built_in, load_player
from osprey_env.core.batches.views import MAX_TABLES
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.players.answers import blaming
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.ruleset.rules import SETTINGS
from osprey_env.core.seeds import MAX_SEED, seed_for
from osprey_env.envs.multi_agent import OspreyEnv
from osprey_env.envs.single_agent import OspreyGymEnv, OspreyVectorEnv
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError

if TYPE_CHECKING:  # Importing SB3 takes seconds.
    from agents.training.vec_env import OspreyVecEnv


class TaskRun(Mapping[int, Source]):
    """One training on a task, from `Task.start`. Its environments share one count of the steps.

    It maps steps to the agents that were saved, so `benchmark` and `compare` take it as one seed.
    Its environments take their usual settings, but no rules. By default actions are moves.
    """

    def __init__(self, task: Task, seed: int) -> None:
        self.task, self._seed = task, whole_number("seed", seed, 0, MAX_SEED)
        self._steps = self._environments = 0
        self._saved: dict[int, Source] = {}

    @property
    def steps(self) -> int:
        """How many choices its environments have been given."""
        return self._steps

    @property
    def is_over(self) -> bool:
        """Whether the budget is spent. The environments raise once it is passed by 1%."""
        return self._steps >= self.task.budget

    @property
    def is_checkpoint_due(self) -> bool:
        """Whether another tenth of the budget has been spent since the last `save`."""
        every = self.task.budget // CHECKPOINTS
        return self._steps // every > max(self._saved, default=0) // every

    def save(self, agent: Source) -> None:
        """Keep a copy of the agent as it is now. The last one is the result."""
        player = load_player("agent", agent)
        if not isinstance(agent, str | os.PathLike):
            with blaming("the agent cannot be copied"):
                player = pickle.loads(pickle_with_modules(player))
        self._saved[self._steps] = agent if is_built_in(agent) else PlayerAgent(player)

    def tables(self, count: int, *, reward: str = "margin", autoreset: bool = True) -> Tables:
        """`Tables` for self-play, which skip the turns that offer no choice."""
        return environments.CountedTables(
            self._counter(count), count, reward=reward, autoreset=autoreset
        )

    def make_vec(self, num_envs: int, **settings: Any) -> OspreyVectorEnv:
        """Gymnasium's vector environment, against `expert`. It skips turns that offer no choice."""
        settings = self._settings(settings, opponent=YARDSTICK)
        return environments.CountedVectorEnv(self._counter(num_envs), num_envs, **settings)

    def vec_env(self, count: int, **settings: Any) -> "OspreyVecEnv":
        """Stable-Baselines3's `VecEnv`, against `expert`. It skips turns that offer no choice."""
        from agents.analysis.benchmark.sb3_environment import CountedVecEnv  # noqa: PLC0415

        return CountedVecEnv(
            self._counter(count), count, **self._settings(settings, opponent=YARDSTICK)
        )

    def make(self, **settings: Any) -> OspreyGymEnv:
        """One Gymnasium environment, against `expert`."""
        settings = self._settings(settings, opponent=YARDSTICK)
        return environments.CountedGymEnv(self._counter(), **settings)

    def pettingzoo_env(self, **settings: Any) -> OspreyEnv:
        """PettingZoo's AEC environment, in which every seat's choices count."""
        return environments.CountedAecEnv(self._counter(), **self._settings(settings))

    def __getitem__(self, steps: int) -> Source:
        return self._saved[steps]

    def __iter__(self) -> Iterator[int]:
        return iter(self._saved)

    def __len__(self) -> int:
        return len(self._saved)

    def __repr__(self) -> str:
        return f"<a run of {self.task.name}, at step {self._steps:,} of {self.task.budget:,}>"

    def __reduce__(self) -> NoReturn:
        raise OspreyError("a task's run and its environments cannot be copied, since they count")

    def _counter(self, tables: int | None = None) -> environments.Counter:
        if tables is not None:  # Each table keeps to one of the task's games.
            whole_number("the number of games", tables, len(self.task.rules), MAX_TABLES)
        self._environments += 1
        seed = seed_for(self._seed, f"environment {self._environments} of a task")
        return environments.Counter(self.task.rules, seed, self._count)

    def _count(self, steps: int) -> None:
        if self._steps + steps > self.task.budget + self.task.grace:
            raise OspreyError(
                f"the {self.task.budget:,} steps of the task {self.task.name} are spent; "
                "stop once the run is_over"
            )
        self._steps += int(steps)

    def _settings(self, given: dict[str, Any], **fixed: str) -> dict[str, Any]:
        for name in given.keys() & {"rules", "seed", "opponent", "partner", *SETTINGS}:
            raise OspreyError(f"a task's environment takes no {name}")
        settings = {"actions": "moves", **given, **fixed}
        needs_cards = self.task.name == "cards" and settings["actions"] == "moves"
        if needs_cards and settings.setdefault("inputs", "cards") != "cards":
            raise OspreyError("the task cards allows no hand-made feature")
        return settings
