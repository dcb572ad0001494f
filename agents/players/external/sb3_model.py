"""A saved Stable-Baselines3 model as an agent. Its file holds pickles."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from stable_baselines3.common.save_util import load_from_zip_file

from agents.players.policy_agent import PolicyAgent
from osprey_env.core.game import Game
from osprey_env.support.errors import OspreyError, one_line


class Sb3Agent(PolicyAgent):
    """Names the legal card that a saved MaskablePPO, PPO, A2C or DQN policy likes best."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise OspreyError(f"there is no file {path}")
        try:
            # Unlike a model's own `load`, this leaves the global random generators unseeded.
            data, weights, _ = load_from_zip_file(path, device="cpu")
            assert data is not None
            spaces = data["observation_space"], data["action_space"]
            with torch.random.fork_rng(devices=[]):  # Making a network draws its first weights.
                self._model = data["policy_class"](*spaces, lambda _: 0, **data["policy_kwargs"])
            self._model.load_state_dict(weights["policy"])
            self._model.set_training_mode(False)
            self.act(Game(seed=0).view(), np.random.default_rng(0))
        except Exception as error:
            raise OspreyError(f"{path} is no SB3 model of Osprey: {one_line(error)}") from None
        self.weights_hash = hashlib.sha256(path.read_bytes()).hexdigest()

    def actions(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        is_flat = self._model.observation_space.shape is not None
        seen = observations if is_flat else {"observation": observations, "action_mask": masks}
        tensors, _ = self._model.obs_to_tensor(seen)
        with torch.no_grad():
            if hasattr(self._model, "q_net"):
                liking = self._model.q_net(tensors)
            else:
                liking = self._model.get_distribution(tensors).distribution.logits
        return np.where(masks == 1, np.nan_to_num(liking.numpy()), -np.inf).argmax(axis=1)
