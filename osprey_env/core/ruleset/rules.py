"""The settings of a game."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from osprey_env.core.ruleset import explanation, packs, registry
from osprey_env.core.ruleset.definition import SWEEPS_ITEM, SWEEPS_NAME, Definition, Item
from osprey_env.core.ruleset.definition_reader import BUILT_IN, CAPTURES, RANGES
from osprey_env.core.ruleset.mechanics import (
    Deal,
    mechanics_of,
    nearest_built_in,
    usual_deal,
    within,
)
from osprey_env.core.ruleset.notation import ids_in, names_of, set_of
from osprey_env.core.ruleset.variant import WholeDefinition, read_variant, refuse_stored_path
from osprey_env.engine.definitions import MAX_ITEMS
from osprey_env.engine.scoring import MAX_TARGET, USUAL_SWEEPS
from osprey_env.engine.state import MAX_ROUNDS, STATE, start_of
from osprey_env.support.checks import checked_path, one_of, whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.settings import overridden

# The engine numbers the rewards in this order, so it must not change.
REWARDS = ("margin", "points", "win")
GAME_SETTINGS = ("variant", *Deal._fields)
MAX_ITEM_POINTS = 1000  # An observation can show the points of the longest game with this many.

StoredSetting: TypeAlias = int | str | dict[str, Any] | None
_Default = TypeVar("_Default")


def _setting(allowed: range | dict[str, str] | None, default: _Default) -> _Default:
    """Declare a setting. `allowed` is a range of numbers, or maps each choice to its label."""
    return dataclasses.field(default=default, metadata={"allowed": allowed})


@dataclasses.dataclass(frozen=True)
class RuleSettings:
    """The unchecked settings of a game, from which flags, files and the page's form are made."""

    players: int | None = _setting(RANGES["players"], default=None)
    """How many play, from 2 to 6. By default 2, or Scopone's two teams of two."""
    teams: int | None = _setting(RANGES["teams"], default=None)
    """How many teams they form: 2 with 4 or 6 players, or 3 with 6."""
    capture: str | None = _setting(CAPTURES, default=None)
    """When a card may be laid: forced, played or optional. By default, as in the variant."""
    rounds: int | None = _setting(range(1, MAX_ROUNDS + 1), default=None)
    """How many rounds a game has; 1 by default."""
    target: int | None = _setting(range(1, MAX_TARGET + 1), default=None)
    """Play until one side leads with this many points, instead of a number of rounds."""
    _: dataclasses.KW_ONLY
    variant: str | Mapping[str, Any] = _setting(None, default="osprey")
    """The game: osprey, mini, scopa, scopone, escoba, pasur, or a definition such as FILE.toml."""
    cards: str | Sequence[int | str] | None = _setting(None, default=None)
    """A house rule: the pack, such as Ac Ad 2c 2d 3c 3d."""
    hand_size: int | None = _setting(RANGES["hand_size"], default=None)
    """A house rule: how many cards a deal gives each player, from 1 to 10."""
    table_size: int | None = _setting(RANGES["table_size"], default=None)
    """A house rule: how many cards a round starts with on the table, from 0 to 8."""
    sweep: int | None = _setting(RANGES["sweep"], default=None)
    """A house rule: the points for a capture that empties the table, from 0 to 10."""

    def rules(self, **changes: Any) -> "Rules":
        """Check these settings, with any changes, and return them as `Rules`.

        People type the settings, so a word may be in upper or lower case.
        """
        given = overridden({name: getattr(self, name) for name in SETTINGS}, changes)
        words = {name: word.strip().lower() for name, word in given.items() if type(word) is str}
        given |= {
            name: word for name, word in words.items() if name != "variant" or word in BUILT_IN
        }
        return Rules(**given)


SETTINGS = {field.name: field for field in dataclasses.fields(RuleSettings)}
ALLOWED = {name: f.metadata["allowed"] for name, f in SETTINGS.items() if f.metadata["allowed"]}
MOST_SIDES = ALLOWED["players"][-1]
# The engine's state holds each setting under its name, but the teams as `sides`.
_RULE_FIELDS = ["sides" if name == "teams" else name for name in SETTINGS]
# A state's first GAME_BYTES bytes hold the variant and its house rules, and its first RULES_BYTES
# bytes hold all the rules.
GAME_BYTES, RULES_BYTES = start_of("capture"), start_of("turns")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Rules(RuleSettings):
    """Which game is played, by whom, and for how long. See `docs/rules.md` and `docs/games.md`.

    Settings that are not given are filled in from the variant. A `Rules` is immutable and hashable.
    Two are equal if their definitions play alike, whatever their titles. See `docs/own-games.md`.

    `dataclasses.replace` keeps the filled-in settings, so make a new one for another variant.
    """

    if TYPE_CHECKING:
        players: int = ...  # type: ignore[assignment]
        capture: str = ...  # type: ignore[assignment]
        _: dataclasses.KW_ONLY
        variant: Any = ...
        cards: tuple[int, ...] = ...  # type: ignore[assignment]
        hand_size: int = ...  # type: ignore[assignment]
        table_size: int = ...  # type: ignore[assignment]
        sweep: int = ...  # type: ignore[assignment]

    def __post_init__(self) -> None:
        set_field = functools.partial(object.__setattr__, self)
        set_field("variant", read_variant(self.variant))
        variant = self.definition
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
        if isinstance(self.variant, WholeDefinition):
            _check_items(mechanics_of(variant, self.deal).items)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **settings: Any) -> "Rules":
        """The game that a TOML or JSON file defines. `settings` are any other arguments."""
        if "variant" in settings:
            raise OspreyError("give a file or a variant, not both")
        return rules_from(None, settings | {"variant": checked_path("path", path)})

    @property
    def definition(self) -> Definition:
        """The variant's own definition, without the changes that these rules make."""
        variant = self.variant
        return BUILT_IN[variant] if isinstance(variant, str) else variant.definition

    @property
    def deal(self) -> Deal:
        return Deal(_set_of(self.cards), self.hand_size, self.table_size, self.sweep)

    @property
    def engine_form(self) -> registry.EngineForm:
        return registry.engine_form(self._variant, self.deal)

    @property
    def row(self) -> int:
        """The game's row in this process's table of definitions."""
        return registry.row_of(self._variant, self.deal)

    @property
    def nearest_built_in(self) -> str:
        """The name of the built-in game that is most like this one."""
        variant = self._variant
        return variant if isinstance(variant, str) else nearest_built_in(variant, self.deal)[0]

    @property
    def game(self) -> tuple[object, ...]:
        """The GAME_SETTINGS, in a form that is equal for games that play alike."""
        deal, variant = self.deal, self._variant
        if isinstance(variant, str):
            return variant, deal
        nearest, is_alike = nearest_built_in(variant, deal)
        return nearest if is_alike else mechanics_of(variant, deal), deal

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
        own, usual = self.deal._asdict(), usual_deal(self.definition)._asdict()
        changed = {name: own[name] for name in own if own[name] != usual[name]}
        return changed | ({"cards": names_of(self.cards)} if "cards" in changed else {})

    @property
    def is_classic(self) -> bool:
        """Whether the game plays as Osprey does with no house rule."""
        return self.game == CLASSIC.game

    @property
    def is_default_game(self) -> bool:
        """Whether the game is Osprey by name, with no house rule, so that it needs no naming."""
        return self.variant == CLASSIC.variant and self.is_classic

    @property
    def items(self) -> dict[int, tuple[str, Item]]:
        """The name and the item of all that can score here, keyed by its number in the engine."""
        pack, items = self.deal.cards, {}
        numbered = [within(pack, item) for item in self.engine_form.mechanics.items]
        for name, item in self.definition.score:
            if scoring := within(pack, item):
                items[number := numbered.index(scoring)] = name, scoring
                numbered[number] = None  # Two items may differ only in their names.
        return items | ({len(numbered): (SWEEPS_NAME, SWEEPS_ITEM)} if self.sweep else {})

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
        return self.engine_form.mechanics.item_points + self.sweep * ((len(self.cards) + 1) // 2)

    @property
    def most_points(self) -> int:
        """An upper bound on the points that one side can score in a game."""
        return self.most_round_points * self.most_rounds

    @property
    def usual_round_points(self) -> int:
        """Roughly what all the sides score in a round."""
        return max(self.engine_form.mechanics.item_points + USUAL_SWEEPS * self.sweep, 1)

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
        return _explained(self, self.definition)

    def sections(self) -> dict[str, str]:
        """The sentences of `explain`, by heading."""
        return explanation.sections(self._as_played(), self.rounds, self.target)

    def _as_played(self) -> Definition:
        """The definition, with these rules' settings in place of its usual ones."""
        table = {name: getattr(self, name) for name in ("players", "teams", "capture")}
        return dataclasses.replace(self.definition, **table, **self.deal._asdict())

    def settings(self) -> dict[str, Any]:
        """Every argument that rebuilds these rules, as a JSON value."""
        return vars(self) | {"cards": names_of(self.cards)}

    def stored(self) -> dict[str, StoredSetting]:
        """The `settings` as a file stores them. The default game leaves out the GAME_SETTINGS."""
        settings, left_out = self.settings(), GAME_SETTINGS if self.is_default_game else ()
        return {name: settings[name] for name in SETTINGS if name not in left_out}

    def flags(self) -> list[str]:
        """The words of a command line that give these rules."""
        usual = self.definition
        differs = {
            "players": self.players != usual.players,
            "teams": self.teams != usual.teams,
            "capture": self.capture != usual.capture,
            "rounds": self.rounds != 1,
            "target": True,
            "variant": self.variant != CLASSIC.variant,
        }
        typed = {name: getattr(self, name) for name in differs if differs[name]} | self.house_rules
        typed |= {"variant": usual.text} if isinstance(self.variant, WholeDefinition) else {}
        seats = {"players": self.players, "teams": self.teams}
        typed |= seats if usual.teams and typed.keys() & seats else {}
        pairs = ((f"--{n.replace('_', '-')}", str(v)) for n, v in typed.items() if v is not None)
        return [word for pair in pairs for word in pair]

    def check_in_pack(self, where: str, cards: Iterable[int]) -> None:
        """Refuse any card that is not in this game's pack. `where` names the cards' place."""
        packs.check_in_pack(self.definition, self.deal.cards, where, set_of(cards))

    @property
    def _variant(self) -> str | Definition:
        return self.variant if isinstance(self.variant, str) else self.definition

    @property
    def key(self) -> tuple[object, ...]:
        """What two `Rules` must share to be equal."""
        return self.game, self.players, self.teams, self.capture, self.rounds, self.target

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Rules) and self.key == other.key)

    def __hash__(self) -> int:
        return hash(self.key)

    def __setstate__(self, settings: dict[str, Any]) -> None:
        """A pickle of 0.1.0 has no GAME_SETTINGS, so they are filled in."""
        vars(self).update(settings if "variant" in settings else vars(Rules(**settings)))

    def beside(self, other: "Rules") -> str:
        """These rules in words, for a message that has just named `other`."""
        return "other rules of the same description" if str(self) == str(other) else str(self)

    def __str__(self) -> str:
        rounds = "1 round" if self.rounds == 1 else f"{self.rounds} rounds"
        length = f"to {self.target} points" if self.target else rounds
        game = "" if self.is_default_game else f"{self.game_name}, "
        return f"{game}{self.seating}, {self.capture} capture, {length}"

    def __repr__(self) -> str:
        hidden = set(GAME_SETTINGS[1:]) - self.house_rules.keys()
        shown = (f"{name}={each!r}" for name, each in self.stored().items() if name not in hidden)
        return f"Rules({', '.join(shown)})"


_set_of = functools.lru_cache(maxsize=4096)(set_of)


@functools.lru_cache(maxsize=4096)
def _explained(rules: Rules, _definition: Definition) -> str:
    """The definition is part of the cache's key, because equal rules may have other titles."""
    return " ".join(rules.sections().values())


def _check_items(items: Sequence[Item]) -> None:
    if len(items) > MAX_ITEMS:
        raise OspreyError(f"{len(items)} items can score, and the limit is {MAX_ITEMS}")
    if (points := sum(item.most_points for item in items)) > MAX_ITEM_POINTS:
        raise OspreyError(
            f"the items can give {points:,} points in a round, and the limit is {MAX_ITEM_POINTS:,}"
        )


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


def stored_rules(settings: Mapping[str, Any]) -> Rules:
    """The rules that a file or a request holds."""
    refuse_stored_path(settings.get("variant"))
    return rules_from(None, settings)


def reward_number(reward: str) -> int:
    return REWARDS.index(one_of("reward", reward, REWARDS))


def blank_states(rules: Rules) -> np.ndarray:
    """An array of one engine state, which holds these rules and no game yet."""
    return np.frombuffer(_blank_state(rules, rules.row).copy(), STATE)


def rules_of(states: np.ndarray) -> Rules:
    """The rules of the first state in the array."""
    return _rules_of(states[:1].tobytes()[:RULES_BYTES])


@functools.lru_cache(maxsize=4096)
def _blank_state(rules: Rules, row: int) -> bytearray:
    state = np.zeros(1, STATE)
    values = vars(rules) | {"sides": rules.sides, "rounds": rules.most_rounds}
    values |= {"cards": rules.deal.cards, "variant": row}
    values["capture"] = [*CAPTURES].index(rules.capture)
    for name in _RULE_FIELDS:
        state[name] = values[name] or 0
    return bytearray(state.tobytes())


@functools.lru_cache(maxsize=4096)
def _rules_of(start: bytes) -> Rules:
    state = np.frombuffer(start.ljust(STATE.itemsize), STATE)
    values = {name: state[name].item() for name in _RULE_FIELDS}
    variant, _ = registry.ENTRIES[values["variant"]]
    values["variant"] = variant if isinstance(variant, str) else WholeDefinition.of(variant)
    values["capture"] = [*CAPTURES][values["capture"]]
    sides, values["cards"] = values.pop("sides"), ids_in(values["cards"])
    values["rounds" if values["target"] else "target"] = None
    return Rules(**values, teams=sides if sides < values["players"] else None)
