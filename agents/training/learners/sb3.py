"""Stable-Baselines3's MaskablePPO as a learner. One seat of each table learns."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from agents.players.networks.network import Network
from agents.training.config import TrainConfig
from agents.training.league.members import League
from agents.training.league.opposition import LeagueOpposition
from agents.training.learners.modules import load_weights, network_of
from agents.training.learners.protocol import Setup
from agents.training.policy import MoveScorerPolicy
from agents.training.storage.saved_state import prefixed, unprefixed
from agents.training.vec_env import OspreyVecEnv
from osprey_env.core.players.player import Player
from osprey_env.core.seeds import seed_for
from osprey_env.envs.learner_tables import Step
from osprey_env.support.errors import IllegalMove, OspreyError

DECKS_PER_START = 2**40


class Sb3Learner:
    """The learner of `--algorithm sb3`, which wraps MaskablePPO."""

    def __init__(self, setup: Setup) -> None:
        config = self._config = setup.config
        self._env = LeagueEnv(config, setup.league)
        options: dict[str, object] = {
            "net_arch": list(config.layers),
            "activation_fn": torch.nn.ReLU,
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        }
        if config.policy == "scorer":
            options["estimate_gain"] = config.estimate_gain
        self._learning_rate = config.learning_rate
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            self._model = MaskablePPO(
                MoveScorerPolicy if config.policy == "scorer" else "MultiInputPolicy",
                self._env,
                learning_rate=lambda _: self._learning_rate,
                n_steps=config.rollout_steps,
                batch_size=config.batch_size,
                n_epochs=config.epochs,
                gamma=1,
                gae_lambda=config.gae_lambda,
                clip_range=config.clip_range,
                ent_coef=config.entropy,
                vf_coef=config.value_weight,
                policy_kwargs=options,
                seed=seed_for(config.seed, "weights") % 2**31,
                device=config.device,
            )
        self._model.set_logger(Logger(None, []))
        policy: Any = self._model.policy
        if config.policy == "mlp":
            policy.action_net.register_forward_hook(_check_logits)
            self._layers = [*policy.mlp_extractor.policy_net, policy.action_net]
        else:
            self._layers = list(policy.scorer)
        if isinstance(setup.init, Network):
            load_weights(setup.init, self._layers, config.estimate_gain)
        self._env.deal_from(seed_for(config.seed, "training"), setup.start * DECKS_PER_START)
        self._model.set_random_seed(seed_for(config.seed, f"start {setup.start}") % 2**31)

    def update(self, learning_rate: float) -> dict[str, float]:
        self._learning_rate, rollout = learning_rate, self._config.rollout
        self._env.seat_league(self.policy().player())
        try:
            self._model.learn(rollout, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except IllegalMove:
            self._check_finite()
            raise
        self._check_finite()
        logged = self._model.logger.name_to_value
        return {"steps": rollout, **unprefixed("train/", logged)}

    def policy(self) -> Network:
        return network_of(self._config.policy, self._layers, self._config.estimate_gain)

    def state_dict(self) -> dict[str, torch.Tensor]:
        policy = self._model.policy
        return prefixed("policy/", policy.state_dict()) | _adam_moments(policy.optimizer)

    def load_state_dict(self, tensors: dict[str, torch.Tensor]) -> None:
        self._model.policy.load_state_dict(unprefixed("policy/", tensors))
        _restore_adam_moments(self._model.policy.optimizer, tensors)

    def _check_finite(self) -> None:
        weights = all(tensor.isfinite().all() for tensor in self._model.policy.parameters())
        if not (weights and np.isfinite(self._model.rollout_buffer.values).all()):
            raise FloatingPointError


def _check_logits(layer: torch.nn.Module, inputs: object, logits: torch.Tensor) -> None:
    if not logits.isfinite().all():
        raise FloatingPointError


class LeagueEnv(OspreyVecEnv):
    """A `VecEnv` of games against the league, in which the learner holds one seat."""

    def __init__(self, config: TrainConfig, league: League) -> None:
        super().__init__(
            config.all_rules(), config.tables, reward=config.reward, on_illegal="raise"
        )
        self._opposition = LeagueOpposition(config, league)
        self._games.replace_opposition(self._opposition)

    def deal_from(self, seed: int, first_deck: int) -> None:
        self._games.seed(seed, first_deck)

    def seat_league(self, learner: Player) -> None:
        """Take the league's present players and odds, and keep them until the next call."""
        self._opposition.seat_members(learner)
        self._opposition.update_odds()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, finished, infos = super().step_wait()
        games = self._games
        rewards = self._opposition.shaped(rewards, lambda: games.tables.lead_values(games.seats))
        return observations, rewards, finished, infos

    def _finish(self, step: Step, infos: list[dict[str, Any]]) -> None:
        opponents, edges = self._games.last_opponents, self._games.edges(step.scores)
        self._opposition.league.record_results(opponents[step.finished], edges[step.finished])
        super()._finish(step, infos)


def _adam_moments(adam: torch.optim.Optimizer) -> dict[str, torch.Tensor]:
    states = adam.state_dict()["state"].items()
    return {f"optimiser/{at}/{name}": each for at, own in states for name, each in own.items()}


def _restore_adam_moments(adam: torch.optim.Optimizer, tensors: Mapping[str, torch.Tensor]) -> None:
    state = adam.state_dict()
    if not unprefixed("optimiser/", tensors):  # Adam has no state before its first update.
        return
    for number, weights in enumerate(adam.param_groups[0]["params"]):
        moments = state["state"][number] = unprefixed(f"optimiser/{number}/", tensors)
        shapes = {name: moment.shape for name, moment in moments.items()}
        if shapes != {"step": (), "exp_avg": weights.shape, "exp_avg_sq": weights.shape}:
            raise OspreyError("it is damaged: it lacks a part of the optimiser")
    adam.load_state_dict(state)
