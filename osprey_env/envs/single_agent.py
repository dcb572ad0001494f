"""The Gymnasium environments: one learner against built-in seats."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from osprey_env.core.batches.layout import Layout, Seen
from osprey_env.core.many_games.learner_steps import NEXT_STEP, SAME_STEP
from osprey_env.core.many_games.tables import NO_ACTION
from osprey_env.core.players.agent import Agent
from osprey_env.core.ruleset.rules import Rules, need_extended_encoding, rules_from
from osprey_env.core.ruleset.variant import names_file
from osprey_env.core.seeds import seed_for
from osprey_env.envs.episodes import (
    METADATA,
    Info,
    SingleGameMixin,
    as_python_number,
    checked_options,
)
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

    `info["seat"]` is the learner's seat. `env.spec.to_json()` holds the rules and the names of
    agents, but cannot hold an agent object. `opponent` opens no file by name, so pass it what
    `agents.load` gives.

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
        self._seat, self._others_rng = 0, np.random.default_rng()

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
        seen, _ = self._play_on()
        return seen, self._info(seen)

    def step(self, action: Any) -> tuple[Seen, float, bool, bool, Info]:
        episodes, result = self._episodes, None
        number = int(action) if type(action) is np.int64 else as_python_number(action)
        if episodes.is_action(number):
            result = self._advance(number)
        if result is None:
            earned = self._learners_reward(episodes.act(action))
            seen, later = self._play_on()
            result = seen, earned + later
        return *result, episodes.game.is_over, False, self._info(result[0])

    @property
    def seat(self) -> int:
        """The learner's seat in this game."""
        return self._seat

    def action_masks(self) -> np.ndarray:
        """bool[actions]: the legal actions, for MaskablePPO."""
        return self._episodes.action_mask() == 1

    def _advance(self, action: int) -> tuple[Seen, float] | None:
        """Take a step in one kernel, unless the other seats are not compiled or it is illegal."""
        episodes, given = self._episodes, self._given
        if not (steps := given.compiled_steps(episodes.all_rules)):
            return None
        return episodes.advance(steps.game, action, self._seat, given.partner, self._others_rng)

    def _play_on(self) -> tuple[Seen, float]:
        """Play up to the learner's turn, and return what it then sees and has earned meanwhile."""
        game, side_of, reward = self.game, self.rules.side_of, 0.0
        if not game.is_over and (result := self._advance(NO_ACTION)):
            return result
        while game.seat != self.seat and not game.is_over:
            is_partner = side_of(game.seat) == side_of(self.seat)
            mover = (self._given.partner or 0) if is_partner else 0
            game.play(self._given.dispatcher.act(mover, game.view(), self._others_rng))
            reward += self._learners_reward(self._episodes.rewards())
        if game.is_over:
            self._finish_game()
        return self._episodes.observe(self.seat), reward

    def _finish_game(self) -> None:
        self._given.dispatcher.finish([0], lambda _: self.game)

    def _learners_reward(self, rewards: np.ndarray | None) -> float:
        return 0.0 if rewards is None else rewards.item(self.seat)

    def _info(self, seen: Seen) -> Info:
        if self._render_mode == "human":
            self.render()
        episodes = self._episodes
        info = episodes.info(self._seat, seen["action_mask"].copy(), is_over=episodes.game.is_over)
        info["seat"] = self._seat
        return info


class OspreyVectorEnv(_SelfContainedSpec, HasOpponents, VectorEnv):
    """Many games on compiled tables, from `gymnasium.make_vec("Osprey-v0", num_envs)`.

    By default a finished game restarts in the same step, so that no mask is ever empty.

    Gymnasium's observation wrappers need `autoreset_mode=AutoresetMode.NEXT_STEP`. To render or to
    set a deck, use `vectorization_mode="sync"`.
    """

    _make_games: Callable[..., LearnerTables] = LearnerTables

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
        self._games = self._make_games(
            self.rules, num_envs, layout, self._given, seat, reward, on_illegal
        )
        self.num_envs = len(self._games)
        self._mode = SAME_STEP if mode == AutoresetMode.SAME_STEP else NEXT_STEP
        self._everywhere = np.ones(self.num_envs, bool)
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
        seen, nowhere = self._games.reset(), ~self._everywhere
        masks, seats = seen["action_mask"].copy(), self._games.seats
        return seen, _info_of(masks, nowhere, np.zeros(self.num_envs), seats, self._everywhere)

    def step(self, actions: object) -> tuple[Seen, np.ndarray, np.ndarray, np.ndarray, Info]:
        games = self._games
        seen, rewards, finished, forfeited, scores, last_seen = games.step(actions, self._mode)
        masks = seen["action_mask"]
        info = _info_of(masks.copy(), forfeited, scores, games.seats, self._everywhere)
        if last_seen and self._mode == SAME_STEP:
            final = np.full(self.num_envs, None)
            final[finished] = [*last_seen.values()]
            ending = masks * ~finished[:, None], forfeited.copy(), scores.copy(), games.last_seats
            info |= {"final_obs": final, "final_info": _info_of(*ending, finished)}
            info |= {"_final_obs": finished.copy(), "_final_info": finished.copy()}
        return seen, rewards, finished, np.zeros(self.num_envs, bool), info

    def action_masks(self) -> np.ndarray:
        """bool[num_envs, actions]: the legal actions."""
        return self._games.observe()["action_mask"] == 1


def _info_of(
    masks: np.ndarray, forfeited: np.ndarray, scores: np.ndarray, seats: np.ndarray, has: np.ndarray
) -> Info:
    """A vector environment's info. `has` says which games it is about."""
    return {
        "action_mask": masks,
        "forfeit": forfeited,
        "score": scores,
        "seat": seats.copy(),
        "_action_mask": has.copy(),
        "_forfeit": has.copy(),
        "_score": has.copy(),
        "_seat": has.copy(),
    }
