"""The Gymnasium environments: one learner against built-in seats."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from osprey_env.core.batches.layout import Layout, Seen
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.players.agent import Agent
from osprey_env.core.ruleset.rules import Rules, need_extended_encoding, rules_from
from osprey_env.core.ruleset.variant import names_file
from osprey_env.core.seeds import seed_for
from osprey_env.envs.episodes import METADATA, Info, SingleGameMixin, checked_options
from osprey_env.envs.learner_tables import LearnerTables
from osprey_env.envs.opponents import GivenOpposition, HasOpponents
from osprey_env.envs.spaces import action_space, observation_space
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import OspreyError


class _SelfContainedSpec:
    """A mixin that puts a definition in the place of its path, in the spec that Gymnasium sets."""

    _spec: EnvSpec | None = None

    @property
    def spec(self: Any) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self: Any, spec: EnvSpec | None) -> None:
        self._spec = spec
        if spec and names_file(spec.kwargs.get("variant")):
            spec.kwargs["variant"] = self.rules.variant
        elif (
            spec
            and isinstance(given := spec.kwargs.get("rules"), Mapping)
            and names_file(given.get("variant"))
        ):
            spec.kwargs["rules"] = self.rules


class OspreyGymEnv(_SelfContainedSpec, SingleGameMixin, HasOpponents, gymnasium.Env):
    """One learner against agents, from `gymnasium.make("Osprey-v0")`.

    The arguments that are not listed here are those of `osprey_v0.env`.

    Args:
        opponent: The agent in the other seats, or a built-in name. By default they play at random.
        partner: The agent in the seats of the learner's partners. By default it is `opponent`.
        seat: The learner's seat. By default it is drawn for each game.
    """

    metadata = METADATA

    def __init__(
        self,
        rules: Rules | Mapping[str, Any] | None = None,
        *,
        opponent: Agent | str | None = None,
        partner: Agent | str | None = None,
        seat: int | None = None,
        reward: str = "margin",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        actions: str = "cards",
        history: bool = False,
        inputs: str | None = None,
        **settings: Any,
    ) -> None:
        rules = rules_from(rules, settings)
        layout = Layout(actions, history, need_extended_encoding(rules), inputs)
        self._episodes = self._make_episodes(rules, layout, reward, on_illegal)
        self.render_mode = render_mode
        self._given = GivenOpposition(opponent, partner)
        last_seat = self.rules.players - 1
        self._fixed_seat = None if seat is None else whole_number("seat", seat, 0, last_seat)
        self.observation_space, self.action_space = (
            observation_space(layout, rules),
            action_space(layout),
        )
        self._others_rng = np.random.default_rng()

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Seen, Info]:
        self._finish_game()
        self._episodes.start(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        if seed is not None or self._episodes.seed is None:
            # An agent can read its generator's seed, so it gets a hash that reveals no deck.
            self._others_rng = np.random.default_rng(seed_for(seed, "other seats"))
        drawn = int(self.np_random.integers(self.rules.players))
        self._seat = drawn if self._fixed_seat is None else self._fixed_seat
        self._play_others()
        return self._observation_and_info()

    def step(self, action: Any) -> tuple[Seen, float, bool, bool, Info]:
        reward = self._learners_reward(self._episodes.act(action)) + self._play_others()
        seen, info = self._observation_and_info()
        return seen, reward, self.game.is_over, False, info

    @property
    def seat(self) -> int:
        """The learner's seat in this game."""
        return self._seat

    def action_masks(self) -> np.ndarray:
        """bool[actions]: the legal actions, for MaskablePPO."""
        return self._episodes.action_mask() == 1

    def _play_others(self) -> float:
        game, side_of, reward = self.game, self.rules.side_of, 0.0
        while game.seat != self.seat and not game.is_over:
            is_partner = side_of(game.seat) == side_of(self.seat)
            mover = (self._given.partner or 0) if is_partner else 0
            game.play(self._given.dispatcher.act(mover, game.view(), self._others_rng))
            reward += self._learners_reward(self._episodes.rewards())
        if game.is_over:
            self._finish_game()
        return reward

    def _finish_game(self) -> None:
        self._given.dispatcher.finish([0], lambda _: self.game)

    def _learners_reward(self, rewards: np.ndarray | None) -> float:
        return 0.0 if rewards is None else rewards.item(self.seat)

    def _observation_and_info(self) -> tuple[Seen, Info]:
        if self.render_mode == "human":
            self.render()
        seen = self._episodes.observe(self.seat)
        info = self._episodes.info(self.seat, seen["action_mask"].copy(), is_over=self.game.is_over)
        return seen, info | {"seat": self.seat}


class OspreyVectorEnv(_SelfContainedSpec, HasOpponents, VectorEnv):
    """Many games on compiled tables, from `gymnasium.make_vec("Osprey-v0", num_envs)`.

    By default a finished game restarts in the same step, so that no mask is ever empty.
    """

    _make_tables: Callable[..., Tables] = Tables

    def __init__(
        self,
        num_envs: int = 1,
        rules: Rules | Mapping[str, Any] | None = None,
        *,
        opponent: Agent | str | None = None,
        partner: Agent | str | None = None,
        seat: int | None = None,
        reward: str = "margin",
        on_illegal: str = "forfeit",
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        render_mode: None = None,
        actions: str = "cards",
        history: bool = False,
        inputs: str | None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            raise OspreyError('to render, use make_vec(..., vectorization_mode="sync")')
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        mode = AutoresetMode(one_of("autoreset_mode", mode, ("SameStep", "NextStep")))
        self.metadata = {"autoreset_mode": mode, "render_modes": []}
        self.autoreset_mode = mode  # TorchRL reads this attribute, and not the metadata.
        self._rules = rules_from(rules, settings)
        layout = Layout(actions, history, need_extended_encoding(self._rules), inputs)
        self._given = GivenOpposition(opponent, partner)
        self._games = LearnerTables(
            self.rules, num_envs, layout, self._given, seat, reward, on_illegal, self._make_tables
        )
        self.num_envs = len(self._games)
        self.single_observation_space = observation_space(layout, self._rules)
        self.single_action_space = action_space(layout)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def rules(self) -> Rules:
        return self._rules

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Seen, Info]:
        """All games share the seed, and take its decks in order."""
        if checked_options(options).keys() & {"deck", "dealer", "reset_mask"}:
            raise OspreyError('these options need make_vec(..., vectorization_mode="sync")')
        if seed is not None:
            self._games.seed(seed)
        super().reset(seed=None if seed is None else int(seed))
        self._games.restart()
        return self._observation_and_info(np.zeros(self.num_envs, bool), np.zeros(self.num_envs))

    def step(self, actions: object) -> tuple[Seen, np.ndarray, np.ndarray, np.ndarray, Info]:
        games, ending = self._games, {}
        restarting = games.tables.is_over
        rewards, finished, forfeited = games.step(actions)
        scores = games.scores * finished
        if self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP and finished.any():
            ending, restarting = self._final_info(finished, forfeited, scores), finished
        if restarting.any():
            games.restart(np.flatnonzero(restarting))
        seen, info = self._observation_and_info(forfeited, scores)
        return seen, rewards, finished, np.zeros_like(finished), info | ending

    def action_masks(self) -> np.ndarray:
        """bool[num_envs, actions]: the legal actions."""
        return self._games.observe()["action_mask"] == 1

    def _observation_and_info(self, forfeited: np.ndarray, scores: np.ndarray) -> tuple[Seen, Info]:
        seen = self._games.observe()
        info = {
            "action_mask": seen["action_mask"],
            "forfeit": forfeited,
            "score": scores,
            "seat": self._games.seats,
        }
        everywhere = {f"_{key}": np.ones(self.num_envs, bool) for key in info}
        return seen, {key: value.copy() for key, value in info.items()} | everywhere

    def _final_info(self, finished: np.ndarray, forfeited: np.ndarray, scores: np.ndarray) -> Info:
        seen, info = self._observation_and_info(forfeited, scores)
        last_seen = np.full(self.num_envs, None)
        for game in np.flatnonzero(finished):
            last_seen[game] = {key: rows[game].copy() for key, rows in seen.items()}
        info |= {key: finished.copy() for key in info if key.startswith("_")}
        marks = {"_final_obs": finished.copy(), "_final_info": finished.copy()}
        return {"final_obs": last_seen, "final_info": info, **marks}
