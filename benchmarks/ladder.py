"""The strength of the built-in agents: python -m benchmarks.ladder FOLDER [WORKERS].

Each match is stored in FOLDER, so a second run goes on from the first. It prints the tables of
`docs/agents.md`, and draws the ladder there.
"""

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import agents
from agents.arena.statistics import Estimate
from osprey_env import Game, Rules, View

SEED = 2026  # No training or tuning has used this seed.
PICTURE = Path("docs/images/ladder.png")
OSPREY, SCOPONE = Rules(), Rules(variant="scopone")
STUDY = "ismcts:iterations=4000"
SEARCHES = "ismcts", "search", "endgame", "champion"

QUICK = dict.fromkeys(["random", "greedy", "expert", "ppo"], 20_000)
USUAL = QUICK | {"endgame": 20_000, "ismcts": 500, "search": 500, "champion": 500}
LADDERS = {  # For each game, this lists the agents and how many decks each plays against expert.
    OSPREY: USUAL | {"ppo-1": 20_000, "ismcts": 1500, "search": 1500, "champion": 4000},
    Rules(variant="scopa"): USUAL,
    SCOPONE: QUICK | {"ismcts": 300, "search:worlds=8": 300, "champion": 300},
    Rules(variant="escoba"): USUAL,
    Rules(variant="pasur"): USUAL,
    Rules(variant="mini"): USUAL,
}
DUELS = [
    (OSPREY, "ismcts", "expert", 1500),
    (OSPREY, "search", "expert", 1500),
    (OSPREY, "ppo", "ppo-1", 20_000),
    (OSPREY, "endgame", "ppo", 20_000),
    (OSPREY, "champion", "ppo-1", 4000),
    (OSPREY, "champion", "ppo", 2200),
    (OSPREY, "champion", "search", 4000),
    (OSPREY, "champion", "ismcts", 4000),
    (Rules(variant="scopa"), "champion", "ppo", 2200),
    (SCOPONE, "champion", "ppo", 2200),
    (SCOPONE, "champion", STUDY, 2500),
    (Rules(variant="escoba"), "champion", "ppo", 2200),
    (Rules(variant="pasur"), "champion", "ppo", 2200),
]
LARGER_TABLES = {Rules(3): 600, Rules(4): 500, Rules(5): 1500, Rules(6): 300, Rules(4, 2): 400}


def match(rules: Rules, name: str, rival: str, decks: int) -> tuple[Estimate, int]:
    folder, workers = Path(sys.argv[1]), int([*sys.argv, 1][2])
    title = "-".join(map(str, [rules.variant, rules.players, rules.sides, name, rival]))
    out = folder / f"{title.replace(':', '-')}.sqlite"
    results = agents.tournament(
        [name, rival], rules, decks=decks, seed=SEED, out=out, workers=workers
    )
    return results.score_of(0), results.decks


def milliseconds_a_move(name: str, rules: Rules) -> str:
    """Return the agent's mean processor time for a move, over whole games against itself."""
    agents.tournament([name, name], rules, decks=1)
    start = time.process_time()
    decks = 2000 if agents.load(name).player.traits.cost == "quick" else 80 // rules.sides**2
    results = agents.tournament([name, name], rules, decks=decks, seed=SEED)
    cost = 1000 * (time.process_time() - start) / (rules.turns * results.games)
    return np.format_float_positional(cost, 2, fractional=False, trim="-")


def crowded_views() -> Iterator[View]:
    """Yield views of games without captures, in which a hand comes to have thousands of moves."""
    for players, hand_size in ((2, 4), (4, 4), (2, 10), (5, 10)):
        game = Game(Rules(players, capture="optional", hand_size=hand_size, table_size=2), SEED)
        while not game.is_over:
            yield game.view()
            game.play(next(move for move in game.legal_moves() if not move.captured))


def worst_milliseconds(name: str) -> str:
    agent, rng, worst = agents.load(name), np.random.default_rng(SEED), 0.0
    for view in crowded_views():  # This loads every kernel before any is timed.
        agent.act(view, rng)
    for view in crowded_views():
        start = time.process_time()
        agent.act(view, rng)
        worst = max(worst, time.process_time() - start)
    return f"{1000 * worst:.0f}"


def with_interval(score: Estimate | None) -> str:
    return f"{score.value:.3f} ±{score.high - score.value:.3f}" if score else ""


def cells(score: Estimate, decks: int) -> list[str]:
    return [with_interval(score), f"{decks:,}"]


def print_table(headings: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def draw(ladders: dict[Rules, dict[str, Estimate]]) -> None:
    figure = Figure(figsize=(9, 5), dpi=110, layout="constrained")
    for axes, (rules, scores) in zip(figure.subplots(2, 3).flat, ladders.items(), strict=True):
        values = [score.value for score in scores.values()]
        errors = [score.high - score.value for score in scores.values()]
        axes.errorbar(values, list(scores), xerr=errors, fmt="o", color="#1b7f5c", markersize=4)
        axes.axvline(0.5, color="grey", linestyle="--", linewidth=1)
        axes.set_title(rules.game_name)
        axes.grid(axis="y", color="#e2e7e3")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("score against expert, with 95% interval", fontsize="medium")
    figure.savefig(PICTURE)


def main() -> None:
    ladders = {}
    for rules, rungs in LADDERS.items():
        played = {name: match(rules, name, "expert", decks) for name, decks in rungs.items()}
        ladders[rules] = {name: played[name][0] for name in sorted(played, key=played.get)}
    draw(ladders)
    del ladders[OSPREY]  # The benchmark's references have those scores.
    columns = [{n.partition(":")[0]: s for n, s in each.items()} for each in ladders.values()]
    print_table(
        ["Agent", *(rules.game_name for rules in ladders), "Milliseconds a move at Osprey"],
        (
            [f"`{n}`", *(with_interval(c.get(n)) for c in columns), milliseconds_a_move(n, OSPREY)]
            for n in USUAL
            if n != "expert"
        ),
    )
    print_table(
        ["Game", "Agent", "Against", "Score", "Decks"],
        (
            [rules.game_name, f"`{name}`", f"`{rival}`", *cells(*match(rules, name, rival, decks))]
            for rules, name, rival, decks in DUELS
        ),
    )
    headings = ["`ppo` against `expert`", "Decks", "`champion` against `ppo`", "Decks"]
    print_table(
        ["Osprey", "Par", *headings, "Its milliseconds a move"],
        (
            [
                rules.seating,
                f"{1 / rules.sides:.3f}",
                *cells(*match(rules, "ppo", "expert", 5000)),
                *cells(*match(rules, "champion", "ppo", decks)),
                milliseconds_a_move("champion", rules),
            ]
            for rules, decks in LARGER_TABLES.items()
        ),
    )
    print_table(
        ["Agent", "Milliseconds for its worst move on a crowded table"],
        ([f"`{name}`", worst_milliseconds(name)] for name in SEARCHES),
    )


if __name__ == "__main__":
    main()
