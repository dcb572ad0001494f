"""What the single-game environments share: dealing, forfeits, rewards and rendering."""

import sys
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from osprey_env.core.game import Game
from osprey_env.core.observation import ACTION_COUNT
from osprey_env.core.rules import Rules, reward_number
from osprey_env.rendering.text import draw_text, fitted
from osprey_env.support.checks import one_of
from osprey_env.support.errors import IllegalMove, OspreyError, brief

METADATA: dict[str, Any] = {"render_modes": ["human", "ansi", "rgb_array"], "render_fps": 2}


class IllegalActions:
    """What `on_illegal` means. A learner without masks forfeits all the time, so it warns once."""

    def __init__(self, on_illegal: str) -> None:
        self._forfeit = one_of("on_illegal", on_illegal, ("forfeit", "raise")) == "forfeit"
        self._has_warned = False

    def judge(self, refusal: IllegalMove) -> None:
        """Return only if the game is to be forfeited."""
        if not self._forfeit:
            raise refusal
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{refusal}. The game is forfeited. Only the actions in the action mask are legal, "
                "so use a learner that obeys masks, such as MaskablePPO. This environment will not "
                'warn again; info["forfeit"] marks each such game.',
                stacklevel=4,
            )


class OneGame:
    """What an environment of one game at a time shows of its `Episodes`."""

    _episodes: "Episodes"

    @property
    def game(self) -> Game:
        """The live game, hidden cards included. Read it; move only through `step`."""
        return self._episodes.game

    @property
    def rules(self) -> Rules:
        return self._episodes.rules

    @property
    def render_mode(self) -> str | None:
        return self._episodes.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._episodes.set_render_mode(mode)

    def render(self) -> Any:
        if self.render_mode is None:
            warnings.warn("render() needs the environment to have a render_mode", stacklevel=2)
        return self._episodes.render()


class Episodes:
    """A seed's first game is its deck 0, and each reset without a seed takes the next deck.

    Until there is a seed, each game has a fresh one, so that copies of an environment differ.
    """

    def __init__(self, rules: Rules, reward: str, on_illegal: str, render_mode: str | None) -> None:
        reward_number(reward)
        self.rules, self._reward = rules, reward
        self.set_render_mode(render_mode)
        self._illegal_actions = IllegalActions(on_illegal)
        self.seed: int | None = None
        self._next_deck = 0
        self._game: Game | None = None

    def set_render_mode(self, mode: str | None) -> None:
        modes = METADATA["render_modes"]
        self.render_mode = None if mode is None else one_of("render_mode", mode, modes)

    @property
    def game(self) -> Game:
        if self._game is None:
            raise OspreyError("call reset() first")
        return self._game

    def start(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        seed, number = (self.seed, self._next_deck) if seed is None else (seed, 0)
        deck, dealer = map(checked_options(options).get, ("deck", "dealer"))
        self._game = Game(self.rules, seed, deck=deck, dealer=dealer, deck_number=number)
        self.seed, self._next_deck = seed, number + 1

    def act(self, action: Any) -> np.ndarray | None:
        """Take the action. Return each seat's reward if that ended a round."""
        game = self.game
        try:
            game.step(action)
        except IllegalMove as refusal:
            if game.is_over or not _is_card(action):
                raise
            self._illegal_actions.judge(refusal)
            game.forfeit()
        return self.rewards()

    def rewards(self) -> np.ndarray | None:
        return self.game.rewards(self._reward) if self.game.just_scored else None

    def info(self, seat: int, mask: np.ndarray, *, is_over: bool) -> dict[str, Any]:
        """Numbers under fixed keys, as TorchRL and its like need."""
        if not is_over:
            return {"action_mask": mask, "forfeit": False, "score": 0.0}
        score = self.game.scores[self.rules.side_of(seat)]
        return {"action_mask": mask, "forfeit": self.game.forfeiter is not None, "score": score}

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            from osprey_env.rendering.picture import draw_picture  # noqa: PLC0415 (Pillow is slow to import)

            return np.array(draw_picture(self.game))
        if self.render_mode == "human":
            print(fitted(draw_text(self.game, colour=sys.stdout.isatty()), sys.stdout.encoding))
        return draw_text(self.game) if self.render_mode == "ansi" else None


def _is_card(action: Any) -> bool:
    """Whether the action is in the action space. Anything else is a bug, not a choice."""
    is_numpy = isinstance(action, np.generic | np.ndarray) and action.size == 1
    number = action.item() if is_numpy else action
    return type(number) is int and 0 <= number < ACTION_COUNT


def checked_options(options: Any) -> Mapping[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise OspreyError(f"options must be a dict, not {brief(options)}")
    return options or {}
