"""A Stable-Baselines3 `VecEnv` on compiled tables."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from osprey_env.core.batches.layout import Layout
from osprey_env.core.players.agent import Agent
from osprey_env.core.ruleset.rules import Rules, need_extended_encoding
from osprey_env.envs.learner_tables import LearnerTables, Step
from osprey_env.envs.opponents import GivenOpposition, HasOpponents
from osprey_env.envs.spaces import action_space, observation_space
from osprey_env.support.errors import OspreyError

_FIXED = (
    "rules",
    "count",
    "seat",
    "reward",
    "on_illegal",
    "actions",
    "history",
    "inputs",
    "render_mode",
)
_ONE_BY_ONE = "to treat games one by one, put Osprey-v0 in a DummyVecEnv"


class OspreyVecEnv(HasOpponents, VecEnv):
    """Stable-Baselines3's `VecEnv` on `count` compiled tables, with the arguments of `Osprey-v0`.

    A list of rules is dealt out to the games in turn. A finished game's info holds `score`,
    `forfeit`, `episode` and `terminal_observation`. `opponent` and `partner` may be replaced
    at any time.
    """

    render_mode = None
    _make_games: Callable[..., LearnerTables] = LearnerTables

    def __init__(
        self,
        rules: Rules | Sequence[Rules],
        count: int = 256,
        seed: int | None = None,
        *,
        opponent: Agent | str | None = None,
        partner: Agent | str | None = None,
        seat: int | None = None,
        reward: str = "margin",
        on_illegal: str = "forfeit",
        actions: str = "cards",
        history: bool = False,
        inputs: str | None = None,
    ) -> None:
        layout = Layout(actions, history, need_extended_encoding(rules), inputs)
        self._given = GivenOpposition(opponent, partner)
        self._games = self._make_games(rules, count, layout, self._given, seat, reward, on_illegal)
        super().__init__(len(self._games), observation_space(layout, rules), action_space(layout))
        self.seed(seed)
        self._masks = np.zeros(0, bool)
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)

    def set_options(self, options: list[dict] | dict | None = None) -> None:
        if any(options) if isinstance(options, list) else options:
            raise OspreyError(f"an OspreyVecEnv takes no options; {_ONE_BY_ONE}")

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """All games share the seed and differ by deck number, so that no two seeds share a deck."""
        self._games.seed(seed)
        return [seed] * self.num_envs

    def reset(self) -> dict[str, np.ndarray]:
        seen = self._games.reset()
        self._returns[:], self._lengths[:], self._masks = 0, 0, seen["action_mask"] == 1
        return seen

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        step = self._games.step(self._actions)
        self._returns += step.rewards
        self._lengths += 1
        self._masks = step.seen["action_mask"] == 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if step.last_seen:
            self._finish(step, infos)
        return step.seen, step.rewards.astype(np.float32), step.finished, infos

    def action_masks(self) -> np.ndarray:
        """bool[count, actions]: the legal actions, for MaskablePPO."""
        if not len(self._masks):
            raise OspreyError("call reset() first")
        return self._masks.copy()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        if attr_name in _FIXED:
            raise OspreyError(f"{attr_name} cannot be changed; make another OspreyVecEnv")
        if len(set(self._get_indices(indices))) < self.num_envs:
            raise OspreyError(f"the games of an OspreyVecEnv share {attr_name}; {_ONE_BY_ONE}")
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the games of an OspreyVecEnv have no method {method_name!r}")
        masks = self.action_masks(*args, **kwargs)
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        pass

    def _finish(self, step: Step, infos: list[dict[str, Any]]) -> None:
        for game, last in step.last_seen.items():
            infos[game] = {
                "score": step.scores.item(game),
                "forfeit": step.forfeited.item(game),
                "episode": {"r": self._returns.item(game), "l": self._lengths.item(game)},
                "terminal_observation": last,
                "TimeLimit.truncated": False,
            }
        self._returns[step.finished], self._lengths[step.finished] = 0, 0
