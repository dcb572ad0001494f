"""What the single-game environments share: dealing, forfeits, rewards and rendering."""

import secrets
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from osprey_env.core.game import Game
from osprey_env.core.observation import ACTION_COUNT
from osprey_env.core.rules import Rules, reward_number
from osprey_env.rendering.text import draw_text
from osprey_env.support.checks import one_of
from osprey_env.support.errors import IllegalMove, OspreyError

METADATA: dict[str, Any] = {"render_modes": ["human", "ansi", "rgb_array"], "render_fps": 2}


class Episodes:
    """A seed's first game is its deck 0, and each reset without a seed takes the next deck."""

    def __init__(self, rules: Rules, reward: str, on_illegal: str, render_mode: str | None) -> None:
        reward_number(reward)
        if render_mode is not None:
            one_of("render_mode", render_mode, METADATA["render_modes"])
        self.rules, self._reward, self._render_mode = rules, reward, render_mode
        self._forfeits = forfeits_on_illegal(on_illegal)
        self.seed, self._next_deck = secrets.randbits(128), 0
        self._game: Game | None = None

    @property
    def game(self) -> Game:
        if self._game is None:
            raise OspreyError("call reset() first")
        return self._game

    def start(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        seed, number = (self.seed, self._next_deck) if seed is None else (seed, 0)
        deck, dealer = (options or {}).get("deck"), (options or {}).get("dealer")
        self._game = Game(self.rules, seed, deck=deck, dealer=dealer, deck_number=number)
        self.seed, self._next_deck = seed, number + 1

    def act(self, action: Any) -> np.ndarray | None:
        """Take the action. Return each seat's reward if that ended a round."""
        game = self.game
        try:
            game.step(action)
        except IllegalMove as refusal:
            if not self._forfeits or game.is_over or not _is_card(action):
                raise
            warn_of_forfeit(refusal)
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
        if self._render_mode == "rgb_array":
            from osprey_env.rendering.picture import draw_picture  # noqa: PLC0415 (Pillow is slow to import)

            return np.array(draw_picture(self.game))
        if self._render_mode == "human":
            print(draw_text(self.game, colour=sys.stdout.isatty()))
        return draw_text(self.game) if self._render_mode == "ansi" else None


def _is_card(action: Any) -> bool:
    """Whether the action is in the action space. Anything else is a bug, not a choice."""
    is_numpy = isinstance(action, np.generic | np.ndarray) and action.size == 1
    number = action.item() if is_numpy else action
    return type(number) is int and 0 <= number < ACTION_COUNT


def forfeits_on_illegal(on_illegal: str) -> bool:
    return one_of("on_illegal", on_illegal, ("forfeit", "raise")) == "forfeit"


def warn_of_forfeit(refusal: IllegalMove) -> None:
    warnings.warn(f"{refusal}. The game is forfeited.", stacklevel=3)
