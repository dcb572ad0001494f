"""The rules once more, slowly and obviously, sharing no code with the engine."""

TWO_OF_CLUBS, SEVEN_OF_DIAMONDS, TEN_OF_DIAMONDS = 4, 25, 37
ACE, TEN, JACK, QUEEN, KING = 0, 9, 10, 11, 12
PRIME_VALUES = {7: 21, 6: 18, 1: 16, 5: 15, 4: 14, 3: 13, 2: 12}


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
    table = sorted(table)
    numbers = [other for other in table if value(other)]
    equals = [(other,) for other in of_rank(card // 4, table)]
    if variant == "pasur" and card // 4 == JACK:
        taken = (*numbers, *of_rank(JACK, table))
        return [taken] if taken else []
    if value(card) is None or (equals and variant in ("scopa", "scopone")):
        return equals
    total = {"escoba": 15, "pasur": 11}.get(variant)
    return sums(numbers, total - value(card) if total else value(card))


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
    if variant == "pasur":
        return not of_rank(JACK, table) and all(len(of_rank(r, table)) < 3 for r in (QUEEN, KING))
    return variant not in ("scopa", "scopone") or len(of_rank(TEN, table)) < 3


def best_of_each_suit(pile):
    return [
        max((PRIME_VALUES.get(value(c), 10) for c in of_suit(suit, pile)), default=0)
        for suit in range(4)
    ]


def prime(pile):
    return sum(best_of_each_suit(pile)) * all(best_of_each_suit(pile))


def round_points(piles, variant="osprey"):
    """Without sweeps."""

    def leads(pile, count):
        return count(pile) > max(count(other) for other in piles if other is not pile)

    def points(pile):
        has_clubs = leads(pile, lambda cards: len(of_suit(0, cards)))
        if variant in ("osprey", "mini"):
            has_most = len(pile) == max(map(len, piles)) > 0
            bonuses = (TWO_OF_CLUBS in pile) + (TEN_OF_DIAMONDS in pile)
            return has_most + leads(pile, len) + has_clubs + bonuses
        if variant == "pasur":
            bonuses = 2 * (TWO_OF_CLUBS in pile) + 3 * (TEN_OF_DIAMONDS in pile)
            return 7 * has_clubs + bonuses + len(of_rank(ACE, pile) + of_rank(JACK, pile))
        has_diamonds = leads(pile, lambda cards: len(of_suit(1, cards)))
        return leads(pile, len) + has_diamonds + (SEVEN_OF_DIAMONDS in pile) + leads(pile, prime)

    return [points(pile) for pile in piles]


class Referee:
    def __init__(self, rules, decks, dealer):
        self.rules, self.decks, self.dealer = rules, decks, dealer
        self.sides = rules.teams or rules.players
        self.points, self.round, self.is_over = [0] * self.sides, 0, False
        self.start_round()

    def start_round(self):
        rules, self.pack = self.rules, list(self.decks[self.round])
        assert sorted(self.pack) == list(rules.cards)
        self.piles, self.sweeps = [[] for _ in range(rules.players)], [0] * self.sides
        self.last_capturer, self.history = None, []
        self.deal()
        self.table = [self.pack.pop(0) for _ in range(rules.table_size)]
        assert is_fit(self.table, rules.variant)
        if rules.variant == "escoba" and (total := sum(map(value, self.table))) in (15, 30):
            self.piles[self.dealer], self.table, self.last_capturer = self.table, [], self.dealer
            self.sweeps[self.dealer % self.sides] = total // 15 if rules.sweep else 0

    def deal(self):
        players = self.rules.players
        self.hands = [[] for _ in range(players)]
        self.barred = [set() for _ in range(players)]
        for count in range(min(self.rules.hand_size * players, len(self.pack))):
            self.hands[(self.dealer + 1 + count) % players].append(self.pack.pop(0))
        self.seat = (self.dealer + 1) % players

    def moves(self):
        return moves(self.hands[self.seat], self.table, self.rules.capture, self.rules.variant)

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
                takers = (
                    c for c in self.rules.cards if captures(c, self.table, self.rules.variant)
                )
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
        if self.rules.variant == "pasur" and (card // 4 == JACK or not self.pack):
            return False
        return bool(self.rules.sweep and not self.table and (self.pack or any(self.hands)))

    def end_round(self):
        if self.last_capturer is not None:
            self.piles[self.last_capturer] += self.table
            self.table = []
        pooled = [
            [c for pile in self.piles[side :: self.sides] for c in pile]
            for side in range(self.sides)
        ]
        for side, won in enumerate(round_points(pooled, self.rules.variant)):
            self.points[side] += won + self.rules.sweep * self.sweeps[side]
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
