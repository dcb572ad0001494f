"""The settings of a game."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from osprey_env.engine.scoring import ITEMS, MAX_POINTS, ROUND_POINTS
from osprey_env.engine.state import (
    HAND_SIZE,
    MAX_PLAYERS,
    MAX_ROUNDS,
    MIN_PLAYERS,
    STATE,
    TABLE_SIZE,
    TURNS,
)
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.settings import overridden

# In the order of the engine's numbers.
CAPTURES = {
    "forced": "forced, if any card can",
    "played": "if the played card can",
    "optional": "optional",
}
REWARDS = ("margin", "points", "win")


def _setting(default: Any, allowed: range | dict[str, str], **options: Any) -> Any:
    """`allowed` is a range of numbers, or each choice with its label."""
    return dataclasses.field(default=default, metadata={"allowed": allowed}, **options)


@dataclasses.dataclass(frozen=True)
class RuleSettings:
    """The settings of a game, not yet checked. Flags, files and the page's form follow from it."""

    players: int = _setting(2, range(MIN_PLAYERS, MAX_PLAYERS + 1))
    """How many play, from 2 to 6."""
    teams: int | None = _setting(None, range(2, 4))
    """How many teams they form: 2 with 4 or 6 players, or 3 with 6."""
    capture: str = _setting("forced", CAPTURES)
    """When a card may be laid: forced, played or optional."""
    rounds: int | None = _setting(None, range(1, MAX_ROUNDS + 1))
    """How many rounds a game has; 1 by default."""
    target: int | None = _setting(None, range(1, MAX_POINTS + 1))
    """Play until one side leads with this many points, instead of a number of rounds."""

    def rules(self, **changes: Any) -> "Rules":
        """These settings as checked rules. People type them, so a word may be in any case."""
        given = overridden({name: getattr(self, name) for name in SETTINGS}, changes)
        given |= {name: word.strip().lower() for name, word in given.items() if type(word) is str}
        return Rules(**given)


SETTINGS = {field.name: field for field in dataclasses.fields(RuleSettings)}
_CHOICES = {name: [*f.metadata["allowed"]] for name, f in SETTINGS.items() if f.type is str}
# The engine's state holds each setting under its name, but the teams as `sides`.
RULE_FIELDS = ["sides" if name == "teams" else name for name in SETTINGS]


@dataclasses.dataclass(frozen=True)
class Rules(RuleSettings):
    """Who plays, when a card may be laid, and how long the game lasts. See `docs/rules.md`.

    `rounds` is 1 unless it or `target` is given.
    """

    def __post_init__(self) -> None:
        settle = functools.partial(object.__setattr__, self)
        for name, field in SETTINGS.items():
            value, allowed = getattr(self, name), field.metadata["allowed"]
            if value is None and field.default is None:
                continue
            if isinstance(allowed, range):
                settle(name, whole_number(name, value, allowed[0], allowed[-1]))
            else:
                settle(name, str(one_of(name, value, allowed)))
        if self.teams and (self.players % self.teams or self.players == self.teams):
            needed = "4 or 6" if self.teams == 2 else "6"
            raise OspreyError(f"{self.teams} teams need {needed} players, not {self.players}")
        if self.rounds and self.target:
            raise OspreyError("give rounds or target, not both")
        if not self.target:
            settle("rounds", self.rounds or 1)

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

    @property
    def seating(self) -> str:
        return f"{self.players} players" + (f" in {self.teams} teams" if self.teams else "")

    def explain(self) -> str:
        """How to play under these rules, in one paragraph."""
        laying = {
            "forced": "Only if none of your cards can capture do you lay one on the table.",
            "played": "A card that can capture must do so. Any other is laid on the table.",
            "optional": "You may always lay a card on the table instead.",
        }
        teams = f" Seat s plays for team s mod {self.teams}, and partners pool their captures."
        ending = f"After round {self.rounds}, the most points wins. Sides that tie share the win."
        if self.target:
            ending = f"A side wins by ending a round alone in the lead on {self.target} or more."
        return (
            f"Osprey is a fishing card game, here for {self.seating}.{teams * bool(self.teams)} "
            "A card is written as its rank and suit, so 10d is the ten of diamonds. "
            f"A round starts with {TABLE_SIZE} cards on the table, and each player is dealt "
            f"{HAND_SIZE} at a time until the pack of 52 is used up. Each turn plays one card. "
            "An ace counts 1. A number card captures one group of number cards on the table that "
            "adds up to its value; one equal card is such a group. A jack, queen or king captures "
            f"one card of its own rank. {laying[self.capture]} The played card and its captures go "
            "to your pile. Whoever captures last in a round also takes what is left on the table. "
            f"Then {_explain_items()}. {ending}"
        )

    def __str__(self) -> str:
        rounds = "1 round" if self.rounds == 1 else f"{self.rounds} rounds"
        length = f"to {self.target} points" if self.target else rounds
        return f"{self.seating}, {self.capture} capture, {length}"


def _explain_items() -> str:
    told = []
    for name, item in ITEMS.items():
        tie = f" ({item.points_in_a_tie} each in a tie)" if item.cards.bit_count() > 1 else ""
        told.append(f"{'having the most ' * bool(tie)}{name} scores {item.points}{tie}")
    return f"{', '.join(told[:-1])} and {told[-1]}"


def checked_rules(rules: Any) -> Rules:
    if rules is None:
        return Rules()
    if not isinstance(rules, Rules):
        raise OspreyError(f"rules must be a Rules, like Rules(players=4), not {brief(rules)}")
    return rules


def rules_from(rules: Rules | Mapping[str, Any] | None, settings: Mapping[str, Any]) -> Rules:
    """From a `Rules`, or from its arguments, which a stored spec holds as a dict."""
    if rules is not None and settings:
        raise OspreyError(f"give rules or {next(iter(settings))}, not both")
    if isinstance(rules, Mapping):
        return rules_from(None, rules)
    for name in settings:
        one_of("a setting", name, SETTINGS)
    return Rules(**settings) if rules is None else checked_rules(rules)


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
    values = vars(rules) | {"sides": rules.sides, "rounds": rules.most_rounds}
    for name in RULE_FIELDS:
        state[name] = _CHOICES[name].index(values[name]) if name in _CHOICES else values[name] or 0
    return bytearray(state.tobytes())


@functools.lru_cache(maxsize=256)
def _rules_of(*numbers: int) -> Rules:
    values: dict[str, Any] = dict(zip(RULE_FIELDS, numbers, strict=True))
    values |= {name: choices[values[name]] for name, choices in _CHOICES.items()}
    sides = values.pop("sides")
    values["rounds" if values["target"] else "target"] = None
    return Rules(**values, teams=sides if sides < values["players"] else None)
