"""What each feature of a move means, worked out slowly from the referee's rules."""

import itertools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tests import referee

PACK = set(range(52))
CLUBS, DIAMONDS = set(range(0, 52, 4)), set(range(1, 52, 4))
ACES, SIXES, SEVENS, JACKS = (set(range(4 * rank, 4 * rank + 4)) for rank in (0, 5, 6, 10))
TWO, SEVEN, TEN = {referee.TWO_OF_CLUBS}, {referee.SEVEN_OF_DIAMONDS}, {referee.TEN_OF_DIAMONDS}


class Scoring(NamedTuple):
    suit: set
    bonuses: tuple
    worths: list
    point_worth: int
    sure: list  # Cards, and the points for each.
    races: list  # Cards or "prime", the points for the lead, and perhaps cards that break a tie.
    runs: tuple = ()  # The cards in order, the points for each, and the least that score.


OSPREY = Scoring(
    CLUBS,
    (TWO, TEN),
    [(PACK, 5), (CLUBS, 6), (TWO | TEN, 25)],
    25,
    [(TWO | TEN, 1)],
    [(PACK, 2), (CLUBS, 1)],
)
SCOPA = Scoring(
    DIAMONDS,
    (SEVEN, SEVENS),
    [(PACK, 3), (DIAMONDS, 6), (SEVEN, 25), (SEVENS, 9), (SIXES | ACES, 3)],
    25,
    [(SEVEN, 1)],
    [(PACK, 1), (DIAMONDS, 1), ("prime", 1)],
)
PASUR = Scoring(
    CLUBS,
    (TWO, TEN),
    [(PACK, 1), (CLUBS, 12), (TEN, 30), (TWO, 20), (ACES | JACKS, 10)],
    10,
    [(TEN, 3), (TWO, 2), (ACES | JACKS, 1)],
    [(CLUBS, 7)],
)


def derived_scoring(rules):
    """By the rule in docs/own-games.md, for a game whose worths need no scaling down."""
    game, pack = referee.in_full(rules.variant), set(rules.cards)
    shares, small, sure, races, runs = [], [], [], [], []

    def cards_of(words):
        return set(referee.of_set(words, pack))

    for item in game["score"].values():
        points, first = item["points"], len(shares)
        if "each" in item:
            sure.append((cards_of(item["each"]), points))
            shares.append(sure[-1])
        elif "prime" in item:
            races.append(("prime", points))
            shares += [(SEVENS, 0.36 * points), (SIXES | ACES, 0.12 * points)]
        elif "most" in item:
            own, then = cards_of(item["most"]), cards_of(item.get("then", ""))
            races.append((PACK if own == pack else own, points, then))
            shares.append((own, 0.75 * points / len(own) ** 0.5))
            shares.append((then, 0.25 * points / (len(then) or 1) ** 0.5))
        else:
            order, least = [min(cards_of(card)) for card in item["run"].split()], item["least"]
            runs.append((order, points, least))
            shares.append((set(order[:least]), 0))
            for card in order:
                others = [each for each in order if each != card]
                piles = [
                    {*some} for n in range(len(order)) for some in itertools.combinations(others, n)
                ]
                gains = [
                    run_points(runs[-1], pile | {card}) - run_points(runs[-1], pile)
                    for pile in piles
                ]
                shares.append(({card}, np.mean(gains)))
        each = points * least / 2 ** (least - 1) if "run" in item else shares[first][1]
        small += [(each, shares[first][0])] * (len(shares[first][0]) <= 13)
    suit = max((race[0] for race in races if race[0] not in (PACK, "prime")), key=len)
    bonuses = [
        cards
        for _, cards in sorted(small, key=lambda pair: (-pair[0], -len(pair[1])))
        if cards != suit
    ]
    worths = [({card}, max(round(25 * weighted([card], shares)), 1)) for card in pack]
    return Scoring(suit, tuple(bonuses[:2]), worths, 25, sure, races, runs)


def run_points(run, pile):
    order, points, least = run
    length = len([*itertools.takewhile(pile.__contains__, order)])
    return points * length * (length >= least)


def by_rank(cards):
    return np.bincount([card // 4 for card in cards], minlength=13).astype(float)


def chance_of_any(cards, pool, held):
    held = min(max(held, 0), len(pool))
    return 1 - math.comb(len(pool - cards), held) / math.comb(len(pool), held)


def weighted(cards, layers):
    return sum(weight * len(own & set(cards)) for own, weight in layers)


def prime_sum(cards):
    return sum(referee.best_of_each_suit(cards))


def lead_of(counts, side):
    return counts[side] - max(np.delete(counts, side))


class Slow:
    """The features of one view's moves."""

    def __init__(self, view):
        self.view, self.rules = view, (rules := view.rules)
        self.game = referee.in_full(rules.variant)
        self.scoring = {"osprey": OSPREY, "mini": OSPREY, "pasur": PASUR}.get(rules.variant, SCOPA)
        if not isinstance(rules.variant, str):
            self.scoring = derived_scoring(rules)
        total = weighted(PACK, self.scoring.sure) + sum(race[1] for race in self.scoring.races)
        total += sum(run_points(run, PACK) for run in self.scoring.runs)
        self.scale = (total + 2 * rules.sweep) / 5
        self.side, self.following = view.seat % rules.sides, (view.seat + 1) % rules.sides
        self.unseen = set(rules.cards).difference(view.hand, view.table, *view.piles)
        # The cards that the next seat may hold, and how many it will.
        seat = (view.seat + 1) % rules.players
        self.pool, self.held = (
            self.unseen,
            min(rules.hand_size, math.ceil(view.pack_size / rules.players)),
        )
        if view.hand_sizes[seat]:
            self.pool = {c for c in self.unseen if c // 4 not in view.barred_ranks[seat]}
            self.held = view.hand_sizes[seat]

    def captures(self, card, table):
        return referee.captures(card, table, self.rules.variant)

    def sweep_points(self, ahead):
        rules, turn = self.rules, self.view.turn + ahead
        deals = range(0, rules.turns, rules.players * rules.hand_size)
        end = rules.turns - (not self.game["last_card_sweeps"])
        return rules.sweep * (turn < (end if self.game["last_deal_sweeps"] else deals[-1]))

    def sweeps(self, card, table):
        clears = card in referee.named_by(self.game["clearers"])
        return not clears and any(set(group) == table for group in self.captures(card, table))

    def best_capture(self, hand, table, ahead):
        """Its worth, and the cards won, played card included. Higher ids settle ties."""
        options = [(0, [])]
        for card in hand:
            for group in self.captures(card, table):
                is_sweep = set(group) == table and self.sweeps(card, table)
                bonus = is_sweep * self.sweep_points(ahead) * self.scoring.point_worth
                won = sorted({card, *group}, reverse=True)
                options.append((weighted(won, self.scoring.worths) + bonus, won))
        return max(options)

    def capturers(self, cards, table):
        return {card for card in cards if self.captures(card, table)}

    def takers(self, cards, laid, table):
        """Those of the cards that could capture this one, if it were laid."""
        return {
            c for c in cards if any(laid in group for group in self.captures(c, table | {laid}))
        }

    def summary(self, cards):
        counts = 0.4 * min(len(cards), 12), 0.7 * min(len(self.scoring.suit & set(cards)), 6)
        return np.array([*counts, *(len(each & set(cards)) for each in self.scoring.bonuses)])

    def of_position(self):
        view, rules, unseen = self.view, self.rules, self.unseen
        to_come = (rules.rounds or 0) - view.round - 1
        if rules.target:
            to_come = max((rules.target - max(view.points)) * rules.sides / (5 * self.scale) - 1, 0)
        lead = lead_of(view.points, self.side) / self.scale
        return {
            "crowd": (rules.players - 2) / 2,
            "has_rivals": rules.sides > 2,
            "has_partner": rules.teams is not None,
            "may_lay_others": rules.capture != "forced",
            "may_lay_any": rules.capture == "optional",
            "pack": view.pack_size / 32,
            "is_last_deal": view.pack_size == 0,
            "is_next_to_last_deal": 0 < view.pack_size <= rules.hand_size * rules.players,
            "lateness": (view.seat - view.dealer - 1) % rules.players / (rules.players - 1),
            "cards_kept": np.arange(4) == min(len(view.hand) - 1, 3),
            "patience": to_come / (to_come + 1),
            "points_lead": 2 * lead / math.sqrt(lead**2 + 20 * (to_come + 1)),
            "unseen": [
                len(unseen) / 32,
                len(unseen & self.scoring.suit) / 8,
                *self.summary(unseen)[2:],
            ],
            "unseen_ranks": by_rank(unseen) / 3,
            "total": self.game["total"] / 15,
            "equal_first": self.game["equal_first"] or self.game["fewest_cards"],
            "has_clearers": bool(self.game["clearers"]),
            "deal_size": rules.hand_size / 4,
            "hand_count": (len(view.hand) - 1) / 4,
            "next_sweep": self.sweep_points(1) / self.scale,
            "unseen_points": weighted(unseen, self.scoring.sure) / self.scale,
        }

    def of_cards(self, move, won, hand, table):
        view = self.view
        taker = view.seat if move.captured else view.last_capturer
        is_decisive = view.pack_size == 0 and taker is not None
        return {
            "won": self.summary(won),
            "table": self.summary(table),
            "hand": self.summary(hand),
            "table_ranks": 0.7 * by_rank(table),
            "hand_ranks": 0.7 * by_rank(hand),
            "is_table_empty": not table,
            "hand_pairs": len(hand) - np.count_nonzero(by_rank(hand)),
            "hand_faces": 0.5 * sum(card >= 40 for card in hand),
            "hand_unmatched": 0.5 * sum(not by_rank(self.pool)[card // 4] for card in hand),
            "holds_last_capture": is_decisive
            and (-1 if (taker - view.seat) % self.rules.sides else 1),
            "table_sum": min(sum(referee.value(card) or 0 for card in table) / 15, 8),
            "sure_points": [
                weighted(each, self.scoring.sure) / self.scale for each in (won, table, hand)
            ],
        }

    def of_replies(self, hand, table):
        """Means over every hand that the next seat can hold, if it makes its best capture."""
        pool, held, out, shares = self.pool, self.held, defaultdict(float), defaultdict(float)
        prizes = {card: self.best_capture([card], table, 1) for card in pool}
        feeders = {c for c in pool if not prizes[c][1] and self.takers(hand, c, table)}
        sweepers = {card for card in pool if self.sweeps(card, table)}
        hands = [set(cards) for cards in itertools.combinations(pool, held)]
        for cards in hands:
            worth, reply = max((prizes[card] for card in cards), default=(0, []))
            shares[frozenset(reply)] += 1 / len(hands)
            out["reply_worth"] += worth / self.scoring.point_worth / self.scale / len(hands)
            out["reply_choice"] += 0.5 * sum(bool(prizes[card][1]) for card in cards) / len(hands)
            out["must_feed"] += bool(hand and cards <= feeders) / len(hands)
            out["may_feed"] += bool(cards & feeders) / len(hands)
            out["sweep_risk"] += (
                bool(cards & sweepers) * self.sweep_points(1) / self.scale / len(hands)
            )
        out |= {"reply": np.zeros(4), "counter": np.zeros(4), "threats": np.zeros(13)}
        for reply, share in shares.items():
            counter = set(
                self.best_capture(hand, table - reply, self.rules.players)[1] if reply else ()
            )
            again = self.capturers(pool, table - reply - counter)
            out["reply"] += share * self.summary(reply)
            out["reply_chance"] += share * bool(reply)
            out["counter"] += 2 * share * self.summary(counter)
            out["counter_chance"] += 2 * share * bool(counter)
            out["second_reply_chance"] += (
                share * bool(reply) * chance_of_any(again, pool - reply, held - 1)
            )
        for card, (worth, won) in prizes.items():
            taken = worth - weighted([card], self.scoring.worths) if won else 0
            out["threats"][card // 4] += held / len(pool) * taken / 8
        return out | {"threats": out["threats"].clip(max=64)}

    def of_next_turn(self, hand, table):
        pool, unseen, ahead = self.pool, self.unseen, self.rules.players
        risks = [chance_of_any(self.takers(pool, c, table), pool, self.held - 1) for c in hand]
        worth, won = self.best_capture(hand, table, ahead)
        can_sweep = any(self.sweeps(card, table) for card in hand)
        return {
            "capturer_share": 2 * len(self.capturers(unseen, table)) / max(len(unseen), 1),
            "follow_up": self.summary(won),
            "follow_up_worth": worth / self.scoring.point_worth / self.scale,
            "follow_up_choice": 0.5 * len(self.capturers(hand, table)),
            "safest_lay": min(risks, default=0),
            "riskiest_lay": max(risks, default=0),
            "sweep_ready": can_sweep * self.sweep_points(ahead) / self.scale,
        }

    def race(self, piles, side, kind):
        left = set(self.rules.cards).difference(*piles)
        if kind == "prime":
            lead = lead_of([prime_sum(pile) for pile in piles], side)
            variance = weighted(left, [(SEVENS, 12), (SIXES | ACES, 4), (PACK, 1)])
            return [None, lead / math.sqrt(lead**2 + variance + 0.01)]
        lead, spread = lead_of([len(pile & kind) for pile in piles], side), 1 + (kind == PACK)
        chance = lead / math.sqrt(lead**2 + spread * len(left & kind) + 0.01)
        is_settled = abs(lead) > len(left & kind)
        return [np.clip(lead / (3 * spread), -2, 2), chance, np.sign(lead) * is_settled]

    def race_points(self, piles, side, kind, points, then=()):
        if then and not self.race(piles, side, kind)[0]:
            lead = lead_of([len(pile & then) for pile in piles], side)
            left = len((kind | then).difference(*piles) & set(self.rules.cards))
            return lead / math.sqrt(lead**2 + 2 * left + 0.01) * points / 2
        return self.race(piles, side, kind)[1] * points / 2

    def expected_run(self, piles, side, run):
        """The mean over every way to share out the run's open cards."""
        left = [*set(run[0]).difference(*piles)]
        owners = itertools.product(range(len(piles)), repeat=len(left))
        won = ({card for card, to in zip(left, each, strict=True) if to == side} for each in owners)
        return np.mean([run_points(run, piles[side] | cards) for cards in won])

    def of_races(self, move, won, hand, table):
        view, side, sides, scoring = self.view, self.side, self.rules.sides, self.scoring
        made = (
            self.sweep_points(0)
            * bool(move.captured)
            * self.sweeps(move.card, set(view.table))
            * (not table)
        )
        swept = self.rules.sweep * np.array(view.sweeps) + made * (np.arange(sides) == side)

        def adding(piles, taker, cards):
            return [pile | cards if at == taker else pile for at, pile in enumerate(piles)]

        def prospect_lead(piles, side):
            prospects = [
                weighted(pile, scoring.sure)
                + swept[at]
                + sum(self.race_points(piles, at, *race) for race in scoring.races)
                + sum(self.expected_run(piles, at, run) for run in scoring.runs)
                for at, pile in enumerate(piles)
            ]
            return lead_of(prospects, side) / 2 / self.scale

        def prime_gain(pile, cards):
            return (prime_sum(pile | cards) - prime_sum(pile)) / 20

        before = [set().union(*view.piles[at::sides]) for at in range(sides)]
        piles = adding(before, side, won)
        bonuses = [len(pile & set.union(*scoring.bonuses)) for pile in piles]
        worths = [
            weighted(each, scoring.worths) / scoring.point_worth for each in (won, table, hand)
        ]
        bests = np.array([referee.best_of_each_suit(pile) for pile in piles])
        of_prime = {
            "prime_gain": [
                prime_gain(before[side], won),
                *(prime_gain(piles[side], c) for c in (table, hand)),
            ],
            "prime_risk": prime_gain(piles[self.following], table),
            "prime_leads": [lead_of(best, side) / 20 for best in bests.T],
            "prime_chance": self.race(piles, side, "prime")[1],
            "suits_missing": np.sum(bests[side] == 0) / 2,
        }
        return {
            "cards_race": self.race(piles, side, PACK),
            "suit_race": self.race(piles, side, scoring.suit),
            "own_bonuses": bonuses[side],
            "rival_bonuses": max(np.delete(bonuses, side)),
            "prospect_lead": prospect_lead(piles, side),
            "next_prospect_lead": prospect_lead(piles, self.following) if sides > 2 else 0,
            "lead_if_we_sweep": prospect_lead(adding(piles, side, table), side),
            "lead_if_next_sweeps": prospect_lead(adding(piles, self.following, table), side),
            "sweep_made": made / self.scale,
            "sweep_lead": np.clip(lead_of(swept, side) / self.scale / 2, -8, 8),
            "worth": np.add(worths, [made, 0, 0]) / self.scale,
            **{
                name: np.multiply(each, ("prime", 1) in scoring.races)
                for name, each in of_prime.items()
            },
        }

    def of_move(self, move):
        hand = set(self.view.hand) - {move.card}
        table = set(self.view.table) ^ set(move.captured or [move.card])
        won = {move.card, *move.captured} if move.captured else set()
        return {
            **self.of_position(),
            **self.of_cards(move, won, hand, table),
            **self.of_replies(hand, table),
            **self.of_next_turn(hand, table),
            **self.of_races(move, won, hand, table),
        }
