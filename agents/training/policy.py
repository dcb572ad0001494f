"""The move scorer as a MaskablePPO policy. Saved SB3 models name this module, so it cannot move."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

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
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.observation import ACTION_COUNT, OBSERVATION_SIZES
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.ruleset.rules import Rules
from osprey_env.envs.spaces import defined_games
from osprey_env.features.move_features import FEATURE_COUNTS, describer_for
from osprey_env.support.checks import real_number, whole_number
from osprey_env.support.errors import OspreyError, brief

_CHUNK = 32_768  # At most this many moves have their features in memory at once.
_EPSILON = 1e-30
# A move scorer cannot obey these settings of SB3, so each must have one of the listed values.
_FIXED: dict[str, tuple[object, ...]] = {
    "activation_fn": (nn.ReLU,),
    "features_extractor_class": (CombinedExtractor, FlattenExtractor),
    "features_extractor_kwargs": (None, {}),
    "share_features_extractor": (True,),
}

_Observations: TypeAlias = torch.Tensor | dict[str, torch.Tensor]
_Masks: TypeAlias = np.ndarray | torch.Tensor | None


class _Scored(NamedTuple):
    """The policy's outputs, each with a row for each observation and a column for each action."""

    probabilities: torch.Tensor
    weighted_estimates: torch.Tensor  # Each action's estimate is multiplied by its probability.

    @property
    def values(self) -> torch.Tensor:
        return self.weighted_estimates.sum(1, keepdim=True)


class MoveScorerPolicy(MaskableActorCriticPolicy):
    """The move scorer as a MaskablePPO policy. An action's probability is the sum of its moves'.

    The network also estimates the reward after each move. A position's value is the mean of those
    estimates under the policy. Saved models name it `agents.training.policy.MoveScorerPolicy`.

    It decodes its observations, so it refuses normalised ones. It also refuses `clip_range_vf`,
    another `activation_fn`, a features extractor and `torch.jit.trace`. It obeys masks that are
    narrower than the legal ones.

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
        if not callable(lr_schedule):
            raise OspreyError(f"lr_schedule must be a function, not {brief(lr_schedule)}")
        if not isinstance(observation_space, spaces.Box | spaces.Dict):
            raise OspreyError(f"{brief(observation_space)} is not an observation space of Osprey")
        if not isinstance(action_space, spaces.Discrete) or action_space.n != ACTION_COUNT:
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
        self._unused, self.defined_games = unused, defined_games(observation_space)
        # The keys are the rules that the policy has trained under, in order.
        self._games: dict[Rules, None] = {}

    def load_state_dict(self, *arguments: Any, **options: Any) -> tuple[list[str], list[str]]:
        # Older models were saved with settings that `_FIXED` forbids, and they must still open.
        self._unused = []
        return super().load_state_dict(*arguments, **options)

    def set_training_mode(self, mode: bool) -> None:
        # SB3 gives a policy no reference to its algorithm, so that is read from the caller's frame.
        algorithm = sys._getframe(1).f_locals.get("self") if mode else None  # noqa: SLF001
        if getattr(algorithm, "clip_range_vf", None) is not None:
            raise OspreyError(
                "MoveScorerPolicy cannot train with clip_range_vf, because it fits the value of "
                "the action taken, and SB3 would clip that to the value of the position"
            )
        super().set_training_mode(mode)

    def _get_constructor_parameters(self) -> dict[str, object]:
        return super()._get_constructor_parameters() | {"estimate_gain": self.estimate_gain}

    @property
    def _has_extended_encoding(self) -> bool:
        space = self.observation_space
        rows = space["observation"] if isinstance(space, spaces.Dict) else space
        return rows.shape == (OBSERVATION_SIZES[True],)

    def _build(self, lr_schedule: Schedule) -> None:
        self.scorer = scorer_layers(
            list(self.net_arch),  # type: ignore[arg-type]
            self._has_extended_encoding,
            orthogonal=self.ortho_init,
        )
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def forward(
        self, obs: _Observations, deterministic: bool = False, action_masks: _Masks = None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return actions, the positions' values and the actions' log-probabilities.

        The observation says which actions are legal, and masks can narrow them. Actions are drawn
        by inverse transform sampling.
        """
        scored = self._score(obs, action_masks)
        if deterministic:
            actions = scored.probabilities.argmax(1, keepdim=True)
        else:
            cumulative = scored.probabilities.cumsum(1)
            draws = (1 - torch.rand(len(cumulative), 1, device=self.device)) * cumulative[:, -1:]
            actions = torch.searchsorted(cumulative, draws).clamp(max=ACTION_COUNT - 1)
        logprobs = (scored.probabilities.gather(1, actions) + _EPSILON).log()
        return actions.flatten(), scored.values, logprobs.flatten()

    def evaluate_actions(
        self, obs: _Observations, actions: torch.Tensor, action_masks: _Masks = None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return the values, log-probabilities and entropies for PPO's update.

        Each value is the estimate of the action taken, not of the position, so PPO's value loss
        fits that estimate to the return.
        """
        scored, taken = self._score(obs, action_masks), actions.long().view(-1, 1)
        probabilities = scored.probabilities + _EPSILON
        logprobs = probabilities.log()
        taken_probs = probabilities.detach().gather(1, taken)
        estimates = scored.weighted_estimates.gather(1, taken) / taken_probs
        return estimates, logprobs.gather(1, taken).flatten(), -(probabilities * logprobs).sum(1)

    def predict_values(self, obs: _Observations) -> torch.Tensor:
        return self._score(obs).values

    def get_distribution(
        self, obs: _Observations, action_masks: _Masks = None
    ) -> MaskableDistribution:
        logits = (self._score(obs, action_masks).probabilities + _EPSILON).log()
        distribution = self.action_dist.proba_distribution(logits)
        distribution.apply_masking(action_masks)
        return distribution

    def agent(self) -> Agent:
        """A frozen copy that plays its favourite moves, as an opponent or an entrant."""
        network = network_of("scorer", self.scorer, self.estimate_gain)
        return PlayerAgent(dataclasses.replace(network, trained_on=tuple(self._games)).player())

    def _score(self, obs: _Observations, masks: _Masks = None) -> _Scored:
        """Take a softmax over each position's moves, and sum it by each move's next action."""
        if torch.jit.is_tracing():
            raise OspreyError(
                "MoveScorerPolicy cannot be traced, because it lists the moves outside torch; "
                "export its `scorer`, which takes move features"
            )
        if self._unused:
            raise OspreyError(f"MoveScorerPolicy cannot take another {self._unused[0]}")
        rows = obs["observation"] if isinstance(obs, dict) else obs
        decoded = Views.decode(rows.cpu().numpy(), self.defined_games)
        if self.training and decoded.has_extended_encoding:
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
        max_logits = by_view.scatter_reduce(0, owner, logits.detach(), "amax", include_self=False)
        exp_logits = (logits - max_logits.gather(0, owner)).exp()
        move_probs = exp_logits / by_view.scatter_add(0, owner, exp_logits).gather(0, owner)
        return _Scored(
            by_cell.scatter_add(0, cell, move_probs).view(-1, ACTION_COUNT),
            by_cell.scatter_add(0, cell, move_probs.detach() * estimates).view(-1, ACTION_COUNT),
        )

    def _outputs(self, views: np.ndarray, moves: np.ndarray, owners: np.ndarray) -> torch.Tensor:
        """Run the network on every move. Large batches save memory by gradient checkpointing."""

        is_extended = self._has_extended_encoding

        def run(part: slice) -> torch.Tensor:
            features = np.empty((len(moves[part]), FEATURE_COUNTS[is_extended]), np.float32)
            describer_for(views, is_extended)(views, moves[part], owners[part], features)
            return self.scorer(torch.from_numpy(features).to(self.device))

        if len(moves) <= _CHUNK:
            return run(slice(None))
        parts = (slice(start, start + _CHUNK) for start in range(0, len(moves), _CHUNK))
        return torch.cat([checkpoint(run, part, use_reentrant=False) for part in parts])
