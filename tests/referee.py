"""The rules once more, slowly and obviously, sharing no code with the engine.

A `variant` is the name of a built-in game, or a definition as a user writes it.
"""

import functools

TWO_OF_CLUBS, SEVEN_OF_DIAMONDS, TEN_OF_DIAMONDS = 4, 25, 37
PRIME_VALUES = {7: 21, 6: 18, 1: 16, 5: 15, 4: 14, 3: 13, 2: 12}
RANKS = ["A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K"]
SUITS = ["c", "d", "h", "s"]

# `cards_that_exist` is no key of a user's definition, which gets it from its base.
OSPREY = {
    "cards_that_exist": 52,
    "cards": "all",
    "hand_size": 4,
    "table_size": 4,
    "capture": "forced",
    "sweep": 0,
    "players": 2,
    "teams": None,
    "total": 0,
    "equal_first": False,
    "fewest_cards": False,
    "clearers": "",
    "last_card_sweeps": False,
    "last_deal_sweeps": True,
    "opening_sweeps": 0,
    "table_limits": {},
    "score": {
        "cards": {"most": "all", "points": 2, "tie": 1},
        "clubs": {"most": "c"},
        "2c": {"each": "2c"},
        "10d": {"each": "10d"},
    },
}
MINI = OSPREY | {
    "cards": "Ac Ad 2c 2d 3c 3d 4c 4d 5c 5d",
    "hand_size": 2,
    "table_size": 2,
    "capture": "played",
}
SCOPA = OSPREY | {
    "cards_that_exist": 40,
    "hand_size": 3,
    "capture": "played",
    "sweep": 1,
    "equal_first": True,
    "table_limits": {"10": 2},
    "score": {
        "cards": {"most": "all"},
        "diamonds": {"most": "d"},
        "7d": {"each": "7d"},
        "prime": {"prime": 4},
    },
}
SCOPONE = SCOPA | {"hand_size": 9, "players": 4, "teams": 2}
ESCOBA = SCOPA | {"total": 15, "equal_first": False, "opening_sweeps": 2, "table_limits": {}}
PASUR = OSPREY | {
    "capture": "played",
    "sweep": 5,
    "total": 11,
    "clearers": "J",
    "last_deal_sweeps": False,
    "table_limits": {"J": 0, "Q": 2, "K": 2},
    "score": {
        "clubs": {"most": "c", "points": 7},
        "10d": {"each": "10d", "points": 3},
        "2c": {"each": "2c", "points": 2},
        "aces": {"each": "A"},
        "jacks": {"each": "J"},
    },
}
BUILT_IN = {
    "osprey": OSPREY,
    "mini": MINI,
    "scopa": SCOPA,
    "scopone": SCOPONE,
    "escoba": ESCOBA,
    "pasur": PASUR,
}


def in_full(variant):
    """The definition with every key, those that it leaves out being its base's."""
    if isinstance(variant, str):
        return BUILT_IN[variant]
    base = BUILT_IN[variant.get("base", "osprey")]
    no_teams = {"teams": None} if "players" in variant else {}
    score = {**base["score"], **variant.get("score", {})}
    score = {name: item for name, item in score.items() if item is not False}
    return {**base, **no_teams, **variant, "score": score}


def settings(variant):
    """The usual settings, under the names and in the form that `Rules` has them."""
    game = in_full(variant)
    words = game["cards"]
    if not isinstance(words, str):
        words = " ".join(word if isinstance(word, str) else name_of(word) for word in words)
    cards = tuple(sorted(of_set(words, range(game["cards_that_exist"]))))
    others = ("hand_size", "table_size", "capture", "sweep", "players", "teams")
    return {"cards": cards} | {name: game[name] for name in others}


def name_of(card):
    return RANKS[card // 4] + SUITS[card % 4]


def words_for(card):
    return [name_of(card), RANKS[card // 4], SUITS[card % 4], "all"]


@functools.cache
def named_by(words):
    return frozenset(card for card in range(52) if {*words_for(card)} & {*words.split()})


def of_set(words, cards):
    return [card for card in cards if card in named_by(words)]


def value(card):
    return card // 4 + 1 if card < 40 else None


def of_rank(rank, cards):
    return [card for card in cards if card // 4 == rank]


def of_suit(suit, cards):
    return [card for card in cards if card % 4 == suit]


def sums(cards, total):
    if total == 0:
        return [()]
    return [
        (card, *rest)
        for place, card in enumerate(cards)
        if value(card) <= total
        for rest in sums(cards[place + 1 :], total - value(card))
    ]


def captures(card, table, variant="osprey"):
    game, table = in_full(variant), sorted(table)
    clearers = named_by(game["clearers"])
    equals = [(other,) for other in of_rank(card // 4, table)]
    if equals and game["equal_first"]:
        return equals
    if card in clearers:
        taken = tuple(other for other in table if value(other) or other in clearers)
        return [taken] if taken else []
    if value(card) is None:
        return equals
    numbers = [other for other in table if value(other)]
    groups = sums(numbers, game["total"] - value(card) if game["total"] else value(card))
    if groups and game["fewest_cards"]:
        fewest = min(map(len, groups))
        return [group for group in groups if len(group) == fewest]
    return groups


def moves(hand, table, capture, variant="osprey"):
    takes = [(card, group) for card in hand for group in captures(card, table, variant)]
    may_lay = {
        "forced": lambda card: not takes,
        "played": lambda card: not captures(card, table, variant),
        "optional": lambda card: True,
    }[capture]
    lays = [(card, ()) for card in hand if may_lay(card)]
    return sorted(takes + lays, key=lambda move: (move[0], move[1][::-1]))


def is_fit(table, variant):
    limits = in_full(variant)["table_limits"]
    return all(len(of_set(words, table)) <= limit for words, limit in limits.items())


def opening_sweeps(table, variant):
    """How many sweeps a first table is for the dealer, who takes it unless that is none."""
    game = in_full(variant)
    if all(map(value, table)):
        for count in range(1, game["opening_sweeps"] + 1):
            if sum(map(value, table)) == count * game["total"]:
                return count
    return 0


def best_of_each_suit(pile):
    return [
        max((PRIME_VALUES.get(value(c), 10) for c in of_suit(suit, pile)), default=0)
        for suit in range(4)
    ]


def prime(pile, suits):
    bests = [best for best in best_of_each_suit(pile) if best]
    return sum(bests) if len(bests) >= suits else 0


def run_length(words, pile):
    held = [bool(of_set(word, pile)) for word in words.split()]
    return [*held, False].index(False)


def item_points(item, piles):
    points = item.get("points", 1)
    if "each" in item:
        return [points * len(of_set(item["each"], pile)) for pile in piles]
    if "run" in item:
        lengths = [run_length(item["run"], pile) for pile in piles]
        return [points * length if length >= item.get("least", 1) else 0 for length in lengths]
    if "prime" in item:
        primes = [prime(pile, item["prime"]) for pile in piles]
        return [
            points if 0 < own == max(primes) and primes.count(own) == 1 else 0 for own in primes
        ]
    counts = [
        (len(of_set(item["most"], pile)), len(of_set(item.get("then", ""), pile))) for pile in piles
    ]
    best = max(counts)
    won = points if counts.count(best) == 1 else item.get("tie", 0)
    return [won if own == best and own[0] > 0 else 0 for own in counts]


def points_by_item(piles, variant="osprey"):
    """Each side's points under each item's name, without sweeps. It has items that cannot score."""
    return {name: item_points(item, piles) for name, item in in_full(variant)["score"].items()}


def round_points(piles, variant="osprey"):
    """Without sweeps."""
    items = points_by_item(piles, variant).values()
    return [sum(points[side] for points in items) for side in range(len(piles))]


class Referee:
    """One game. `sheet` has the sides' points by item, and for sweeps, in the last round to end."""

    def __init__(self, rules, decks, dealer, definition=None):
        self.variant = rules.variant if definition is None else definition
        self.rules, self.decks, self.dealer = rules, decks, dealer
        self.sides = rules.teams or rules.players
        self.points, self.round, self.is_over = [0] * self.sides, 0, False
        self.sheet = None
        self.start_round()

    def start_round(self):
        rules, self.pack = self.rules, list(self.decks[self.round])
        assert sorted(self.pack) == list(rules.cards)
        self.piles, self.sweeps = [[] for _ in range(rules.players)], [0] * self.sides
        self.last_capturer, self.history = None, []
        self.deal()
        self.table = [self.pack.pop(0) for _ in range(rules.table_size)]
        assert is_fit(self.table, self.variant)
        if sweeps := opening_sweeps(self.table, self.variant):
            self.piles[self.dealer], self.table, self.last_capturer = self.table, [], self.dealer
            self.sweeps[self.dealer % self.sides] = sweeps if rules.sweep else 0

    def deal(self):
        players = self.rules.players
        self.hands = [[] for _ in range(players)]
        self.barred = [set() for _ in range(players)]
        for count in range(min(self.rules.hand_size * players, len(self.pack))):
            self.hands[(self.dealer + 1 + count) % players].append(self.pack.pop(0))
        self.seat = (self.dealer + 1) % players

    def moves(self):
        return moves(self.hands[self.seat], self.table, self.rules.capture, self.variant)

    def play(self, card, group):
        self.hands[self.seat].remove(card)
        self.history.append((card, group))
        if group:
            self.table = [other for other in self.table if other not in group]
            self.piles[self.seat] += [card, *group]
            self.last_capturer = self.seat
            self.sweeps[self.seat % self.sides] += self.is_sweep(card)
        else:
            if self.rules.capture == "forced":
                takers = (c for c in self.rules.cards if captures(c, self.table, self.variant))
                self.barred[self.seat] |= {taker // 4 for taker in takers}
            self.table.append(card)
        self.seat = (self.seat + 1) % self.rules.players
        if any(self.hands):
            return
        if self.pack:
            self.deal()
        else:
            self.end_round()

    def is_sweep(self, card):
        game = in_full(self.variant)
        if self.table or not self.rules.sweep or card in named_by(game["clearers"]):
            return False
        if self.pack:
            return True
        return game["last_deal_sweeps"] and (any(self.hands) or game["last_card_sweeps"])

    def end_round(self):
        if self.last_capturer is not None:
            self.piles[self.last_capturer] += self.table
            self.table = []
        pooled = [
            [c for pile in self.piles[side :: self.sides] for c in pile]
            for side in range(self.sides)
        ]
        self.sheet = points_by_item(pooled, self.variant)
        self.sheet["sweeps"] = [self.rules.sweep * sweeps for sweeps in self.sweeps]
        for side in range(self.sides):
            self.points[side] += sum(points[side] for points in self.sheet.values())
        best = max(self.points)
        if self.rules.target:
            has_winner = best >= self.rules.target and self.points.count(best) == 1
            self.is_over = has_winner or self.round + 1 == 1000
        else:
            self.is_over = self.round + 1 == self.rules.rounds
        if not self.is_over:
            self.round += 1
            self.dealer = (self.dealer + 1) % self.rules.players
            self.start_round()

    def scores(self):
        best = max(self.points)
        return [(points == best) / self.points.count(best) for points in self.points]
