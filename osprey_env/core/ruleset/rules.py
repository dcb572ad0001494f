"""The settings of a game."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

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
from osprey_env.engine.variants import VARIANTS, Item, Variant
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.settings import overridden

# The engine numbers the captures and the rewards in this order, so it must not change.
CAPTURES = {
    "forced": "forced, if any card can",
    "played": "if the played card can",
    "optional": "optional",
}
REWARDS = ("margin", "points", "win")
GAME_SETTINGS = ("variant", "cards", "hand_size", "table_size", "sweep")
_TITLES = {name: variant.title for name, variant in VARIANTS.items()}

StoredSetting: TypeAlias = int | str | None
_Default = TypeVar("_Default")


def _setting(allowed: range | dict[str, str] | None, default: _Default) -> _Default:
    """Declare a setting. `allowed` is a range of numbers, or maps each choice to its label."""
    return dataclasses.field(default=default, metadata={"allowed": allowed})


@dataclasses.dataclass(frozen=True)
class RuleSettings:
    """The unchecked settings of a game, from which flags, files and the page's form are made."""

    players: int | None = _setting(range(MIN_PLAYERS, MAX_PLAYERS + 1), default=None)
    """How many play, from 2 to 6. By default 2, or Scopone's two teams of two."""
    teams: int | None = _setting(range(2, 4), default=None)
    """How many teams they form: 2 with 4 or 6 players, or 3 with 6."""
    capture: str | None = _setting(CAPTURES, default=None)
    """When a card may be laid: forced, played or optional. By default, as in the variant."""
    rounds: int | None = _setting(range(1, MAX_ROUNDS + 1), default=None)
    """How many rounds a game has; 1 by default."""
    target: int | None = _setting(range(1, MAX_TARGET + 1), default=None)
    """Play until one side leads with this many points, instead of a number of rounds."""
    _: dataclasses.KW_ONLY
    variant: str = _setting(_TITLES, default="osprey")
    """The game: osprey, mini, scopa, scopone, escoba or pasur."""
    cards: str | Sequence[int | str] | None = _setting(None, default=None)
    """A house rule: the pack, such as Ac Ad 2c 2d 3c 3d."""
    hand_size: int | None = _setting(range(1, MAX_HAND_SIZE + 1), default=None)
    """A house rule: how many cards a deal gives each player, from 1 to 10."""
    table_size: int | None = _setting(range(MAX_TABLE_SIZE + 1), default=None)
    """A house rule: how many cards a round starts with on the table, from 0 to 8."""
    sweep: int | None = _setting(range(MAX_SWEEP + 1), default=None)
    """A house rule: the points for a capture that empties the table, from 0 to 10."""

    def rules(self, **changes: Any) -> "Rules":
        """Check these settings, with any changes, and return them as `Rules`.

        People type the settings, so a word may be in upper or lower case.
        """
        given = overridden({name: getattr(self, name) for name in SETTINGS}, changes)
        given |= {name: word.strip().lower() for name, word in given.items() if type(word) is str}
        return Rules(**given)


SETTINGS = {field.name: field for field in dataclasses.fields(RuleSettings)}
ALLOWED = {name: f.metadata["allowed"] for name, f in SETTINGS.items() if f.metadata["allowed"]}
MOST_SIDES = ALLOWED["players"][-1]
_CHOICES = {name: list(allowed) for name, allowed in ALLOWED.items() if isinstance(allowed, dict)}
# The engine's state holds each setting under its name, but the teams as `sides`.
_RULE_FIELDS = ["sides" if name == "teams" else name for name in SETTINGS]
# A state's first GAME_BYTES bytes hold the variant and its house rules, and its first RULES_BYTES
# bytes hold all the rules.
GAME_BYTES, RULES_BYTES = start_of("rounds"), start_of("turns")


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
        set_field = functools.partial(object.__setattr__, self)
        variant = VARIANTS[one_of("variant", self.variant, VARIANTS)]
        if self.players is None and self.teams is None:
            set_field("teams", variant.teams)
        for name, allowed in ALLOWED.items():
            value = getattr(self, name)
            if value is None and name not in ("teams", "rounds", "target"):
                set_field(name, getattr(variant, name))
            elif isinstance(allowed, dict):
                set_field(name, str(one_of(name, value, allowed)))
            elif value is not None:
                set_field(name, whole_number(name, value, allowed[0], allowed[-1]))
        if self.teams and (self.players % self.teams or self.players == self.teams):
            needed = "4 or 6" if self.teams == 2 else "6"
            raise OspreyError(f"{self.teams} teams need {needed} players, not {self.players}")
        if self.rounds and self.target:
            raise OspreyError("give rounds or target, not both")
        if not self.target:
            set_field("rounds", self.rounds or 1)
        pack = packs.checked_pack(variant, self.cards)
        packs.check_dealable(variant, pack, self.players, self.hand_size, self.table_size)
        set_field("cards", ids_in(pack))

    @property
    def preset(self) -> Variant:
        """The variant's own definition, without the changes that these rules make."""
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
    def house_rules(self) -> dict[str, StoredSetting]:
        """The GAME_SETTINGS that differ from the variant's, as people type them."""
        own = {name: getattr(self, name) for name in GAME_SETTINGS[1:]}
        changed = {name: own[name] for name in own if own[name] != _defaults_of(self.variant)[name]}
        return changed | ({"cards": names_of(self.cards)} if "cards" in changed else {})

    @property
    def is_classic(self) -> bool:
        """Whether the game is Osprey, with no house rule."""
        return self.variant == SETTINGS["variant"].default and not self.house_rules

    @property
    def items(self) -> dict[int, tuple[str, Item]]:
        """The name and the item of all that can score here, keyed by its number in the engine."""
        return packs.scoring_items(self.preset, set_of(self.cards), self.sweep)

    @property
    def score_items(self) -> tuple[str, ...]:
        """The names of what a round's points are for."""
        return tuple(name for name, _ in self.items.values())

    @property
    def most_rounds(self) -> int:
        return self.rounds or MAX_ROUNDS

    @property
    def most_round_points(self) -> int:
        """An upper bound on the points that one side can score in a round."""
        return self.preset.scoring.total + self.sweep * ((len(self.cards) + 1) // 2)

    @property
    def most_points(self) -> int:
        """An upper bound on the points that one side can score in a game."""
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
        return whole_number("seat", seat, 0, self.players - 1) % self.sides

    @property
    def seating(self) -> str:
        return explanation.seating(self.players, self.teams)

    @property
    def game_name(self) -> str:
        """The variant and its house rules, in words."""
        return explanation.game_name(self._as_played(), self.house_rules)

    def explain(self) -> str:
        """How to play under these rules, in one paragraph."""
        return " ".join(self.sections().values())

    def sections(self) -> dict[str, str]:
        """The sentences of `explain`, by heading."""
        return explanation.sections(self._as_played(), self.rounds, self.target)

    def _as_played(self) -> Variant:
        """The variant, with these rules' settings in place of its usual ones."""
        settings = {name: getattr(self, name) for name in SETTINGS if name in Variant._fields}
        return self.preset._replace(**settings)._replace(cards=set_of(self.cards))

    def stored(self) -> dict[str, StoredSetting]:
        """The arguments that rebuild these rules, as a file stores them.

        The classic game leaves out the GAME_SETTINGS, which are its defaults.
        """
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
        """Refuse any card that is not in this game's pack. `where` names the cards' place."""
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
def _defaults_of(variant: str) -> dict[str, object]:
    return VARIANTS[variant]._asdict() | {"cards": ids_in(VARIANTS[variant].cards)}


CLASSIC = Rules()


def listed_rules(rules: object) -> list[Rules]:
    """Check one `Rules` or a list of them, and return a list."""
    listed = rules if isinstance(rules, list | tuple) and rules else [rules]
    return [checked_rules(each) for each in listed]


def need_extended_encoding(rules: Rules | Sequence[Rules] | None) -> bool:
    """Whether any of these rules needs more than the classic game's observations and features."""
    return not all(each.is_classic for each in listed_rules(rules))


def checked_rules(rules: object) -> Rules:
    """Refuse anything but a `Rules` or None, which stands for the classic game."""
    if rules is None:
        return CLASSIC
    if not isinstance(rules, Rules):
        raise OspreyError(f"rules must be a Rules, like Rules(players=4), not {brief(rules)}")
    return rules


def rules_from(rules: Rules | Mapping[str, Any] | None, settings: Mapping[str, Any]) -> Rules:
    """Build rules from `rules` or from `settings`, and refuse to be given both.

    `rules` may be a dict of arguments, because a stored Gymnasium spec holds it so.
    """
    if rules is not None and settings:
        raise OspreyError(f"give rules or {next(iter(settings))}, not both")
    if isinstance(rules, Mapping):
        return rules_from(None, rules)
    for name in settings:
        one_of("a setting", name, SETTINGS)
    return Rules(**settings) if rules is None else checked_rules(rules)


def reward_number(reward: str) -> int:
    return REWARDS.index(one_of("reward", reward, REWARDS))


def blank_states(rules: Rules) -> np.ndarray:
    """An array of one engine state, which holds these rules and no game yet."""
    return np.frombuffer(_blank_state(rules).copy(), STATE)


def rules_of(states: np.ndarray) -> Rules:
    """The rules of the first state in the array."""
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
    values = {name: state[name].item() for name in _RULE_FIELDS}
    values |= {name: choices[values[name]] for name, choices in _CHOICES.items()}
    sides, values["cards"] = values.pop("sides"), ids_in(values["cards"])
    values["rounds" if values["target"] else "target"] = None
    return Rules(**values, teams=sides if sides < values["players"] else None)
