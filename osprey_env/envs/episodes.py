"""What the single-game environments share: dealing, forfeits, rewards and rendering."""

import functools
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from osprey_env.core import kernel_sets
from osprey_env.core.batches.layout import Layout, Seen, refuse_place
from osprey_env.core.batches.views import NO_MOVE
from osprey_env.core.many_games.learner_steps import (
    NONE,
    PAGE,
    PARTNER,
    REWARD,
    RNG,
    SEAT,
    move_in_game,
    observe_game,
)
from osprey_env.core.many_games.tables import FORFEIT, NO_ACTION
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.move import move_from
from osprey_env.core.one_game.observation import ACTION_COUNT
from osprey_env.core.ruleset.rules import Rules, reward_number
from osprey_env.features.pages import mask_of_page
from osprey_env.jit.building import compile_ahead
from osprey_env.jit.numpy_generator import address_of
from osprey_env.rendering.text import draw_text, fitted
from osprey_env.support.checks import one_of
from osprey_env.support.errors import IllegalMove, OspreyError, brief

METADATA: dict[str, Any] = {"render_modes": ["human", "ansi", "rgb_array"], "render_fps": 2}
Info: TypeAlias = dict[str, Any]  # Gymnasium and PettingZoo declare an info with this type.


class IllegalActions:
    """The handler for `on_illegal`. It warns once, as a learner without masks forfeits often."""

    def __init__(self, on_illegal: str) -> None:
        self._forfeit = one_of("on_illegal", on_illegal, ("forfeit", "raise")) == "forfeit"
        self._has_warned = False

    @property
    def is_silent(self) -> bool:
        """Whether an illegal action would now forfeit its game with no warning."""
        return self._has_warned

    def warn_or_raise(self, refusal: IllegalMove) -> None:
        """Raise the refusal if `on_illegal` is "raise". Otherwise the caller forfeits the game."""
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


class SingleGameMixin:
    """The `game`, `rules` and rendering of an environment that plays one game at a time."""

    _episodes: "Episodes"

    def _make_episodes(self, *arguments: Any) -> "Episodes":
        return Episodes(*arguments)

    @property
    def game(self) -> Game:
        """The live game, hidden cards included. Read it; move only through `step`."""
        return self._episodes.game

    @property
    def rules(self) -> Rules:
        return self._episodes.rules

    @property
    def render_mode(self) -> str | None:
        return self._render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        modes = METADATA["render_modes"]
        self._render_mode = None if mode is None else one_of("render_mode", mode, modes)

    def render(self) -> str | np.ndarray | None:
        if self.render_mode is None:
            warnings.warn("render() needs the environment to have a render_mode", stacklevel=2)
        if self.render_mode == "rgb_array":
            from osprey_env.rendering.picture import draw_picture  # noqa: PLC0415 (Pillow is slow to import)

            return np.array(draw_picture(self.game))
        if self.render_mode == "human":
            print(fitted(draw_text(self.game, colour=sys.stdout.isatty()), sys.stdout.encoding))
        return draw_text(self.game) if self.render_mode == "ansi" else None


class Episodes:
    """The games that one environment plays, one after another.

    A seed's first game is its deck 0, and each reset without a seed takes the next deck.
    Until there is a seed, each game has a fresh one, so that copies of an environment differ.
    """

    def __init__(self, rules: Rules, layout: Layout, reward: str, on_illegal: str) -> None:
        self.rules, self.layout, self._reward = rules, layout, reward
        self.all_rules: Sequence[Rules] = (rules,)
        self._is_plain, self._has_pages = layout.is_plain, layout.has_pages
        self._action_count, self._moves = layout.action_count, np.empty(ACTION_COUNT, np.int64)
        self._control = np.zeros(PAGE + 1, np.int64)
        self._control[REWARD] = reward_number(reward)
        self._illegal_actions = IllegalActions(on_illegal)
        self.seed: int | None = None
        self._next_deck = 0
        if not layout.has_pages:
            compile_ahead(kernel_sets.GAME_BY_ACTIONS)

    @functools.cached_property
    def game(self) -> Game:
        """Refuse a read before the first game. `start` replaces this with a plain attribute."""
        raise OspreyError("call reset() first")

    def start(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        seed, number = (self.seed, self._next_deck) if seed is None else (seed, 0)
        deck, dealer = map(checked_options(options).get, ("deck", "dealer"))
        self.game = Game(self.rules, seed, deck=deck, dealer=dealer, deck_number=number)
        self.seed, self._next_deck, self._control[PAGE] = seed, number + 1, 0

    def observe(self, seat: int) -> Seen:
        if self._is_plain:
            observation, mask = self.game.observe(seat)
            return {"observation": observation, "action_mask": mask}
        shown = self.layout.blank(1)
        self.game.run_kernel(observe_game, seat, self._control.item(PAGE), shown)
        return self.layout.named(shown, 0)

    def action_mask(self) -> np.ndarray:
        """Return the action mask of the seat to move."""
        if not self._has_pages:
            return self.game.action_mask()
        mask = np.empty(self._action_count, np.int8)
        self.game.run_kernel(mask_of_page, self._control.item(PAGE), mask)
        return mask

    def advance(
        self,
        step: Callable[..., Any],
        action: int,
        seat: int,
        partner: int | None,
        rng: np.random.Generator,
    ) -> tuple[Seen, float] | None:
        """Take an action or NO_ACTION, and play on to the seat's turn by a kernel of `step_game`.

        Return the seat's observation and reward. If the action is illegal, do nothing.
        """
        game, control, shown, total = self.game, self._control, self.layout.blank(1), 0.0
        control[SEAT], control[RNG] = seat, address_of(rng)
        control[PARTNER] = NONE if partner is None else partner
        while (reward := game.run_step(step, (control, action, self._moves, shown))) is not None:
            total, action = total + reward, NO_ACTION
            if not game.just_scored or game.seat == seat or game.is_over:
                return self.layout.named(shown, 0), total
        return None

    def act(self, action: Any) -> np.ndarray | None:
        """Take the action. Return each seat's reward if that ended a round."""
        game = self.game
        try:
            if not self._has_pages:
                game.step(action)
            elif not self._take_place(as_python_number(action)):
                return None
        except IllegalMove as refusal:
            if game.is_over or not self.is_action(as_python_number(action)):
                raise
            self._illegal_actions.warn_or_raise(refusal)
            game.forfeit()
        return self.rewards() if game.just_scored else None

    def _take_place(self, place: Any) -> bool:
        """Choose a place in the list of moves. Return False if that only turned the page."""
        if self.game.is_over:
            raise IllegalMove("the game is over")
        page = self._control.item(PAGE)
        code = self.game.run_kernel(move_in_game, page, place if self.is_action(place) else -1)
        if code == FORFEIT:
            raise refuse_place(place)
        self._control[PAGE] = page + 1 if code == NO_MOVE else 0
        if code != NO_MOVE:
            self.game.play(move_from(code))
        return code != NO_MOVE

    def is_action(self, action: object) -> bool:
        """Whether the action is in the action space. One outside it raises, and never forfeits."""
        return type(action) is int and 0 <= action < self._action_count

    def rewards(self) -> np.ndarray | None:
        return self.game.rewards(self._reward) if self.game.just_scored else None

    def info(self, seat: int, mask: np.ndarray, *, is_over: bool) -> Info:
        """Every info has the same keys and holds only numbers, as TorchRL requires."""
        if not is_over:
            return {"action_mask": mask, "forfeit": False, "score": 0.0}
        score = self.game.scores[self.rules.side_of(seat)]
        return {"action_mask": mask, "forfeit": self.game.forfeiter is not None, "score": score}


def as_python_number(action: Any) -> Any:
    is_numpy = isinstance(action, np.generic | np.ndarray) and action.size == 1
    return action.item() if is_numpy else action


def checked_options(options: object) -> Mapping[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise OspreyError(f"options must be a dict, not {brief(options)}")
    return options or {}
