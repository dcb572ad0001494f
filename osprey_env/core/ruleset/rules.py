"""The settings of a game."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from osprey_env.core.ruleset import explanation, packs
from osprey_env.core.ruleset.notation import ids_in, names_of, set_of
from osprey_env.engine.scoring import MAX_TARGET, USUAL_SWEEPS
from osprey_env.engine.state import (
    MAX_HAND_SIZE,
    MAX_PLAYERS,
    MAX_ROUNDS,
    MAX_SWEEP,
    MAX_TABLE_SIZE,
    MIN_PLAYERS,
    STATE,
    start_of,
)
from osprey_env.engine.variants import VARIANTS, Item, Variant, items_of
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
GAME_SETTINGS = ("variant", "cards", "hand_size", "table_size", "sweep")
_TITLES = {name: variant.title for name, variant in VARIANTS.items()}


def _setting(allowed: range | dict[str, str] | None, default: Any = None) -> Any:
    """`allowed` is a range of numbers, or each choice with its label."""
    return dataclasses.field(default=default, metadata={"allowed": allowed})


@dataclasses.dataclass(frozen=True)
class RuleSettings:
    """The settings of a game, not yet checked. Flags, files and the page's form follow from it."""

    players: int | None = _setting(range(MIN_PLAYERS, MAX_PLAYERS + 1))
    """How many play, from 2 to 6. By default 2, or Scopone's two teams of two."""
    teams: int | None = _setting(range(2, 4))
    """How many teams they form: 2 with 4 or 6 players, or 3 with 6."""
    capture: str | None = _setting(CAPTURES)
    """When a card may be laid: forced, played or optional. By default, as in the variant."""
    rounds: int | None = _setting(range(1, MAX_ROUNDS + 1))
    """How many rounds a game has; 1 by default."""
    target: int | None = _setting(range(1, MAX_TARGET + 1))
    """Play until one side leads with this many points, instead of a number of rounds."""
    _: dataclasses.KW_ONLY
    variant: str = _setting(_TITLES, "osprey")
    """The game: osprey, mini, scopa, scopone, escoba or pasur."""
    cards: str | Sequence[int | str] | None = _setting(None)
    """A house rule: the pack, such as Ac Ad 2c 2d 3c 3d."""
    hand_size: int | None = _setting(range(1, MAX_HAND_SIZE + 1))
    """A house rule: how many cards a deal gives each player, from 1 to 10."""
    table_size: int | None = _setting(range(MAX_TABLE_SIZE + 1))
    """A house rule: how many cards a round starts with on the table, from 0 to 8."""
    sweep: int | None = _setting(range(MAX_SWEEP + 1))
    """A house rule: the points for a capture that empties the table, from 0 to 10."""

    def rules(self, **changes: Any) -> "Rules":
        """These settings as checked rules. People type them, so a word may be in any case."""
        given = overridden({name: getattr(self, name) for name in SETTINGS}, changes)
        given |= {name: word.strip().lower() for name, word in given.items() if type(word) is str}
        return Rules(**given)


SETTINGS = {field.name: field for field in dataclasses.fields(RuleSettings)}
ALLOWED = {name: f.metadata["allowed"] for name, f in SETTINGS.items() if f.metadata["allowed"]}
_CHOICES = {name: list(allowed) for name, allowed in ALLOWED.items() if isinstance(allowed, dict)}
# The engine's state holds each setting under its name, but the teams as `sides`.
_RULE_FIELDS = ["sides" if name == "teams" else name for name in SETTINGS]
GAME_BYTES, RULES_BYTES = start_of("rounds"), start_of("turns")  # With which a state starts.


@dataclasses.dataclass(frozen=True, repr=False)
class Rules(RuleSettings):
    """Which game is played, by whom, and for how long. See `docs/rules.md` and `docs/games.md`.

    Settings that are not given are filled in from the variant. A `Rules` is immutable and hashable.
    """

    if TYPE_CHECKING:
        players: int = ...  # type: ignore[assignment]
        capture: str = ...  # type: ignore[assignment]
        _: dataclasses.KW_ONLY
        cards: tuple[int, ...] = ...  # type: ignore[assignment]
        hand_size: int = ...  # type: ignore[assignment]
        table_size: int = ...  # type: ignore[assignment]
        sweep: int = ...  # type: ignore[assignment]

    def __post_init__(self) -> None:
        settle = functools.partial(object.__setattr__, self)
        variant = VARIANTS[one_of("variant", self.variant, VARIANTS)]
        if self.players is None and self.teams is None:
            settle("teams", variant.teams)
        for name, allowed in ALLOWED.items():
            value = getattr(self, name)
            if value is None and name not in ("teams", "rounds", "target"):
                settle(name, getattr(variant, name))
            elif isinstance(allowed, dict):
                settle(name, str(one_of(name, value, allowed)))
            elif value is not None:
                settle(name, whole_number(name, value, allowed[0], allowed[-1]))
        if self.teams and (self.players % self.teams or self.players == self.teams):
            needed = "4 or 6" if self.teams == 2 else "6"
            raise OspreyError(f"{self.teams} teams need {needed} players, not {self.players}")
        if self.rounds and self.target:
            raise OspreyError("give rounds or target, not both")
        if not self.target:
            settle("rounds", self.rounds or 1)
        pack = packs.checked_pack(variant, self.cards)
        packs.check_dealable(variant, pack, self.players, self.hand_size, self.table_size)
        settle("cards", ids_in(pack))

    @property
    def preset(self) -> Variant:
        return VARIANTS[self.variant]

    @property
    def sides(self) -> int:
        """How many sides there are: the teams, or the players if they play alone."""
        return self.teams or self.players

    @property
    def turns(self) -> int:
        """How many moves a round has."""
        return len(self.cards) - self.table_size

    @property
    def house_rules(self) -> dict[str, Any]:
        """The GAME_SETTINGS that differ from the variant's, as people type them."""
        own = {name: getattr(self, name) for name in GAME_SETTINGS[1:]}
        changed = {name: own[name] for name in own if own[name] != _usual(self.variant)[name]}
        return changed | ({"cards": names_of(self.cards)} if "cards" in changed else {})

    @property
    def is_classic(self) -> bool:
        """Whether the game is Osprey, with no house rule."""
        return self.variant == SETTINGS["variant"].default and not self.house_rules

    @property
    def items(self) -> dict[int, tuple[str, Item]]:
        """What can score with this pack, by its number in the engine."""
        every = enumerate(items_of(self.preset).items())
        pack = set_of(self.cards)
        return {at: pair for at, pair in every if packs.can_score(pair[1], pack, self.sweep)}

    @property
    def score_items(self) -> tuple[str, ...]:
        """The names of what a round's points are for."""
        return tuple(name for name, _ in self.items.values())

    @property
    def most_rounds(self) -> int:
        return self.rounds or MAX_ROUNDS

    @property
    def most_round_points(self) -> int:
        return self.preset.scoring.total + self.sweep * ((len(self.cards) + 1) // 2)

    @property
    def most_points(self) -> int:
        """That one side can score in a game."""
        return self.most_round_points * self.most_rounds

    @property
    def usual_round_points(self) -> int:
        """Roughly what all the sides score in a round."""
        return self.preset.scoring.total + USUAL_SWEEPS * self.sweep

    @property
    def usual_rounds(self) -> int:
        """`rounds`, or roughly how many it takes to reach `target`."""
        needed = -(-(self.target or 0) * self.sides // self.usual_round_points)
        return self.rounds or min(needed, MAX_ROUNDS)

    def side_of(self, seat: int) -> int:
        """The side that a seat plays for."""
        return seat % self.sides

    @property
    def seating(self) -> str:
        return f"{self.players} players" + (f" in {self.teams} teams" if self.teams else "")

    @property
    def game_name(self) -> str:
        """The variant and its house rules, in words."""
        return explanation.game_name(self)

    def explain(self) -> str:
        """How to play under these rules, in one paragraph."""
        return explanation.explain(self)

    def stored(self) -> dict[str, Any]:
        """As arguments for a file. The classic game needs none of the GAME_SETTINGS."""
        names = (name for name in SETTINGS if not (self.is_classic and name in GAME_SETTINGS))
        return {n: names_of(self.cards) if n == "cards" else getattr(self, n) for n in names}

    def flags(self) -> list[str]:
        """The words of a command line that give these rules."""
        usual = Rules(variant=self.variant)
        typed = {
            name: value
            for name, value in self.stored().items()
            if getattr(self, name) != getattr(CLASSIC if name == "variant" else usual, name)
        }
        seats = {"players": self.players, "teams": self.teams}
        typed |= seats if usual.teams and typed.keys() & seats else {}
        pairs = ((f"--{n.replace('_', '-')}", str(v)) for n, v in typed.items() if v is not None)
        return [word for pair in pairs for word in pair]

    def check_in_pack(self, where: str, cards: Iterable[int]) -> None:
        packs.check_in_pack(self.preset, set_of(self.cards), where, set_of(cards))

    def __str__(self) -> str:
        rounds = "1 round" if self.rounds == 1 else f"{self.rounds} rounds"
        length = f"to {self.target} points" if self.target else rounds
        game = "" if self.is_classic else f"{self.game_name}, "
        return f"{game}{self.seating}, {self.capture} capture, {length}"

    def __repr__(self) -> str:
        hidden = set(GAME_SETTINGS[1:]) - self.house_rules.keys()
        shown = (f"{name}={each!r}" for name, each in self.stored().items() if name not in hidden)
        return f"Rules({', '.join(shown)})"


@functools.cache
def _usual(variant: str) -> dict[str, Any]:
    return VARIANTS[variant]._asdict() | {"cards": ids_in(VARIANTS[variant].cards)}


CLASSIC = Rules()


def listed_rules(rules: Any) -> list[Rules]:
    """From one `Rules`, or from a list of them."""
    listed = rules if isinstance(rules, list | tuple) and rules else [rules]
    return [checked_rules(each) for each in listed]


def are_wide(rules: Any) -> bool:
    """Whether any of these rules needs more than the classic game's observations and features."""
    return not all(each.is_classic for each in listed_rules(rules))


def version_for(rules: Any) -> int:
    """Of a file that holds these rules. Version 1 knows the classic game only."""
    return 2 if are_wide(rules) else 1


def checked_rules(rules: Any) -> Rules:
    if rules is None:
        return CLASSIC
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


def rules_of(states: np.ndarray) -> Rules:
    """Those of the first state."""
    return _rules_of(states[:1].tobytes()[:RULES_BYTES])


@functools.lru_cache(maxsize=256)
def _blank_state(rules: Rules) -> bytearray:
    state = np.zeros(1, STATE)
    values = vars(rules) | {"sides": rules.sides, "rounds": rules.most_rounds}
    values["cards"] = set_of(rules.cards)
    for name in _RULE_FIELDS:
        state[name] = _CHOICES[name].index(values[name]) if name in _CHOICES else values[name] or 0
    return bytearray(state.tobytes())


@functools.lru_cache(maxsize=256)
def _rules_of(start: bytes) -> Rules:
    state = np.frombuffer(start.ljust(STATE.itemsize), STATE)
    values: dict[str, Any] = {name: state[name].item() for name in _RULE_FIELDS}
    values |= {name: choices[values[name]] for name, choices in _CHOICES.items()}
    sides, values["cards"] = values.pop("sides"), ids_in(values["cards"])
    values["rounds" if values["target"] else "target"] = None
    return Rules(**values, teams=sides if sides < values["players"] else None)
