"""A saved Stable-Baselines3 model as an agent. Its file holds pickles."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from agents.players.policy_agent import PolicyAgent
from osprey_env.core.game import Game
from osprey_env.support.errors import OspreyError, one_line


class Sb3Agent(PolicyAgent):
    """Names the legal card that a saved MaskablePPO, PPO, A2C or DQN policy likes best."""

    def __init__(self, path: Path) -> None:
        from stable_baselines3.common.save_util import load_from_zip_file  # noqa: PLC0415 (torch)

        if not path.is_file():
            raise OspreyError(f"there is no file {path}")
        try:
            # Unlike a model's own `load`, this leaves the global random generators unseeded.
            data, weights, _ = load_from_zip_file(path, device="cpu")
            assert data is not None
            spaces = data["observation_space"], data["action_space"]
            self._policy = _build(data["policy_class"], *spaces, **data["policy_kwargs"])
            self._policy.load_state_dict(weights["policy"])
            self._policy.set_training_mode(False)
            self.act(Game(seed=0).view(), np.random.default_rng(0))
        except Exception as error:
            raise OspreyError(f"{path} is no SB3 model of Osprey: {one_line(error)}") from None
        self.weights_hash = hashlib.sha256(path.read_bytes()).hexdigest()

    def actions(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        import torch  # noqa: PLC0415

        is_flat = self._policy.observation_space.shape is not None
        seen = observations if is_flat else {"observation": observations, "action_mask": masks}
        tensors, _ = self._policy.obs_to_tensor(seen)
        with torch.no_grad():
            if hasattr(self._policy, "q_net"):
                liking = self._policy.q_net(tensors)
            else:
                liking = self._policy.get_distribution(tensors).distribution.logits
        return np.where(masks == 1, np.nan_to_num(liking.numpy()), -np.inf).argmax(axis=1)


def _build(policy_class: Any, *spaces: Any, **options: Any) -> Any:
    import torch  # noqa: PLC0415

    with torch.random.fork_rng(devices=[]):  # Making a network draws its first weights.
        return policy_class(*spaces, lambda _: 0.0, **options)
