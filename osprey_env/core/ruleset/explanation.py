"""A game's rules in words. They mention only what can happen.

Each function takes the definition as it is played: its seats, capture, pack and sizes are the
game's.
"""

from collections.abc import Iterable

from osprey_env.core.ruleset.card_sets import SETS, listed, nouns_of
from osprey_env.core.ruleset.definition import Definition, Item
from osprey_env.core.ruleset.mechanics import within
from osprey_env.core.ruleset.notation import NAMES, RANK_NAMES, ids_in, names_of
from osprey_env.core.ruleset.packs import redeal_rule
from osprey_env.engine.cards import ACES, ALL_CARDS, FACE_CARDS, NUMBER_CARDS, SUITS
from osprey_env.engine.definitions import EACH, MOST, PRIME, RUN
from osprey_env.engine.scoring import LEAST_IN_PRIME, PRIME_VALUES
from osprey_env.support.errors import counted

_LAYING = {
    "forced": "You must capture if any of your cards can. Otherwise you lay a card of your choice.",
    "played": "You may play any card. If it can capture it must, and otherwise it is laid.",
    "optional": "You need never capture: you may always lay a card instead.",
}


def game_name(game: Definition, house_rules: Iterable[str]) -> str:
    """The game's title, followed by the house rules that change it."""
    phrases = {
        "cards": f"{game.cards.bit_count()} cards",
        "hand_size": f"hands of {game.hand_size}",
        "table_size": f"a table of {game.table_size}",
        "sweep": f"{game.sweep} for a sweep",
    }
    changes = [phrases[name] for name in house_rules]
    return game.title + (f" with {listed(changes, 'and')}" if changes else "")


def seating(players: int, teams: int | None) -> str:
    return f"{players} players" + (f" in {teams} teams" if teams else "")


def sections(game: Definition, rounds: int | None, target: int | None) -> dict[str, str]:
    """The rules in words, as a paragraph under each heading."""
    teams = (
        f"Partners sit {game.teams} seats apart, so seats 0 and {game.teams} are in one "
        "team. They pool their captures and points, but do not see each other's cards."
    )
    ending = f"After round {rounds}, the most points wins. Sides that tie share the win."
    if target:
        ending = (
            f"A side wins by ending a round alone in the lead on {target} or more. "
            "If the leaders tie, another round is played."
        )
    sentences = {
        "The game": [
            f"{game.title} is a fishing card game, here for {seating(game.players, game.teams)}.",
            _notation(game.cards),
        ],
        "Partners": [teams * bool(game.teams)],
        "Dealing": _dealing(game),
        "Capturing": [
            "Each turn plays one card.",
            "An ace counts 1." * bool(game.cards & ACES),
            *_capturing(game),
            "The played card and its captures go to your pile.",
        ],
        "Laying": ["A card that is laid stays face up on the table.", _LAYING[game.capture]],
        "Scoring": _scoring(game),
        "Winning": [ending],
    }
    return {title: " ".join(filter(None, own)) for title, own in sentences.items() if any(own)}


def label_of(name: str, item: Item) -> str:
    """The heading of a scoring item's column of points, such as `Most clubs`."""
    phrase = phrase_of(name, item)
    return phrase[0].upper() + phrase[1:]


def phrase_of(name: str, item: Item) -> str:
    """An item's name, with `most` or `best` before that of a race."""
    word = {MOST: "most", PRIME: "best"}.get(item.way, "")
    return name if name.lower().startswith(word) else f"{word} {name}"


def _notation(pack: int) -> str:
    card = ids_in(pack & SETS["10d"] or pack)[-1]
    rank, suit = (_nouns(SETS[word], pack)[0] for word in (NAMES[card][:-1], NAMES[card][-1]))
    return f"A card is written as its rank and suit, so {NAMES[card]} is the {rank} of {suit}s."


def _dealing(game: Definition) -> list[str]:
    count, redeal = game.cards.bit_count(), redeal_rule(game, game.cards, game.table_size)
    sums = [str(total) for total in _opening_sums(game)]
    whole = {ALL_CARDS: "", NUMBER_CARDS: "The pack runs from ace to 10."}
    swept = f", with a sweep for each {game.total}" * bool(game.sweep)
    numbers = "of number cards " * bool(game.cards & FACE_CARDS)
    return [
        whole.get(game.cards, f"The pack is {names_of(ids_in(game.cards))}."),
        f"A round starts with {counted(game.table_size, 'card')} on the table, and each player is "
        f"dealt {game.hand_size} at a time until the pack of {count} is used up.",
        redeal and f"{redeal}.",
        f"The dealer captures a first table {numbers}that adds up to {' or '.join(sums)}{swept}."
        * bool(sums),
    ]


def _opening_sums(game: Definition) -> list[int]:
    """The sums for which the dealer takes the first table, if the pack's cards can make them."""
    made = {(0, 0)}
    for card in ids_in(game.cards & NUMBER_CARDS if game.opening_sweeps else 0):
        made |= {(count + 1, total + card // SUITS + 1) for count, total in made}
    sums = (game.total * (times + 1) for times in range(game.opening_sweeps))
    return [total for total in sums if (game.table_size, total) in made]


def _capturing(game: Definition) -> list[str]:
    group = "that adds up to its value; one equal card is such a group"
    if game.total:
        group = f"with which it makes {game.total}"
    clearers, others = game.clearers & game.cards, game.cards & ~game.clearers
    has_numbers, faces = bool(others & NUMBER_CARDS), _ranks(others & FACE_CARDS)
    number_card = "Any other number card" if clearers & NUMBER_CARDS else "A number card"
    cleared = ["number cards"] * bool(game.cards & NUMBER_CARDS)
    cleared += _nouns(game.clearers & FACE_CARDS, game.cards, plural=True)
    unless = ", unless it finds an equal card, which it then takes alone" * game.equal_first
    return [
        f"{_ranks(clearers).capitalize()} captures all the {listed(cleared, 'and')} on the "
        f"table{unless}." * bool(clearers),
        f"{number_card} captures one group of number cards on the table {group}." * has_numbers,
        "A card that finds an equal card may not take a sum."
        * (has_numbers and game.equal_first and not game.fewest_cards),
        "Of its groups, it may take only one with the fewest cards."
        * (has_numbers and game.fewest_cards),
        faces and f"{faces.capitalize()} captures one card of its own rank.",
    ]


def _scoring(game: Definition) -> list[str]:
    scoring = {name: item for name, item in game.score if within(game.cards, item)}
    items = [_item(game, name, item) for name, item in scoring.items()]
    has_one_deal = game.cards.bit_count() - game.table_size <= game.players * game.hand_size
    can_sweep = game.sweep > 0 and (game.last_deal_sweeps or not has_one_deal)
    items += [f"each sweep scores {game.sweep}"] * bool(
        can_sweep or (game.sweep and _opening_sums(game))
    )
    return [
        "Whoever captures last in a round also takes what is left on the table.",
        f"Then {'; '.join(items) or 'nothing scores'}.",
        _prime(game.cards) * any(item.way == PRIME for item in scoring.values()),
        _sweeping(game) * can_sweep,
    ]


def _item(game: Definition, name: str, item: Item) -> str:
    if item.way == RUN:
        order = (within(game.cards, item) or item).order
        least = f", if there are at least {item.least}" * (item.least > 1)
        return (
            f"{name} scores {item.points} for each card of {names_of(order)} that a side has "
            f"without a gap from the first{least}"
        )
    if item.way == EACH:
        nouns = nouns_of(item.cards, game.known_cards, game.cards, plural=False)
        if len(nouns) > 1:
            return f"each card among {_among(game, item.cards)} scores {item.points}"
        return f"{'each ' * (nouns[0] not in NAMES)}{nouns[0]} scores {item.points}"
    if item.way == PRIME:
        suits = {1: "", SUITS: " of all four suits"}.get(
            item.least, f" of at least {item.least} suits"
        )
        return f"having the best prime{suits} scores {item.points} (0 each in a tie)"
    tie = f"{item.tie} each in a tie"
    if item.then & game.cards:
        tie = f"the most {_most(game, item.then)} break a tie, and sides still level get {item.tie}"
    return f"having the most {_most(game, item.cards)} scores {item.points} ({tie})"


def _most(game: Definition, cards: int) -> str:
    first, *others = nouns_of(cards, game.known_cards, game.cards, plural=True)
    return f"cards among {_among(game, cards)}" if others or first in NAMES else first


def _among(game: Definition, cards: int) -> str:
    nouns = nouns_of(cards, game.known_cards, game.cards, plural=True)
    return listed([noun if noun in NAMES else f"the {noun}" for noun in nouns], "and")


def _prime(pack: int) -> str:
    values = {SETS[RANK_NAMES[value - 1]]: counts for value, counts in PRIME_VALUES}
    counts = [f"{_ranks(rank)} {value}" for rank, value in values.items() if rank & pack]
    if pack & ~sum(values):
        counts.append(f"any {'other ' * bool(counts)}card {LEAST_IN_PRIME}")
    return f"A prime adds up a side's best card of each suit, and counts {listed(counts, 'and')}."


def _sweeping(game: Definition) -> str:
    unable = [_ranks(game.clearers & game.cards)]
    if not game.last_card_sweeps:
        unable += [
            "the round's last card" if game.last_deal_sweeps else "any card of the last deal"
        ]
    makers = " or ".join(filter(None, unable))
    unless = makers and f", unless it is made by {makers}"
    return f"A sweep is a capture that empties the table{unless}."


def _nouns(cards: int, pack: int, *, plural: bool = False) -> list[str]:
    return nouns_of(cards, ALL_CARDS, pack, plural=plural)


def _ranks(cards: int) -> str:
    """The ranks of these cards, as in `a jack or queen`."""
    words = listed([noun for rank in RANK_NAMES for noun in _nouns(SETS[rank], cards)], "or")
    return words and f"{'an' if words[0] in 'ae' else 'a'} {words}"
