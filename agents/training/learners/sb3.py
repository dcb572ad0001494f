"""From a run's settings to its MaskablePPO."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from agents.training.config import TrainConfig
from agents.training.policy import MoveScorerPolicy
from osprey_env.core.seeds import seed_for
from osprey_env.support.errors import OspreyError, brief, one_line

_ESTIMATE_GAIN = 50.0


def make_model(config: TrainConfig, env: VecEnv, learning_rate: Callable[[], float]) -> MaskablePPO:
    options: dict[str, Any] = {
        "net_arch": list(config.layers),
        "activation_fn": torch.nn.ReLU,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    if config.policy == "scorer":
        options["estimate_gain"] = _ESTIMATE_GAIN
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = MaskablePPO(
            MoveScorerPolicy if config.policy == "scorer" else "MultiInputPolicy",
            env,
            learning_rate=lambda _: learning_rate(),
            n_steps=config.rollout_steps,
            batch_size=config.batch_size,
            n_epochs=config.epochs,
            gamma=1,
            gae_lambda=config.gae_lambda,
            ent_coef=config.entropy,
            vf_coef=config.value_weight,
            policy_kwargs=options,
            seed=seed_for(config.seed, "weights") % 2**31,
            device=_checked_device(config.device),
        )
    model.set_logger(Logger(None, []))
    if config.policy == "mlp":
        model.policy.action_net.register_forward_hook(_check_logits)
    return model


def _check_logits(layer: Any, inputs: Any, logits: torch.Tensor) -> None:
    if not logits.isfinite().all():
        raise FloatingPointError


def _checked_device(name: str) -> torch.device:
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise OspreyError(f"device {name} needs both a GPU and a CUDA build of torch")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OspreyError(f"device {brief(name)} cannot be used: {one_line(error)}") from None


@contextlib.contextmanager
def one_torch_thread() -> Iterator[None]:
    """More threads slow so small a network down, and would change its sums."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
