"""The tables of docs/solving.md: python -m benchmarks.solved [WORD ...].

Words pick the games that have one of them in their title.
"""

import sys
import time
import warnings

import agents
from agents.players.loading import load_player
from agents.players.solving.best_response import best_response
from agents.players.solving.size import deal_sizes
from osprey_env import Rules

TOLERANCE = 1e-4
# An agent is measured in games of up to this many leaves, which takes it a few minutes at most.
MOST_LEAVES = {
    "random": 3e8,
    "greedy": 3e8,
    "expert": 3e8,
    "ppo": 1e8,
    "ismcts": 3e6,
    "search": 3e6,
    "champion": 1e5,
}


def game(variant: str, ranks: str, suits: str, more: str = "", **settings: int) -> Rules:
    cards = [rank + suit for rank in ranks.split() for suit in suits] + more.split()
    return Rules(variant=variant, cards=cards, **settings)


GAMES = {
    "Mini 8": game("mini", "A 2 3 4", "cd", table_size=0),
    "Mini 10": Rules(variant="mini"),
    "Mini 12": game("mini", "A 2 3 4 5 6", "cd", table_size=0),
    "Mini 14": game("mini", "A 2 3 4 5 6 7", "cd"),
    "Mini 16": game("mini", "A 2 3 4", "cdhs", table_size=4),
    "Osprey 12": game("osprey", "A 2 3", "cdhs"),
    "Osprey 14": game("osprey", "A 2 3", "cdhs", "4c 4d", hand_size=2, table_size=2),
    "Scopa 8": game("scopa", "3 7", "cdhs", hand_size=2, table_size=0),
    "Scopa 12": game("scopa", "3 4 7", "cdhs", hand_size=2),
    "Scopa 14": game("scopa", "3 4 7", "cdhs", "Ac Ad", hand_size=2, table_size=2),
    "Escoba 8": game("escoba", "7 8", "cdhs", hand_size=2, table_size=0),
    "Escoba 12": game("escoba", "3 5 7", "cdhs", hand_size=2),
    "Mini 20": game("mini", "A 2 3 4 5", "cdhs", table_size=4),
}


def exploitability(name: str, rules: Rules) -> str:
    player = load_player(name, name)
    sizes = deal_sizes(rules, merges=player.traits.reads == "position", prunes=False)
    if sum(each.positions * each.leaves for each in sizes) > MOST_LEAVES[name]:
        return ""
    return f"{best_response(player, rules, threads=1).score - 0.5:.4f}"


def main(*words: str) -> None:
    warnings.filterwarnings("ignore", ".*was trained for")
    agents.solve(GAMES["Mini 8"])  # Compiling is not timed.
    headings = ["Game", "Positions", "Information sets", "Value", "Seconds", *MOST_LEAVES]
    print(f"| {' | '.join(headings)} |")
    for title, rules in GAMES.items():
        if not words or any(word in title for word in words):
            start = time.process_time()
            solved = agents.solve(rules, TOLERANCE, threads=1)
            seconds = time.process_time() - start
            sizes = f"{solved.positions:,}", f"{solved.information_sets:,}"
            row = [title, *sizes, f"{solved.value:.4f}", f"{seconds:,.2f}"]
            row += [exploitability(name, rules) for name in MOST_LEAVES]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
