"""The rules once more, slowly and obviously, sharing no code with the engine."""

from itertools import combinations

TWO_OF_CLUBS, TEN_OF_DIAMONDS = 4, 37


def value(card):
    return card // 4 + 1 if card < 40 else None


def sums(cards, total):
    if total == 0:
        return [()]
    return [
        (card, *rest)
        for place, card in enumerate(cards)
        if value(card) <= total
        for rest in sums(cards[place + 1 :], total - value(card))
    ]


def captures(card, table):
    if value(card) is None:
        return [group for group in combinations(sorted(table), 1) if group[0] // 4 == card // 4]
    return sums(sorted(other for other in table if value(other)), value(card))


def moves(hand, table, capture):
    takes = [(card, group) for card in hand for group in captures(card, table)]
    may_lay = {
        "forced": lambda card: not takes,
        "played": lambda card: not captures(card, table),
        "optional": lambda card: True,
    }[capture]
    lays = [(card, ()) for card in hand if may_lay(card)]
    return sorted(takes + lays, key=lambda move: (move[0], move[1][::-1]))


def round_points(piles):
    cards = [len(pile) for pile in piles]
    clubs = [sum(card % 4 == 0 for card in pile) for pile in piles]
    points = [(TWO_OF_CLUBS in pile) + (TEN_OF_DIAMONDS in pile) for pile in piles]
    for side in range(len(piles)):
        if cards[side] == max(cards) > 0:
            points[side] += 2 if cards.count(max(cards)) == 1 else 1
        if clubs[side] == max(clubs) and clubs.count(max(clubs)) == 1:
            points[side] += 1
    return points


class Referee:
    def __init__(self, rules, decks, dealer):
        self.rules, self.decks, self.dealer = rules, decks, dealer
        self.sides = rules.teams or rules.players
        self.points, self.round, self.is_over = [0] * self.sides, 0, False
        self.start_round()

    def start_round(self):
        self.pack = list(self.decks[self.round])
        self.piles = [[] for _ in range(self.rules.players)]
        self.last_capturer, self.history = None, []
        self.deal()
        self.table = [self.pack.pop(0) for _ in range(4)]

    def deal(self):
        players = self.rules.players
        self.hands = [[] for _ in range(players)]
        self.barred = [set() for _ in range(players)]
        for count in range(min(4 * players, len(self.pack))):
            self.hands[(self.dealer + 1 + count) % players].append(self.pack.pop(0))
        self.seat = (self.dealer + 1) % players

    def moves(self):
        return moves(self.hands[self.seat], self.table, self.rules.capture)

    def play(self, card, group):
        self.hands[self.seat].remove(card)
        self.history.append((card, group))
        if group:
            self.table = [other for other in self.table if other not in group]
            self.piles[self.seat] += [card, *group]
            self.last_capturer = self.seat
        else:
            if self.rules.capture == "forced":
                self.barred[self.seat] |= {r for r in range(13) if captures(4 * r, self.table)}
            self.table.append(card)
        self.seat = (self.seat + 1) % self.rules.players
        if any(self.hands):
            return
        if self.pack:
            self.deal()
        else:
            self.end_round()

    def end_round(self):
        if self.last_capturer is not None:
            self.piles[self.last_capturer] += self.table
            self.table = []
        pooled = [
            [c for pile in self.piles[side :: self.sides] for c in pile]
            for side in range(self.sides)
        ]
        self.points = [
            old + new for old, new in zip(self.points, round_points(pooled), strict=True)
        ]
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
