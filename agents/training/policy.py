"""The move scorer as a MaskablePPO policy. Saved SB3 models name this module, so it cannot move."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import nn
from torch.utils.checkpoint import checkpoint

from agents.players.networks.forward_pass import ESTIMATE, PREFERENCE
from agents.players.networks.open_moves import open_moves
from agents.training.learners.modules import network_of, scorer_layers
from osprey_env.core.agent import Agent
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.observation import ACTION_COUNT, OBSERVATION_SIZES
from osprey_env.core.ruleset.rules import Rules
from osprey_env.features.move_features import FEATURE_COUNTS, describe_moves
from osprey_env.support.checks import real_number, whole_number
from osprey_env.support.errors import OspreyError, brief

_CHUNK = 32_768  # Moves whose features are in memory at once.
_TINY = 1e-30
# SB3's settings that have no place in a move scorer, with the values that ask for nothing.
_FIXED: dict[str, tuple[Any, ...]] = {
    "activation_fn": (nn.ReLU,),
    "features_extractor_class": (CombinedExtractor, FlattenExtractor),
    "features_extractor_kwargs": (None, {}),
    "share_features_extractor": (True,),
}


class _Scored(NamedTuple):
    """By observation and action."""

    probabilities: torch.Tensor
    weighted_estimates: torch.Tensor  # Each action's estimate, times its probability.

    @property
    def values(self) -> torch.Tensor:
        return self.weighted_estimates.sum(1, keepdim=True)


class MoveScorerPolicy(MaskableActorCriticPolicy):
    """The move scorer as a MaskablePPO policy. An action's probability is the sum of its moves'.

    The network also estimates the reward after each move. A position's value is the mean of those
    estimates under the policy. Saved models name it `agents.training.policy.MoveScorerPolicy`.

    Args:
        net_arch: The widths of the hidden layers.
        estimate_gain: A move's logit includes its estimate times this. About 5 suits the reward
            `"margin"`, and 50 suits `"win"`.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        net_arch: Sequence[int] = (64, 64),
        estimate_gain: float = 5.0,
        **kwargs: Any,
    ) -> None:
        if not isinstance(net_arch, list | tuple) or not net_arch:
            raise OspreyError(f"net_arch must list the hidden widths, not {brief(net_arch)}")
        if action_space != spaces.Discrete(ACTION_COUNT):
            raise OspreyError('MoveScorerPolicy needs actions="cards"; use a stock policy')
        if isinstance(observation_space, spaces.Dict) and "history" in observation_space.spaces:
            raise OspreyError("MoveScorerPolicy does not read the history; use a stock policy")
        widths = [whole_number("a layer's width", width, 1, 2**20) for width in net_arch]
        unused = [name for name, ok in _FIXED.items() if name in kwargs and kwargs[name] not in ok]
        if isinstance(observation_space, spaces.Dict):
            kwargs.setdefault("features_extractor_class", CombinedExtractor)
        kwargs.setdefault("activation_fn", nn.ReLU)
        super().__init__(observation_space, action_space, lr_schedule, widths, **kwargs)
        self.estimate_gain = real_number("estimate_gain", estimate_gain, -1e6, 1e6)
        self._unused = unused
        self._games: dict[Rules, None] = {}  # Those that it has trained on, in order.

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        self._unused = []  # Models were once saved with such settings, and they must still open.
        return super().load_state_dict(*arguments, **options)

    def set_training_mode(self, mode: bool) -> None:
        # SB3 tells a policy nothing of its algorithm, but that is the caller.
        algorithm = sys._getframe(1).f_locals.get("self") if mode else None  # noqa: SLF001
        if getattr(algorithm, "clip_range_vf", None) is not None:
            raise OspreyError(
                "MoveScorerPolicy cannot train with clip_range_vf, because it fits the value of "
                "the action taken, and SB3 would clip that to the value of the position"
            )
        super().set_training_mode(mode)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"estimate_gain": self.estimate_gain}

    @property
    def _is_wide(self) -> bool:
        space = self.observation_space
        rows = space["observation"] if isinstance(space, spaces.Dict) else space
        return rows.shape == (OBSERVATION_SIZES[True],)

    def _build(self, lr_schedule: Schedule) -> None:
        self.scorer = scorer_layers(list(self.net_arch), self._is_wide, orthogonal=self.ortho_init)  # type: ignore[arg-type]
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The observation says which actions are legal, and masks can narrow them."""
        scored = self._score(obs, action_masks)
        if deterministic:
            actions = scored.probabilities.argmax(1, keepdim=True)
        else:
            bounds = scored.probabilities.cumsum(1)
            lots = (1 - torch.rand(len(bounds), 1, device=self.device)) * bounds[:, -1:]
            actions = torch.searchsorted(bounds, lots).clamp(max=ACTION_COUNT - 1)
        chances = scored.probabilities.gather(1, actions) + _TINY
        return actions.flatten(), scored.values, chances.log().flatten()

    def evaluate_actions(
        self, obs: Any, actions: torch.Tensor, action_masks: Any = None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The values are the estimates of the actions taken, which the returns then correct."""
        scored, taken = self._score(obs, action_masks), actions.long().view(-1, 1)
        probabilities = scored.probabilities + _TINY
        logs = probabilities.log()
        chances = probabilities.detach().gather(1, taken)
        estimates = scored.weighted_estimates.gather(1, taken) / chances
        return estimates, logs.gather(1, taken).flatten(), -(probabilities * logs).sum(1)

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self._score(obs).values

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        logits = (self._score(obs, action_masks).probabilities + _TINY).log()
        distribution = self.action_dist.proba_distribution(logits)
        distribution.apply_masking(action_masks)
        return distribution

    def agent(self) -> Agent:
        """A frozen copy that plays its favourite moves, as an opponent or an entrant."""
        network = network_of("scorer", self.scorer, self.estimate_gain)
        return dataclasses.replace(network, trained_on=tuple(self._games)).agent()

    def _score(self, obs: Any, masks: Any = None) -> _Scored:
        if self._unused:
            raise OspreyError(f"MoveScorerPolicy cannot take another {self._unused[0]}")
        rows = obs["observation"] if isinstance(obs, dict) else obs
        decoded = Views.decode(rows.cpu().numpy())
        if self.training and decoded.is_wide:
            self._games |= dict.fromkeys(decoded.games())
        views = decoded.states
        moves, owners, actions = open_moves(views)
        if masks is not None:
            allowed = torch.as_tensor(masks).cpu().numpy().reshape(len(views), -1) != 0
            kept, movers = allowed[owners, actions], np.count_nonzero(np.bincount(owners))
            moves, owners, actions = moves[kept], owners[kept], actions[kept]
            if np.count_nonzero(np.bincount(owners)) < movers:
                raise OspreyError("an action mask rules out every legal action")
        outputs = self._outputs(views, moves, owners)
        estimates = outputs[:, ESTIMATE]
        logits = outputs[:, PREFERENCE] + self.estimate_gain * estimates.detach()

        owner = torch.from_numpy(owners).to(self.device)
        cell = torch.from_numpy(owners * ACTION_COUNT + actions).to(self.device)
        by_view, by_cell = logits.new_zeros(len(views)), logits.new_zeros(len(views) * ACTION_COUNT)
        peaks = by_view.scatter_reduce(0, owner, logits.detach(), "amax", include_self=False)
        odds = (logits - peaks.gather(0, owner)).exp()
        chances = odds / by_view.scatter_add(0, owner, odds).gather(0, owner)
        return _Scored(
            by_cell.scatter_add(0, cell, chances).view(-1, ACTION_COUNT),
            by_cell.scatter_add(0, cell, chances.detach() * estimates).view(-1, ACTION_COUNT),
        )

    def _outputs(self, views: np.ndarray, moves: np.ndarray, owners: np.ndarray) -> torch.Tensor:
        def run(part: slice) -> torch.Tensor:
            features = np.empty((len(moves[part]), FEATURE_COUNTS[self._is_wide]), np.float32)
            describe_moves(views, moves[part], owners[part], features)
            return self.scorer(torch.from_numpy(features).to(self.device))

        if len(moves) <= _CHUNK:
            return run(slice(None))
        parts = (slice(start, start + _CHUNK) for start in range(0, len(moves), _CHUNK))
        return torch.cat([checkpoint(run, part, use_reentrant=False) for part in parts])
