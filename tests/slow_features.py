"""What each feature of a move means, worked out slowly from the referee's rules."""

import itertools
import math
from collections import defaultdict

import numpy as np

from tests import referee

BONUSES = {referee.TWO_OF_CLUBS, referee.TEN_OF_DIAMONDS}
PACK, CLUBS = set(range(52)), set(range(0, 52, 4))


def fifths(cards):
    return sum(5 + 6 * (card in CLUBS) + 25 * (card in BONUSES) for card in cards)


def best_capture(hand, table):
    """The cards won, played card included. Higher ids settle ties."""
    options = [{card, *group} for card in hand for group in referee.captures(card, table)]
    return max(options, key=lambda won: (fifths(won), sorted(won)[::-1]), default=set())


def capturers(cards, table):
    return {card for card in cards if referee.captures(card, table)}


def takers(cards, laid, table):
    """Those of the cards that could capture this one, if it were laid."""
    return {c for c in cards if any(laid in group for group in referee.captures(c, table | {laid}))}


def chance_of_any(cards, pool, held):
    held = min(max(held, 0), len(pool))
    return 1 - math.comb(len(pool - cards), held) / math.comb(len(pool), held)


def loot(cards):
    counts = 0.4 * min(len(cards), 12), 0.7 * min(len(cards & CLUBS), 6)
    return np.array([*counts, referee.TWO_OF_CLUBS in cards, referee.TEN_OF_DIAMONDS in cards])


def by_rank(cards):
    return np.bincount([card // 4 for card in cards], minlength=13).astype(float)


def next_hand(view):
    """The cards that the next seat may hold, and how many it will."""
    players, seat = view.rules.players, (view.seat + 1) % view.rules.players
    unseen = PACK.difference(view.hand, view.table, *view.piles)
    if view.hand_sizes[seat]:
        return {c for c in unseen if c // 4 not in view.barred_ranks[seat]}, view.hand_sizes[seat]
    return unseen, min(4, math.ceil(view.pack_size / players))


def of_position(view):
    rules, unseen = view.rules, PACK.difference(view.hand, view.table, *view.piles)
    side = view.seat % rules.sides
    to_come = (rules.rounds or 0) - view.round - 1
    if rules.target:
        to_come = max((rules.target - max(view.points)) * rules.sides / 5 - 1, 0)
    lead = view.points[side] - max(np.delete(view.points, side))
    return {
        "crowd": (rules.players - 2) / 2,
        "has_rivals": rules.sides > 2,
        "has_partner": rules.teams is not None,
        "may_lay_others": rules.capture != "forced",
        "may_lay_any": rules.capture == "optional",
        "pack": view.pack_size / 32,
        "is_last_deal": view.pack_size == 0,
        "is_next_to_last_deal": 0 < view.pack_size <= 4 * rules.players,
        "lateness": (view.seat - view.dealer - 1) % rules.players / (rules.players - 1),
        "cards_kept": np.arange(4) == len(view.hand) - 1,
        "patience": to_come / (to_come + 1),
        "points_lead": 2 * lead / math.sqrt(lead**2 + 20 * (to_come + 1)),
        "unseen": [len(unseen) / 32, len(unseen & CLUBS) / 8, *loot(unseen)[2:]],
        "unseen_ranks": by_rank(unseen) / 3,
    }


def of_cards(view, move, won, hand, table):
    pool, sides = next_hand(view)[0], view.rules.sides
    taker = view.seat if move.captured else view.last_capturer
    is_decisive = view.pack_size == 0 and taker is not None
    return {
        "won": loot(won),
        "table": loot(table),
        "hand": loot(hand),
        "table_ranks": 0.7 * by_rank(table),
        "hand_ranks": 0.7 * by_rank(hand),
        "is_table_empty": not table,
        "hand_pairs": len(hand) - np.count_nonzero(by_rank(hand)),
        "hand_faces": 0.5 * sum(card >= 40 for card in hand),
        "hand_unmatched": 0.5 * sum(not by_rank(pool)[card // 4] for card in hand),
        "holds_last_capture": is_decisive and (-1 if (taker - view.seat) % sides else 1),
    }


def of_replies(view, hand, table):
    """Means over every hand that the next seat can hold, if it makes its best capture."""
    (pool, held), out = next_hand(view), defaultdict(float)
    prizes = {card: best_capture([card], table) for card in pool}
    feeders = {c for c in pool if not prizes[c] and takers(hand, c, table)}
    hands = [set(cards) for cards in itertools.combinations(pool, held)]
    shares = defaultdict(float)
    for cards in hands:
        options = (prizes[card] for card in cards)
        reply = max(options, key=lambda won: (fifths(won), sorted(won)[::-1]), default=())
        shares[frozenset(reply)] += 1 / len(hands)
        out["reply_choice"] += 0.5 * sum(bool(prizes[card]) for card in cards) / len(hands)
        out["must_feed"] += bool(hand and cards <= feeders) / len(hands)
        out["may_feed"] += bool(cards & feeders) / len(hands)
    out |= {"reply": np.zeros(4), "counter": np.zeros(4), "threats": np.zeros(13)}
    for reply, share in shares.items():
        counter = best_capture(hand, table - reply) if reply else set()
        again = capturers(pool, table - reply - counter)
        out["reply"] += share * loot(reply)
        out["reply_chance"] += share * bool(reply)
        out["counter"] += 2 * share * loot(counter)
        out["counter_chance"] += 2 * share * bool(counter)
        out["second_reply_chance"] += (
            share * bool(reply) * chance_of_any(again, pool - reply, held - 1)
        )
    for card in pool:
        out["threats"][card // 4] += held / len(pool) * fifths(prizes[card] - {card}) / 8
    return out


def of_next_turn(view, hand, table):
    (pool, held), unseen = next_hand(view), PACK.difference(view.hand, view.table, *view.piles)

    risks = [chance_of_any(takers(pool, card, table), pool, held - 1) for card in hand] or [0]
    return {
        "capturer_share": 2 * len(capturers(unseen, table)) / max(len(unseen), 1),
        "follow_up": loot(best_capture(hand, table)),
        "follow_up_choice": 0.5 * len(capturers(hand, table)),
        "safest_lay": min(risks),
        "riskiest_lay": max(risks),
    }


def race(piles, side, kind, spread):
    counts = [len(pile & kind) for pile in piles]
    lead, left = counts[side] - max(np.delete(counts, side)), len(kind) - sum(counts)
    chance = lead / math.sqrt(lead**2 + spread * left + 0.01)
    return [np.clip(lead / (3 * spread), -2, 2), chance, np.sign(lead) * (abs(lead) > left)]


def prospect_lead(piles, side):
    prospects = [
        len(pile & BONUSES) + race(piles, at, PACK, 2)[1] + race(piles, at, CLUBS, 1)[1] / 2
        for at, pile in enumerate(piles)
    ]
    return (prospects[side] - max(np.delete(prospects, side))) / 2


def of_races(view, won, table):
    sides = view.rules.sides
    side, following = view.seat % sides, (view.seat + 1) % sides

    def adding(piles, taker, cards):
        return [pile | cards if at == taker else pile for at, pile in enumerate(piles)]

    piles = adding([set().union(*view.piles[at::sides]) for at in range(sides)], side, won)
    bonuses = [len(pile & BONUSES) for pile in piles]
    return {
        "cards_race": race(piles, side, PACK, 2),
        "clubs_race": race(piles, side, CLUBS, 1),
        "own_bonuses": bonuses[side],
        "rival_bonuses": max(np.delete(bonuses, side)),
        "prospect_lead": prospect_lead(piles, side),
        "next_prospect_lead": prospect_lead(piles, following) if sides > 2 else 0,
        "lead_if_we_sweep": prospect_lead(adding(piles, side, table), side),
        "lead_if_next_sweeps": prospect_lead(adding(piles, following, table), side),
    }


def of_move(view, move):
    hand, table = set(view.hand) - {move.card}, set(view.table) ^ set(move.captured or [move.card])
    won = {move.card, *move.captured} if move.captured else set()
    return {
        **of_position(view),
        **of_cards(view, move, won, hand, table),
        **of_replies(view, hand, table),
        **of_next_turn(view, hand, table),
        **of_races(view, won, table),
    }
