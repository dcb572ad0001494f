"""Reading and checking a game's definition. The built-in games are read in the same way."""

import dataclasses
import functools
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from osprey_env.core.ruleset import packs
from osprey_env.core.ruleset.card_sets import SETS, read_words
from osprey_env.core.ruleset.definition import KEYS, SWEEPS_NAME, Definition, Item, Limit
from osprey_env.core.ruleset.notation import NAMES, RANK_NAMES, ids_in
from osprey_env.engine.cards import CARD_IDS, CLUBS, SUITS
from osprey_env.engine.definitions import EACH, MAX_LIMITS, MOST, PRIME, RUN
from osprey_env.engine.scoring import MAX_TARGET
from osprey_env.engine.state import (
    MAX_HAND_SIZE,
    MAX_PLAYERS,
    MAX_SWEEP,
    MAX_TABLE_SIZE,
    MIN_PLAYERS,
)
from osprey_env.support.checks import one_of, whole_number, yes_or_no
from osprey_env.support.errors import OspreyError, brief, hint
from osprey_env.support.files import parse_json, reading
from osprey_env.support.settings import read_settings

# The engine numbers the captures in this order, so it must not change.
CAPTURES = {
    "forced": "forced, if any card can",
    "played": "if the played card can",
    "optional": "optional",
}
RANGES = {
    "hand_size": range(1, MAX_HAND_SIZE + 1),
    "table_size": range(MAX_TABLE_SIZE + 1),
    "sweep": range(MAX_SWEEP + 1),
    "players": range(MIN_PLAYERS, MAX_PLAYERS + 1),
    "teams": range(2, 4),
    "usual_target": range(1, MAX_TARGET + 1),
    "opening_sweeps": range(3),
}
MAX_POINTS = 100
MAX_NAME = 80
_JOINERS = dict.fromkeys([0x200C, 0x200D])  # Persian words and some emoji are spelt with these.
_TOTALS = (0, 11, 12, 13, 14, 15)
_FLAGS = ("equal_first", "fewest_cards", "last_card_sweeps", "last_deal_sweeps")
_ITEM_KEYS = {"most": ("then", "tie"), "each": (), "prime": (), "run": ("least",)}

# An observation holds a built-in game's place in this dict, so a new one goes last.
BUILT_IN: dict[str, Definition] = {}


def read_definition(path: Path) -> Definition:
    with reading(path):
        return from_mapping(
            {"title": _name("its name", path.stem[:MAX_NAME])} | read_settings(path)
        )


@functools.lru_cache(maxsize=1024)
def from_json(text: str) -> Definition:
    return from_mapping(parse_json(text))


def from_mapping(given: Mapping[str, Any]) -> Definition:
    _check_keys("a definition", given, KEYS)
    name = one_of("base", _lowered(given.get("base", "osprey")), BUILT_IN)
    base = dataclasses.replace(BUILT_IN[name], base=name, dropped=())
    if (definition := _changed(base, given)) != base and "title" not in given:
        return dataclasses.replace(definition, title=f"Modified {definition.title}")
    return definition


def _changed(base: Definition, given: Mapping[str, Any]) -> Definition:
    values: dict[str, Any] = {"teams": None} if "players" in given else {}
    for key, value in given.items():
        if key in RANGES:
            values[key] = whole_number(key, value, RANGES[key][0], RANGES[key][-1])
        elif key in _FLAGS:
            values[key] = yes_or_no(key, value)
    values["title"] = _name("title", given.get("title", base.title))
    values["capture"] = one_of("capture", _lowered(given.get("capture", base.capture)), CAPTURES)
    if type(total := given.get("total", base.total)) is not int or total not in _TOTALS:
        raise OspreyError(f"total must be 0, or from 11 to 15, not {brief(total)}")
    pack = _pack(base, given["cards"]) if "cards" in given else base.cards
    definition = dataclasses.replace(base, cards=pack, total=total, **values)
    score = _score(definition, given.get("score", {}))
    definition = dataclasses.replace(
        definition,
        clearers=_clearers(definition, given["clearers"]) if "clearers" in given else base.clearers,
        table_limits=_limits(definition, given.get("table_limits")),
        score=tuple(score.items()),
        dropped=tuple(name for name, _ in base.score if name not in score),
    )
    _check_conflicts(definition)
    return definition


def _check_conflicts(definition: Definition) -> None:
    if definition.equal_first and definition.total:
        raise OspreyError(
            f"equal_first conflicts with a total of {definition.total}; "
            "set equal_first = false, or total = 0"
        )
    if definition.opening_sweeps and not definition.total:
        raise OspreyError("opening_sweeps needs a total; give one, or set opening_sweeps = 0")
    if definition.last_card_sweeps and not definition.last_deal_sweeps:
        raise OspreyError(
            "last_card_sweeps conflicts with last_deal_sweeps = false, since the last card is in "
            "the last deal"
        )


def _pack(base: Definition, given: Any) -> int:
    """Words are a set. Any other list is read as `Rules` reads it, so its numbers are ids."""
    is_words = isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)
    if not (is_words or isinstance(given, str)):
        return packs.checked_pack(base, given)
    whole = dataclasses.replace(base, cards=base.known_cards)
    return _set(whole, "cards", given)


# In the functions below, `game` has its own pack, and still has the base's limits and items. What
# it inherits may lie outside the pack, as the 10d does in Mini, and so may the same if restated.


def _set(game: Definition, where: str, given: object, inherited: Collection[int] = ()) -> int:
    words, cards = read_words(where, given), 0
    for word in words:
        cards |= SETS[word] & game.known_cards
    if not words:
        raise OspreyError(f"{where} names no card")
    for word in () if cards and cards in inherited else words:
        if not SETS[word] & game.cards:
            packs.refuse_outside_pack(game, where, word)
    return cards


def _clearers(game: Definition, given: object) -> int:
    if not read_words("clearers", given):
        return 0
    cards = _set(game, "clearers", given, [game.clearers])
    ranks = sum(SETS[rank] for rank in RANK_NAMES if SETS[rank] & cards)
    if missing := ranks & game.cards & ~cards:
        raise OspreyError(f"clearers must be whole ranks, but it lacks {NAMES[ids_in(missing)[0]]}")
    return ranks


def _limits(game: Definition, given: object) -> tuple[Limit, ...]:
    if given is None:
        return game.table_limits
    if not isinstance(given, Mapping):
        raise OspreyError(
            f"table_limits must give sets with numbers, as in {{ K = 2 }}, not {brief(given)}"
        )
    if len(given) > MAX_LIMITS:
        raise OspreyError(f"table_limits has more than the limit of {MAX_LIMITS} sets")
    limits: dict[int, int] = {}
    for words, most in given.items():
        cards = _set(game, "table_limits", words, [limit.cards for limit in game.table_limits])
        allowed = whole_number(f"the limit on {brief(words)}", most, 0, CARD_IDS)
        limits[cards] = min(allowed, limits.get(cards, allowed))
    return tuple(Limit(*each) for each in limits.items())


def _score(game: Definition, given: object) -> dict[str, Item]:
    """The base's other items come first, and then those that are given, in their order."""
    if not isinstance(given, Mapping):
        raise OspreyError(f"score must hold items by name, not {brief(given)}")
    inherited = dict(game.score)
    items = {name: item for name, item in inherited.items() if name not in given}
    for name, value in given.items():
        if _name("an item's name", name) == SWEEPS_NAME:
            raise OspreyError("an item cannot be named sweeps; the key sweep gives their points")
        if name not in inherited and name.lower() in inherited:
            raise OspreyError(
                f"the base's item is {name.lower()}, not {name}; write it so, or rename yours"
            )
        if value is False and name not in inherited:
            raise OspreyError(f"the base has no item {brief(name)} to drop{hint(name, inherited)}")
        if value is not False:
            items[name] = _item(game, name, value)
    return items


def _item(game: Definition, name: str, given: object) -> Item:
    where = f"score.{name}"
    if not isinstance(given, Mapping):
        example = "{ prime = 3 }" if name == "prime" else '{ most = "7" }'
        advice = f"; put {name} above [score]" if name in KEYS else f", or like {example}"
        raise OspreyError(f"{where} cannot be {brief(given)}: an item is false{advice}")
    _check_keys(where, given, ["points", *_ITEM_KEYS, "then", "tie", "least"])
    if len(kinds := [kind for kind in _ITEM_KEYS if kind in given]) != 1:
        raise OspreyError(f"{where} needs exactly one of most, each, prime and run")
    (kind,) = kinds
    for key in given.keys() - {"points", kind, *_ITEM_KEYS[kind]}:
        raise OspreyError(f"{where} has {key}, which does not go with {kind}")
    points = whole_number(f"{where}.points", given.get("points", 1), 1, MAX_POINTS)
    inherited = dict(game.score).get(name)
    if kind == "run":
        return _run(game, where, given)._replace(points=points)
    if kind == "prime":
        least = whole_number(f"{where}.prime", given["prime"], 1, SUITS)
        item = Item(PRIME, game.known_cards, points, least=least)
        suits = sum(game.cards & CLUBS << suit > 0 for suit in range(SUITS))
        if least > suits and item != inherited:
            raise OspreyError(f"{where} can never score: it needs {least} suits, of {suits}")
        return item
    cards = _set(game, where, given[kind], [inherited.cards] if inherited else ())
    item = Item(
        MOST if kind == "most" else EACH,
        cards,
        points,
        then=_set(game, f"{where}.then", given["then"]) if "then" in given else 0,
        tie=whole_number(f"{where}.tie", given.get("tie", 0), 0, MAX_POINTS),
    )
    if not cards & game.cards and item != inherited:
        raise OspreyError(f"{where} can never score: the pack has none of its cards")
    return item


def _run(game: Definition, where: str, given: Mapping[str, Any]) -> Item:
    cards, words = _set(game, where, given["run"]), read_words(where, given["run"])
    if len(words) != cards.bit_count() or not all(word in NAMES for word in words):
        raise OspreyError(f"{where} must name each card of the run once, in order, as in Ad 2d 3d")
    least = whole_number(f"{where}.least", given.get("least", 1), 1, CARD_IDS)
    if least > len(words):
        raise OspreyError(f"{where} can never score: it needs {least} cards, of {len(words)}")
    return Item(RUN, cards, least=least, order=tuple(map(NAMES.index, words)))


def _check_keys(where: str, given: Mapping[str, Any], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            advice = hint(key, known) or f"; the keys are {', '.join(known)}"
            raise OspreyError(f"{where} has no key {brief(key)}{advice}")


def _name(where: str, given: object) -> str:
    if (
        isinstance(given, str)
        and given.strip()
        and len(given) <= MAX_NAME
        and given.translate(_JOINERS).isprintable()
    ):
        return given
    raise OspreyError(
        f"{where} must be one line of 1 to {MAX_NAME} printable characters, not {brief(given)}"
    )


def _lowered(word: object) -> object:
    return word.strip().lower() if isinstance(word, str) else word


def _read_built_in(name: str) -> Definition:
    """A game that is its own base states all that it has, and its pack is the cards that exist."""
    given = tomllib.loads((Path(__file__).parent / "games" / f"{name}.toml").read_text("utf-8"))
    if given["base"] != name:
        return from_mapping(given)
    known = _pack(Definition(), given["cards"])
    return _changed(Definition(base=name, known_cards=known), given)


for _game in ("osprey", "mini", "scopa", "scopone", "escoba", "pasur"):
    BUILT_IN[_game] = _read_built_in(_game)
