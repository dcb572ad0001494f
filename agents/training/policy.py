"""The move scorer as a MaskablePPO policy. Saved SB3 models name this module, so it cannot move."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import nn
from torch.utils.checkpoint import checkpoint

from agents.players.networks.forward_pass import ESTIMATE, PREFERENCE
from agents.players.networks.network import Layer, Network
from agents.players.networks.open_moves import open_moves
from osprey_env.core.agent import Agent
from osprey_env.core.observation import ACTION_COUNT
from osprey_env.core.views import Views
from osprey_env.features.move_features import FEATURE_COUNT, describe_moves

_CHUNK = 32_768  # Moves whose features are in memory at once.
_TINY = 1e-30


class _Scored(NamedTuple):
    """By observation and action."""

    probabilities: torch.Tensor
    weighted_estimates: torch.Tensor  # Each action's estimate, times its probability.

    @property
    def values(self) -> torch.Tensor:
        return self.weighted_estimates.sum(1, keepdim=True)


class MoveScorerPolicy(MaskableActorCriticPolicy):
    """Scores each legal move with one shared network; an action's probability sums its moves'.

    The network also estimates the reward after each move. A position's value is the mean of those
    estimates under the policy. `net_arch` lists the hidden layers' widths. A move's logit includes
    its estimate times `estimate_gain`: about 5 suits the reward "margin", and 50 suits "win".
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
        if isinstance(observation_space, spaces.Dict):
            kwargs.setdefault("features_extractor_class", CombinedExtractor)
        super().__init__(observation_space, action_space, lr_schedule, list(net_arch), **kwargs)
        self.estimate_gain = estimate_gain

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"estimate_gain": self.estimate_gain}

    def _build(self, lr_schedule: Schedule) -> None:
        widths = itertools.pairwise([FEATURE_COUNT, *self.net_arch, 2])
        *hidden, last = (nn.Linear(inputs, outputs) for inputs, outputs in widths)
        for layer in hidden:
            self.init_weights(layer, gain=1.0)
        self.init_weights(last, gain=0.01)
        activated = (part for layer in hidden for part in (layer, nn.ReLU(inplace=True)))
        self.scorer = nn.Sequential(*activated, last)
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Masks are not needed: the observation says which actions are legal."""
        scored = self._score(obs)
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
        scored, taken = self._score(obs), actions.long().view(-1, 1)
        probabilities = scored.probabilities + _TINY
        logs = probabilities.log()
        estimates = scored.weighted_estimates.gather(1, taken) / probabilities.detach().gather(
            1, taken
        )
        return estimates, logs.gather(1, taken).flatten(), -(probabilities * logs).sum(1)

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self._score(obs).values

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        logits = (self._score(obs).probabilities + _TINY).log()
        distribution = self.action_dist.proba_distribution(logits)
        distribution.apply_masking(action_masks)
        return distribution

    def agent(self) -> Agent:
        """A frozen copy that plays its favourite moves, as an opponent or an entrant."""
        return network_of(self).agent()

    def _score(self, obs: Any) -> _Scored:
        rows = obs["observation"] if isinstance(obs, dict) else obs
        views = Views.decode(rows.cpu().numpy()).states
        moves, owners, actions = open_moves(views)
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
            features = np.empty((len(moves[part]), FEATURE_COUNT), np.float32)
            describe_moves(views, moves[part], owners[part], features)
            return self.scorer(torch.from_numpy(features).to(self.device))

        if len(moves) <= _CHUNK:
            return run(slice(None))
        parts = (slice(start, start + _CHUNK) for start in range(0, len(moves), _CHUNK))
        return torch.cat([checkpoint(run, part, use_reentrant=False) for part in parts])


def network_of(policy: MaskableActorCriticPolicy) -> Network:
    """The part of a move scorer, or of the stock ReLU policy, that chooses."""
    layers = [
        Layer(*(tensor.detach().cpu().numpy().copy() for tensor in (linear.weight, linear.bias)))
        for linear in _linears(policy)
    ]
    if not isinstance(policy, MoveScorerPolicy):
        return Network("mlp", tuple(layers))
    for numbers in layers[-1]:
        numbers[PREFERENCE] += policy.estimate_gain * numbers[ESTIMATE]
    return Network("scorer", tuple(layers))


def adopt_network(policy: MaskableActorCriticPolicy, network: Network) -> None:
    """The inverse of `network_of`, for a policy of the same kind and widths."""
    with torch.no_grad():
        linears = _linears(policy)
        for linear, (weight, bias) in zip(linears, network.layers, strict=True):
            linear.weight.copy_(torch.tensor(weight))
            linear.bias.copy_(torch.tensor(bias))
        if isinstance(policy, MoveScorerPolicy):
            for numbers in linears[-1].parameters():
                numbers[PREFERENCE] -= policy.estimate_gain * numbers[ESTIMATE]


def _linears(policy: MaskableActorCriticPolicy) -> list[nn.Linear]:
    if isinstance(policy, MoveScorerPolicy):
        parts = list(policy.scorer)
    else:
        parts = [*policy.mlp_extractor.policy_net, policy.action_net]
    return [part for part in parts if isinstance(part, nn.Linear)]
