"""The settings of a table, as every command and every settings file spells them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from osprey_env.core.rules import Rules

_EITHER_OR = (("steps", "minutes"), ("rounds", "target"))


@dataclasses.dataclass(frozen=True)
class TableOptions:
    players: int = 2
    """From 2 to 6."""
    teams: int | None = None
    """2 at a table of 4 or 6, or 3 at a table of 6."""
    capture: str = "forced"
    """When a card may be laid: forced, played or optional."""
    rounds: int | None = None
    """How many rounds a game has; 1 by default."""
    target: int | None = None
    """Play until one side leads with this many points, instead of a number of rounds."""

    def rules(self) -> Rules:
        capture = str(self.capture).strip().lower()
        return Rules(self.players, self.teams, capture, self.rounds, self.target)


def overridden(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Changing one of an either-or pair, such as steps, drops the other, such as minutes."""
    dropped = {key for pair in _EITHER_OR if changes.keys() & pair for key in pair}
    return {**{key: value for key, value in settings.items() if key not in dropped}, **changes}
