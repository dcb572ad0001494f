"""The games that a network was trained for, and what it says when it meets another."""

import dataclasses
import warnings

import numpy as np

from osprey_env.core.rules import CLASSIC, GAME_SETTINGS, Rules, rules_of
from osprey_env.core.views import Views
from osprey_env.support.errors import OspreyError


@dataclasses.dataclass(frozen=True)
class Repertoire:
    """A game is a variant with its house rules. A network is trusted at any table of its games."""

    trained_on: tuple[Rules, ...]  # Empty if that is not known.
    is_wide: bool
    reads_observations: bool = False  # The classic ones do not say which game it is.
    name: str = "a network"

    def meet(self, rules: Rules) -> None:
        if not self._known or _game_of(rules) in map(_game_of, self._known):
            return
        games = " and ".join(dict.fromkeys(each.game_name for each in self._known))
        news = f"{self.name} was trained for {games}, not for {rules.game_name}"
        if self.reads_observations and not self.is_wide:
            raise OspreyError(f"{news}, whose observations it cannot read")
        warnings.warn(f"{news}, so it may play badly", stacklevel=1)

    def fitted(self, views: Views) -> Views:
        """The views at the network's width, once it has met their games."""
        if self._known and (views.is_wide or self.is_wide):
            is_known = np.any([views.are_of_game(each) for each in self._known], axis=0)
            while not is_known.all():
                rules = rules_of(views.states[is_known.argmin() :])
                self.meet(rules)
                is_known |= views.are_of_game(rules)
        return views if views.is_wide == self.is_wide else views.with_width(self.is_wide)

    @property
    def _known(self) -> tuple[Rules, ...]:
        return self.trained_on if self.is_wide else (CLASSIC,)


def _game_of(rules: Rules) -> list[object]:
    return [getattr(rules, name) for name in GAME_SETTINGS]
