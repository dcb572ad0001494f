"""A saved Stable-Baselines3 model as an agent. Its file holds pickles."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.save_util import load_from_zip_file

from agents.players.policy_agent import PolicyAgent
from osprey_env.core.agent import blaming
from osprey_env.core.game import Game
from osprey_env.core.observation import ACTION_COUNT, OBSERVATION_SIZE
from osprey_env.core.views import Views
from osprey_env.support.errors import OspreyError

_ADVICE = "give agents.from_policy a function that changes observations in the same way"
_SIZES = {"action_mask": ACTION_COUNT, "observation": OBSERVATION_SIZE}  # In a `Dict`'s order.


class Sb3Agent(PolicyAgent):
    """Names the legal card that a saved MaskablePPO, PPO, A2C or DQN policy likes best.

    It may have been trained behind a wrapper that flattens observations, or picks from them.
    """

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise OspreyError(f"there is no file {path}")
        with blaming(f"cannot play {path}"):
            # Unlike a model's own `load`, this leaves the global random generators unseeded.
            data, weights, _ = load_from_zip_file(path, device="cpu")
            if not data or data["action_space"] != spaces.Discrete(ACTION_COUNT):
                raise OspreyError("it is no SB3 model of Osprey")
            self._space = data["observation_space"]
            self._parts = _parts_of(self._space)
            self._check_untransformed(data)
            with torch.random.fork_rng(devices=[]):  # Making a network draws its first weights.
                options = data["policy_kwargs"]
                self._model = data["policy_class"](
                    self._space, data["action_space"], lambda _: 0, **options
                )
            self._model.load_state_dict(weights["policy"])
            self._model.set_training_mode(False)
            self.act(Game(seed=0).view(), np.random.default_rng(0))
        self.weights_hash = hashlib.sha256(path.read_bytes()).hexdigest()

    def actions(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        whole = {"observation": observations, "action_mask": masks}
        seen: Any = {part: whole[part] for part in self._parts}
        if not isinstance(self._space, spaces.Dict):
            seen = np.hstack(list(seen.values())).reshape(len(masks), *self._space.shape)
        tensors, _ = self._model.obs_to_tensor(seen)
        with torch.no_grad():
            if hasattr(self._model, "q_net"):
                liking = self._model.q_net(tensors)
            else:
                liking = self._model.get_distribution(tensors).distribution.logits
        return np.where(masks == 1, np.nan_to_num(liking.numpy()), -np.inf).argmax(axis=1)

    def _check_untransformed(self, data: dict[str, Any]) -> None:
        """A model keeps the last observations that it was trained on, as it was given them."""
        if (last := data.get("_last_obs")) is None:
            return
        rows = last.get("observation") if isinstance(last, dict) else last
        if rows is None:
            return
        rows = rows.reshape(len(rows), -1)[:, -OBSERVATION_SIZE:]
        with contextlib.suppress(OspreyError):
            if np.array_equal(rows, rows.round()) and Views.decode(rows):
                return
        wrapper = "a wrapper such as NormalizeObservation or RescaleObservation"
        if data.get("_last_original_obs") is not None:
            wrapper = "VecNormalize"
        raise OspreyError(f"it was trained behind {wrapper}; {_ADVICE}")


def _parts_of(space: spaces.Space) -> list[str]:
    """The parts of Osprey's observation that a model takes, in order."""
    if isinstance(space, spaces.Dict):
        if all(part.shape == (_SIZES.get(name),) for name, part in space.items()):
            return list(space)
    elif isinstance(space, spaces.Box):
        for parts in (["observation"], list(_SIZES)):
            if spaces.flatdim(space) == sum(map(_SIZES.__getitem__, parts)):
                return parts
    raise OspreyError(
        "its observations have another shape than Osprey's, as behind VecFrameStack, "
        f"FrameStackObservation or TimeAwareObservation; {_ADVICE}"
    )
