"""A whole bot, which needs nothing but Python: osprey evaluate 'cmd:python3 examples/bot.py' greedy

It captures the cards that are worth most. docs/programs.md explains the messages.
"""

import json
import sys


def worth(card: str) -> int:
    """Every card counts, a club counts double, and 2c and 10d each score a point."""
    return 1 + card.endswith("c") + 5 * (card in ("2c", "10d"))


def gain(move: dict) -> int:
    """A capture wins the played card too, and a laid card is offered to the others."""
    if move["captured"]:
        return sum(map(worth, [move["card"], *move["captured"]]))
    return -worth(move["card"])


def send(reply: dict) -> None:
    print(json.dumps(reply), flush=True)  # Without the flush, Osprey would wait for ever.


for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "hello":
        send({"type": "ready", "name": "pike", "version": "1.0"})
    elif message["type"] == "act":
        gains = [gain(move) for move in message["moves"]]
        best = [place for place, each in enumerate(gains) if each == max(gains)]
        # The seed settles ties, so that the same tournament always has the same result.
        place = best[message["seed"] % len(best)]
        send({"id": message["id"], "move": place, "note": f"It gains {max(gains)}."})
