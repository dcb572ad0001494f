"""The PettingZoo environments. `docs/environment.md` describes them."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from osprey_env.core.batches.layout import Layout, Seen
from osprey_env.core.ruleset.rules import Rules, need_extended_encoding, rules_from
from osprey_env.envs.episodes import METADATA, Info, SingleGameMixin
from osprey_env.envs.spaces import action_space, observation_space, state_space
from osprey_env.support.checks import one_of, yes_or_no
from osprey_env.support.errors import IllegalMove, OspreyError, brief


class _MultiAgentBase(SingleGameMixin):
    """The base of the AEC and the parallel environment. Seat s is the agent `player_s`."""

    metadata = METADATA | {"name": "osprey_v0", "is_parallelizable": False}
    _ON_ILLEGAL = "forfeit"

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        reward: str = "margin",
        on_illegal: str | None = None,
        render_mode: str | None = None,
        actions: str = "cards",
        history: bool = False,
        inputs: str | None = None,
        info_mask: bool = True,
        **settings: Any,
    ) -> None:
        on_illegal = self._ON_ILLEGAL if on_illegal is None else on_illegal
        rules = rules_from(rules, settings)
        layout = Layout(actions, history, need_extended_encoding(rules), inputs)
        self._episodes = self._make_episodes(rules, layout, reward, on_illegal)
        self.render_mode = render_mode
        self._action_count = layout.action_count
        self._has_info_mask = yes_or_no("info_mask", info_mask)
        self.possible_agents = [f"player_{seat}" for seat in range(self.rules.players)]
        self.agents: list[str] = []
        self._seat_of = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.observation_spaces: dict[str, spaces.Space] = {
            agent: observation_space(layout, rules) for agent in self._seat_of
        }
        self.action_spaces: dict[str, spaces.Space] = {
            agent: action_space(layout) for agent in self._seat_of
        }
        self.state_space = state_space(layout)

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def state(self) -> np.ndarray:
        return self.game.full_state()

    def close(self) -> None:
        pass

    def _info(self, seat: int, mask: np.ndarray, is_over: bool) -> Info:
        info = self._episodes.info(seat, mask, is_over=is_over)
        if not self._has_info_mask:
            del info["action_mask"]
        return info


class OspreyEnv(_MultiAgentBase, AECEnv):
    """PettingZoo's AEC environment, in which seat s is the agent `player_s`.

    `reset(seed=s)` deals deck 0 of that seed, and each later `reset()` the next deck. Until it is
    given a seed, it draws a fresh one for each game, so copies deal different cards.
    `options={"deck": [...], "dealer": 0}` sets up the first round, top card first.

    It can be copied or pickled at any moment, uses no global generator, and never changes an array
    that it has handed out. Its live game is `env.unwrapped.game`. A rendering shows every hand, so
    keep it from agents. `RecordVideo` needs `moviepy`.

    A wrapper may stop a game through `truncations` or `terminations`. That agent leaves with
    `step(None)`, and the others are then truncated. From PettingZoo 1.27, importing `osprey_env`
    registers `"osprey-v0"` for `pettingzoo.make`.

    Args:
        rules: The game. Or give the arguments of `Rules`, such as `players=4`, as `settings`.
        reward: `"margin"`, `"points"` or `"win"`.
        on_illegal: `"forfeit"`, which is the default here, or `"raise"`.
        render_mode: `"ansi"`, `"human"` or `"rgb_array"`.
        actions: `"cards"` for `Discrete(52)`, or `"moves"` for `Discrete(8)`.
        history: Whether observations have `"history"`, which is int8[104, 3].
        inputs: With moves as actions, what describes each: `"features"`, which is the default, or
            `"cards"`, which has no hand-made feature.
        info_mask: Whether infos have the action mask too. TorchRL needs False.
    """

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        self._episodes.start(seed, options)
        self.agents = self.possible_agents.copy()
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = self.terminations.copy()
        self.infos = {agent: self._waiting_info(seat) for agent, seat in self._seat_of.items()}
        self._has_rewards = False
        self._select_mover()

    def observe(self, agent: str) -> Seen:
        if agent not in self._seat_of:
            one_of("agent", agent, self.possible_agents)
        return self._episodes.observe(self._seat_of[agent])

    def last(self, observe: bool = True) -> tuple[Seen | None, float, bool, bool, Info]:
        if self._have_all_left():
            raise OspreyError("the game is over and every agent has left; call reset()")
        agent = self.agent_selection
        seen = self.observe(agent) if observe else None
        reward, info = self._cumulative_rewards[agent], self.infos[agent]
        return seen, reward, self.terminations[agent], self.truncations[agent], info

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        for _ in range(max_iter):
            if self._have_all_left():
                return
            self._has_stepped = False
            yield self.agent_selection
            if not self._has_stepped:
                raise OspreyError("call step() or reset() in each pass of an agent_iter loop")

    def step(self, action: Any) -> None:
        if not self.agents or self._is_done(self.agent_selection):
            self._leave(action)
            return
        earned, mover = self._episodes.act(action), self.agent_selection
        self._cumulative_rewards[mover] = 0.0
        self.infos = {**self.infos, mover: self._waiting_info(self._seat_of[mover])}
        if earned is not None:
            self._give_rewards(earned)
        elif self._has_rewards:
            self.rewards, self._has_rewards = dict.fromkeys(self.agents, 0.0), False
        self._select_mover()

    def _is_done(self, agent: str) -> bool:
        """A wrapper may set either flag before the game is over."""
        return self.terminations[agent] or self.truncations[agent]

    def _have_all_left(self) -> bool:
        """Before the first reset there are no agents either, and reading the game raises."""
        return not self.agents and self.game is not None

    def _leave(self, action: Any) -> None:
        self._has_stepped = True
        if self._have_all_left():
            warnings.warn("step() after the game's end does nothing; call reset()", stacklevel=3)
            return
        if action is not None:
            raise IllegalMove(f"the game is over, so the only action is None, not {brief(action)}")
        # PettingZoo edits these dicts in place, and the caller may have kept them, so copy them.
        self.rewards, self.infos = self.rewards.copy(), self.infos.copy()
        self.terminations = self.terminations.copy()
        # No game can go on without one of its seats.
        self.truncations = {
            agent: self.truncations[agent] or not self.terminations[agent] for agent in self.agents
        }
        self._was_dead_step(None)

    def _give_rewards(self, earned: np.ndarray) -> None:
        self.rewards, self._has_rewards = dict(zip(self.agents, earned.tolist(), strict=True)), True
        self._accumulate_rewards()
        if self.game.is_over:
            self.terminations = dict.fromkeys(self.agents, True)
            self.infos = {
                agent: self._waiting_info(seat, True) for agent, seat in self._seat_of.items()
            }

    def _select_mover(self) -> None:
        mover = self.agent_selection = self.possible_agents[self._episodes.game.seat]
        self._has_stepped = True
        if self._has_info_mask:
            self.infos[mover] = {**self.infos[mover], "action_mask": self._episodes.action_mask()}
        if self._render_mode == "human":
            self.render()

    def _waiting_info(self, seat: int, is_over: bool = False) -> Info:
        return self._info(seat, np.zeros(self._action_count, np.int8), is_over)


class RawOspreyEnv(OspreyEnv):
    """The AEC environment in which, by default, an illegal action raises `IllegalMove`."""

    _ON_ILLEGAL = "raise"


class ParallelOspreyEnv(_MultiAgentBase, ParallelEnv):
    """PettingZoo's parallel environment, with the arguments of `env`.

    Every seat is asked at each step. Only the mover's action counts, and the others' masks are 0.

    With `info_mask=False`, a waiting seat is allowed the one action 0, which does nothing, because
    TorchRL draws an action for every seat.
    """

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Seen], dict[str, Info]]:
        self._episodes.start(seed, options)
        self.agents = self.possible_agents.copy()
        return self._observations_and_infos()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[
        dict[str, Seen], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]
    ]:
        game, names = self.game, self.possible_agents
        if not game.is_over and names[game.seat] not in actions:
            raise IllegalMove(f"there is no action for {names[game.seat]}, who is to move")
        earned = self._episodes.act(actions.get(names[game.seat]))
        paid = [0.0] * len(names) if earned is None else earned.tolist()
        rewards = dict(zip(names, paid, strict=True))
        if game.is_over:
            self.agents = []
        seen, infos = self._observations_and_infos()
        return seen, rewards, dict.fromkeys(names, game.is_over), dict.fromkeys(names, False), infos

    def _observations_and_infos(self) -> tuple[dict[str, Seen], dict[str, Info]]:
        if self.render_mode == "human":
            self.render()
        seen = {agent: self._episodes.observe(seat) for agent, seat in self._seat_of.items()}
        masks = [each["action_mask"] for each in seen.values()]
        if not self._has_info_mask:  # TorchRL samples for every seat, so no mask may be empty.
            for mask in masks:
                mask[0] |= not mask.any()
        infos = (self._info(seat, mask.copy(), not self.agents) for seat, mask in enumerate(masks))
        return seen, dict(zip(seen, infos, strict=True))
