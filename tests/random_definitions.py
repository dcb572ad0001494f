"""Seeded random definitions of games, which are valid by checks that use only the referee."""

import random

from tests import referee
from tests.referee import RANKS, SUITS, name_of, of_set

CAPTURES = ["forced", "played", "optional"]
SEATS = [(2, None), (3, None), (4, None), (4, 2), (5, None), (6, None), (6, 2), (6, 3)]
NEW_ITEMS = ["napola", "sevens", "coins", "court", "ladder", "bonus", "honours", "extra"]
MOST_ITEMS, MOST_POINTS = 8, 1000


def random_definition(seed, small=False):
    """A definition in JSON's values, and further keyword arguments for `Rules`.

    A `small` game has 6 to 8 cards, two players, hands of 1 or 2 and one round.
    """
    rng = random.Random(seed)
    base = rng.choice([*referee.BUILT_IN, "osprey", "pasur"])
    start = {} if base == "osprey" and rng.random() < 0.5 else {"base": base}
    start |= rules_of_play(rng, referee.BUILT_IN[base])
    # Few first tables add up to the total, unless the pack and the table are chosen for it.
    must_open = referee.in_full(start)["opening_sweeps"] and rng.random() < 0.7
    while True:
        definition = start | usual_settings(rng, start, small)
        settings = {"players": 2, "teams": None, "rounds": 1}
        if not small:
            settings = settings_for(rng, definition)
        usual = referee.settings(definition)
        if must_open and not often_opens(rng, definition, usual | settings):
            continue
        definition |= rules_about_cards(rng, definition)
        if all(is_playable(rng, definition, each) for each in (usual, usual | settings)):
            return definition, settings


def some_of(rng, share, **values):
    return {name: value for name, value in values.items() if rng.random() < share}


def rules_of_play(rng, base):
    """The keys that name no card, with those that would conflict switched off."""
    keys = some_of(
        rng,
        0.6,
        total=rng.choice([0, 0, 0, 11, 12, 13, 14, 15]),
        equal_first=rng.random() < 0.7,
        fewest_cards=rng.random() < 0.6,
        last_card_sweeps=rng.random() < 0.7,
        last_deal_sweeps=rng.random() < 0.6,
        opening_sweeps=rng.choice([0, 1, 1, 2, 2]),
    )
    game = base | keys
    if game["total"] and game["equal_first"]:
        keys["equal_first"] = False
    if not game["total"] and game["opening_sweeps"]:
        keys["opening_sweeps"] = 0
    if game["last_card_sweeps"] and not game["last_deal_sweeps"]:
        keys |= rng.choice([{"last_card_sweeps": False}, {"last_deal_sweeps": True}])
    return keys


def random_pack(rng, definition, size):
    """Cards of a few ranks, of a few suits or of any kind."""
    cards = list(range(referee.in_full(definition)["cards_that_exist"]))
    rng.shuffle(cards)
    ranks, suits = rng.sample(range(13), 13), rng.sample(range(4), 4)
    kind = rng.choice(["ranks", "low ranks", "suits", "any"])
    if kind == "ranks":
        cards.sort(key=lambda card: ranks[card // 4])
    elif kind == "low ranks":
        cards.sort(key=lambda card: card // 20)
    elif kind == "suits":
        cards.sort(key=lambda card: suits[card % 4])
    return sorted(cards[:size])


def random_sizes(rng, definition, pack, players):
    """The sizes of a hand and a table, within the pack if it has a card for each player."""
    has_opening = referee.in_full(definition)["opening_sweeps"]
    table_size = rng.randint(2, 4) if has_opening and rng.random() < 0.85 else rng.randint(0, 8)
    table_size = max(min(table_size, len(pack) - players), 0)
    most = min(max((len(pack) - table_size) // players, 1), 10)
    hand_size = most if rng.random() < 0.2 else rng.randint(1, most)
    return {"hand_size": hand_size, "table_size": table_size}


def usual_settings(rng, definition, small):
    keys = some_of(rng, 0.6, capture=rng.choice(CAPTURES), sweep=rng.choice([0, 1, 1, 2, 5, 10]))
    keys |= some_of(rng, 0.3, title=f"Game {rng.randrange(1000)}", usual_target=rng.randint(1, 99))
    if small or rng.random() < 0.55:
        size = rng.randint(6, 8) if small else rng.randint(6, rng.choice([16, 51]))
        pack = random_pack(rng, definition, size)
        keys["cards"] = pack if rng.random() < 0.2 else " ".join(map(name_of, pack))
    if small:
        hand_size = rng.randint(1, 2)
        table_size = rng.randint(0, min(size - 2 * hand_size, 4))
        return keys | {"players": 2, "hand_size": hand_size, "table_size": table_size}
    if rng.random() < 0.3:
        players, teams = rng.choice(SEATS)
        keys |= {"players": players} | ({"teams": teams} if teams else {})
    usual = referee.settings(definition | keys)
    sizes = random_sizes(rng, definition, usual["cards"], usual["players"])
    return keys | some_of(rng, 0.8, **sizes)


def random_set(rng, pack):
    """Words that each name a card of the pack, and may name the same ones."""
    cards = rng.choices(pack, k=rng.choice([1, 1, 2, 3]))
    words = [rng.choices(referee.words_for(card), [3, 5, 4, 1])[0] for card in cards]
    return " ".join(dict.fromkeys(words))


def random_clearers(rng, pack):
    ranks = [rank for rank in RANKS if of_set(rank, pack)]
    faces = [rank for rank in ranks if rank in ("J", "Q", "K")]
    chosen = rng.sample(ranks, min(rng.choice([0, 1, 1, 1, 2, 3]), len(ranks)))
    if faces and rng.random() < 0.4:
        chosen[:1] = [rng.choice(faces)]
    return " ".join(dict.fromkeys(chosen))


def random_limits(rng, pack):
    """Limits on sets around two cards, so that the sets often overlap."""
    cards = rng.sample(pack, 2)
    limits = {random_set(rng, cards): rng.randint(0, 3) for _ in range(rng.randint(0, 3))}
    return {words: limit for words, limit in limits.items() if "all" not in words}


def random_item(rng, pack):
    kind = rng.choice(["most", "most", "each", "prime", "run"])
    points = rng.choice([1, 2, 2, 3, 3, 5, 7, rng.randint(8, 99), 100])
    item = some_of(rng, 0.6, points=points)
    if kind == "each":
        return {"each": random_set(rng, pack)} | item
    if kind == "prime":
        suits = [suit for suit in SUITS if of_set(suit, pack)]
        return {"prime": rng.randint(1, len(suits))} | item
    if kind == "run":
        run = rng.sample(pack, min(rng.randint(1, rng.choice([4, 13])), len(pack)))
        least = rng.randint(1, min(len(run), rng.choice([3, 13])))
        return {"run": " ".join(map(name_of, run))} | some_of(rng, 0.6, least=least) | item
    tie = rng.choice([0, 1, 1, 2, rng.randint(0, 100)])
    item |= some_of(rng, 0.5, then=random_set(rng, pack), tie=tie)
    return {"most": random_set(rng, pack)} | item


def random_score(rng, inherited, pack):
    """Drop some of the base's items, replace some, and add others."""
    score = {}
    for name in inherited:
        if rng.random() < 0.45:
            score[name] = False if rng.random() < 0.6 else random_item(rng, pack)
    room = MOST_ITEMS - sum(score.get(name) is not False for name in inherited)
    for name in rng.sample(NEW_ITEMS, min(rng.randint(0, 6), room)):
        score[name] = random_item(rng, pack)
    return score


def rules_about_cards(rng, definition):
    pack, inherited = referee.settings(definition)["cards"], referee.in_full(definition)["score"]
    keys = some_of(
        rng, 0.55, clearers=random_clearers(rng, pack), table_limits=random_limits(rng, pack)
    )
    return keys | some_of(rng, 0.9, score=random_score(rng, inherited, pack))


def settings_for(rng, definition):
    """The seats and the length, with house rules now and then, and where the deal needs them."""
    usual = referee.settings(definition)
    players, teams = rng.choice([(2, None), *SEATS])
    settings = {"players": players, "teams": teams, "rounds": rng.choice([1, 1, 2, 3])}
    settings |= some_of(rng, 0.1, capture=rng.choice(CAPTURES), sweep=rng.randint(0, 10))
    settings |= some_of(rng, 0.1, cards=random_pack(rng, definition, rng.randint(8, 52)))
    played = usual | settings
    if not covers_the_deal(played) or rng.random() < 0.1:
        settings |= random_sizes(rng, definition, played["cards"], players)
    return settings


def covers_the_deal(settings):
    dealt = settings["players"] * settings["hand_size"] + settings["table_size"]
    return dealt <= len(settings["cards"])


def most_points(item, pack):
    points = max(item.get("points", 1), item.get("tie", 0))
    if "each" in item:
        return points * len(of_set(item["each"], pack))
    return points * len(item["run"].split()) if "run" in item else points


def is_playable(rng, definition, settings):
    """Whether the pack covers the deal, something scores but not too much, and tables are fit."""
    pack, items = settings["cards"], referee.in_full(definition)["score"].values()
    if not covers_the_deal(settings) or not referee.round_points([pack, []], definition)[0]:
        return False
    if sum(most_points(item, pack) for item in items) > MOST_POINTS:
        return False
    # One table in 50 must be fit. Asking for one in 10 leaves room for the error of the sample.
    return sum(referee.is_fit(t, definition) for t in random_tables(rng, settings, 200)) >= 20


def often_opens(rng, definition, settings):
    """Whether about one first table in ten, or more, gives the dealer the most sweeps it can."""
    most = referee.in_full(definition)["opening_sweeps"]
    tables = random_tables(rng, settings, 50) if covers_the_deal(settings) else []
    return sum(referee.opening_sweeps(table, definition) == most for table in tables) >= 7


def random_tables(rng, settings, count):
    return [rng.sample(settings["cards"], settings["table_size"]) for _ in range(count)]
