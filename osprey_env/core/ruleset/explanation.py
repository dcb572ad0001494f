"""A game's rules in words.

Each function takes the variant as it is played: its seats, capture, pack and sizes are the game's.
"""

from collections.abc import Iterable

from osprey_env.core.ruleset.notation import NAMES, RANK_NAMES, ids_in, names_of
from osprey_env.core.ruleset.packs import redeal_rule, scoring_items
from osprey_env.engine.cards import FACE_CARDS, SUITS
from osprey_env.engine.variants import EACH, MOST, PRIME, Item, Variant

_FACES = dict(zip(RANK_NAMES[-3:], ("jack", "queen", "king"), strict=True))
_LAYING = {
    "forced": "You must capture if any of your cards can. Otherwise you lay a card of your choice.",
    "played": "You may play any card. If it can capture it must, and otherwise it is laid.",
    "optional": "You need never capture: you may always lay a card instead.",
}
_PRIME = (
    "A prime adds up a side's best card of each suit, and needs all four: a 7 counts 21, a 6 18, "
    "an ace 16, a 5 15, a 4 14, a 3 13, a 2 12, and any other 10."
)


def game_name(variant: Variant, house_rules: Iterable[str]) -> str:
    """The variant's title, followed by the house rules that change it."""
    phrases = {
        "cards": f"{variant.cards.bit_count()} cards",
        "hand_size": f"hands of {variant.hand_size}",
        "table_size": f"a table of {variant.table_size}",
        "sweep": f"{variant.sweep} for a sweep",
    }
    changes = [phrases[name] for name in house_rules]
    return variant.title + (f" with {_listed(changes, 'and')}" if changes else "")


def seating(players: int, teams: int | None) -> str:
    return f"{players} players" + (f" in {teams} teams" if teams else "")


def sections(variant: Variant, rounds: int | None, target: int | None) -> dict[str, str]:
    """The rules in words, as a paragraph under each heading."""
    scoring = scoring_items(variant, variant.cards, variant.sweep).values()
    has_prime = any(item.way == PRIME for _, item in scoring)
    teams = (
        f"Partners sit {variant.teams} seats apart, so seats 0 and {variant.teams} are in one "
        "team. They pool their captures and points, but do not see each other's cards."
    )
    ending = f"After round {rounds}, the most points wins. Sides that tie share the win."
    if target:
        ending = (
            f"A side wins by ending a round alone in the lead on {target} or more. "
            "If the leaders tie, another round is played."
        )
    items = [_item(variant, name, item) for name, item in scoring]
    sentences = {
        "The game": [
            f"{variant.title} is a fishing card game, here for "
            f"{seating(variant.players, variant.teams)}.",
            "A card is written as its rank and suit, so 10d is the ten of diamonds.",
        ],
        "Partners": [teams * bool(variant.teams)],
        "Dealing": _dealing(variant),
        "Capturing": [
            "Each turn plays one card. An ace counts 1.",
            *_capturing(variant),
            "The played card and its captures go to your pile.",
        ],
        "Laying": ["A card that is laid stays face up on the table.", _LAYING[variant.capture]],
        "Scoring": [
            "Whoever captures last in a round also takes what is left on the table.",
            f"Then {_listed(items or ['nothing scores'], 'and')}.",
            _PRIME * has_prime,
            _sweeping(variant) * bool(variant.sweep),
        ],
        "Winning": [ending],
    }
    return {title: " ".join(filter(None, own)) for title, own in sentences.items() if any(own)}


def label_of(name: str, item: Item) -> str:
    """The heading of a scoring item's column of points, such as `Most clubs`."""
    return {MOST: f"Most {name}", PRIME: f"Best {name}"}.get(item.way, name.capitalize())


def _dealing(variant: Variant) -> list[str]:
    count = variant.cards.bit_count()
    sums = [str(variant.total * (times + 1)) for times in range(variant.opening_sweeps)]
    whole = {len(NAMES): "", len(NAMES) - FACE_CARDS.bit_count(): "The pack runs from ace to 10."}
    swept = f", with a sweep for each {variant.total}" * bool(variant.sweep)
    is_whole = variant.cards == variant.known_cards
    return [
        whole[count] if is_whole else f"The pack is {names_of(ids_in(variant.cards))}.",
        f"A round starts with {variant.table_size} cards on the table, and each player is dealt "
        f"{variant.hand_size} at a time until the pack of {count} is used up.",
        f"{redeal_rule(variant)}." * bool(variant.table_limits),
        f"The dealer captures a first table that adds up to {' or '.join(sums)}{swept}."
        * bool(sums and variant.table_size > 1),
    ]


def _capturing(variant: Variant) -> list[str]:
    group = "that adds up to its value; one equal card is such a group"
    if variant.total:
        group = f"with which it makes {variant.total}"
    clearers = _faces(variant.clearers)
    others = _faces(variant.known_cards & ~variant.clearers)
    return [
        f"A number card captures one group of number cards on the table {group}.",
        "A card that finds an equal card may not take a sum." * variant.equal_first,
        others and f"A {others} captures one card of its own rank.",
        clearers and f"A {clearers} captures all the number cards, and its own rank too.",
    ]


def _sweeping(variant: Variant) -> str:
    late = "the round's last card" if variant.sweeps_in_last_deal else "any card of the last deal"
    clearer = f"a {_faces(variant.clearers)} or " * bool(variant.clearers)
    return f"A sweep is a capture that empties the table, unless it is made by {clearer}{late}."


def _item(variant: Variant, name: str, item: Item) -> str:
    if item.way == EACH:
        return f"{name if name in NAMES else f'each {name[:-1]}'} scores {item.points}"
    if item.way in (MOST, PRIME):
        best = "most" if item.way == MOST else "best"
        return (
            f"having the {best} {name} scores {item.points} ({item.points_in_a_tie} each in a tie)"
        )
    return f"each sweep scores {variant.sweep}"


def _faces(cards: int) -> str:
    ranks = dict.fromkeys(RANK_NAMES[card // SUITS] for card in ids_in(cards & FACE_CARDS))
    return _listed([_FACES[rank] for rank in ranks], "or")


def _listed(words: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
