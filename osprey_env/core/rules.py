"""The settings of a game."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from osprey_env.engine.scoring import ITEMS, MAX_POINTS, ROUND_POINTS
from osprey_env.engine.state import MAX_PLAYERS, MAX_ROUNDS, MIN_PLAYERS, STATE, TURNS
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import OspreyError, brief, hint

# In the order of the engine's numbers.
CAPTURES = ("forced", "played", "optional")
REWARDS = ("margin", "points", "win")
RULE_FIELDS = ("players", "sides", "capture", "rounds", "target")  # Of the engine's state.


@dataclasses.dataclass(frozen=True)
class Rules:
    """Who plays, when a card may be laid, and how long the game lasts. See `docs/rules.md`.

    `rounds` is 1 unless it or `target` is given.
    """

    players: int = 2
    teams: int | None = None
    capture: str = "forced"
    rounds: int | None = None
    target: int | None = None

    def __post_init__(self) -> None:
        settle = functools.partial(object.__setattr__, self)
        settle("players", whole_number("players", self.players, MIN_PLAYERS, MAX_PLAYERS))
        settle("capture", str(one_of("capture", self.capture, CAPTURES)))
        if self.teams is not None:
            settle("teams", whole_number("teams", self.teams, 2, 3))
            if self.players % self.teams or self.players == self.teams:
                needed = "4 or 6" if self.teams == 2 else "6"
                raise OspreyError(f"{self.teams} teams need {needed} players, not {self.players}")
        if self.target is None:
            rounds = 1 if self.rounds is None else self.rounds
            settle("rounds", whole_number("rounds", rounds, 1, MAX_ROUNDS))
        elif self.rounds is None:
            settle("target", whole_number("target", self.target, 1, MAX_POINTS))
        else:
            raise OspreyError("give rounds or target, not both")

    @property
    def sides(self) -> int:
        return self.teams or self.players

    @property
    def turns(self) -> int:
        """The moves in one round."""
        return TURNS

    @property
    def score_items(self) -> tuple[str, ...]:
        """The names of what a round's points are for."""
        return tuple(ITEMS)

    @property
    def most_rounds(self) -> int:
        return self.rounds or MAX_ROUNDS

    @property
    def most_points(self) -> int:
        """That one side can score in a game."""
        return ROUND_POINTS * self.most_rounds

    @property
    def usual_rounds(self) -> int:
        """`rounds`, or roughly how many it takes to reach `target`."""
        return self.rounds or min(-(-(self.target or 0) * self.sides // ROUND_POINTS), MAX_ROUNDS)

    def side_of(self, seat: int) -> int:
        return seat % self.sides

    def __str__(self) -> str:
        teams = f" in {self.teams} teams" if self.teams else ""
        rounds = "1 round" if self.rounds == 1 else f"{self.rounds} rounds"
        length = f"to {self.target} points" if self.target else rounds
        return f"{self.players} players{teams}, {self.capture} capture, {length}"


def checked_rules(rules: Any) -> Rules:
    if rules is None:
        return Rules()
    if not isinstance(rules, Rules):
        raise OspreyError(f"rules must be a Rules, like Rules(players=4), not {brief(rules)}")
    return rules


def reward_number(reward: str) -> int:
    return REWARDS.index(one_of("reward", reward, REWARDS))


def blank_states(rules: Rules, count: int = 1) -> np.ndarray:
    """Engine states that hold these rules and no game yet."""
    return np.frombuffer(_blank_state(rules) * count, STATE)


def rules_of(state: np.void) -> Rules:
    return _rules_of(*(int(state[field]) for field in RULE_FIELDS))


@functools.lru_cache(maxsize=256)
def _blank_state(rules: Rules) -> bytearray:
    state = np.zeros(1, STATE)
    state["players"], state["sides"] = rules.players, rules.sides
    state["capture"] = CAPTURES.index(rules.capture)
    state["rounds"], state["target"] = rules.rounds or MAX_ROUNDS, rules.target or 0
    return bytearray(state.tobytes())


@functools.lru_cache(maxsize=256)
def _rules_of(players: int, sides: int, capture: int, rounds: int, target: int) -> Rules:
    teams = sides if sides < players else None
    return Rules(players, teams, CAPTURES[capture], None if target else rounds, target or None)


def parse_options(owner: str, text: str, known: Sequence[str]) -> dict[str, Any]:
    """`players=4,capture=played` as a dict. Values that read as numbers become numbers."""
    options: dict[str, Any] = {}
    for option in filter(str.strip, text.split(",")):
        name, _, value = (part.strip() for part in option.partition("="))
        if name not in known or name in options:
            takes = f"takes {', '.join(known)}, once each" if known else "takes no options"
            raise OspreyError(f"{owner} {takes}, not {brief(name)}{hint(name, known)}")
        options[name] = value
        for number in (float, int):
            with contextlib.suppress(ValueError):
                options[name] = number(value)
    return options
