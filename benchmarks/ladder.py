"""The strength of the built-in agents: python -m benchmarks.ladder FOLDER [WORKERS].

Each match is stored in FOLDER, so a second run goes on from the first. It prints the tables of
`docs/agents.md`, and draws the ladder there.
"""

import sys
import time
from pathlib import Path

from matplotlib.figure import Figure

import agents
from agents.arena.statistics import Estimate
from osprey_env import Rules

SEED = 2026  # Used for no training and no tuning.
PICTURE = Path("docs/images/ladder.png")
RUNGS = {"random": 20_000, "greedy": 20_000, "expert": 20_000, "ppo": 20_000}
RUNGS |= {"ismcts": 3000, "search": 3000, "champion": 3000}
LARGER_TABLES = [Rules(3), Rules(4), Rules(5), Rules(6), Rules(4, 2), Rules(6, 2), Rules(6, 3)]
CHAMPION_DECKS_AT_LARGER_TABLES = {2: 400, 3: 120, 4: 160, 5: 200, 6: 120}  # By sides.
CHAMPION_DECKS_AGAINST = {"ismcts": 600, "search": 1200, "ppo": 1200}


def match(name: str, rival: str, decks: int, rules: Rules | None = None) -> tuple[Estimate, int]:
    rules, folder, workers = rules or Rules(), Path(sys.argv[1]), int([*sys.argv, 1][2])
    out = folder / f"{name}-{rival}-{rules.players}-{rules.sides}-{decks}.sqlite"
    results = agents.tournament(
        [name, rival], rules, decks=decks, seed=SEED, out=out, workers=workers
    )
    return results.score_of(0), results.decks


def milliseconds_a_move(name: str, rules: Rules) -> float:
    agents.tournament([name, name], rules, decks=1)
    start = time.process_time()
    results = agents.tournament(
        [name, name], rules, decks=5000 if agents.load(name).is_quick else 8 // rules.players
    )
    return 1000 * (time.process_time() - start) / (48 * results.games)


def text(score: Estimate, decks: int) -> str:
    return f"{score.value:.3f} ({score.low:.3f} to {score.high:.3f}) | {decks:,}"


def draw(scores: dict[str, dict[str, Estimate]]) -> None:
    figure = Figure(figsize=(7.5, 3.2), dpi=110, layout="constrained")
    for axes, (rival, column) in zip(
        figure.subplots(1, 2, sharey=True), scores.items(), strict=True
    ):
        values = [score.value for score in column.values()]
        errors = [score.high - score.value for score in column.values()]
        axes.errorbar(values, list(column), xerr=errors, fmt="o", color="#1b7f5c", markersize=4)
        axes.axvline(0.5, color="grey", linestyle="--", linewidth=1)
        axes.set_xlabel(f"score against {rival}, with 95% interval")
        axes.grid(axis="y", color="#e2e7e3")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PICTURE)


def main() -> None:
    scores: dict[str, dict[str, Estimate]] = {"greedy": {}, "expert": {}}
    print("| Agent | Against `greedy` | Decks | Against `expert` | Decks |\n|---|---|--:|---|--:|")
    for name, decks in RUNGS.items():
        played = {rival: match(name, rival, decks) for rival in scores}
        for rival, (score, _) in played.items():
            scores[rival][name] = score
        print(f"| `{name}` | {' | '.join(text(*each) for each in played.values())} |", flush=True)
    draw(scores)

    print("\n| `champion` against | Score | Decks |\n|---|---|--:|")
    for rival, decks in CHAMPION_DECKS_AGAINST.items():
        print(f"| `{rival}` | {text(*match('champion', rival, decks))} |", flush=True)

    print("\n| Against `expert` | Par | `ppo` | Decks | `champion` | Decks |")
    print("|---|--:|---|--:|---|--:|")
    for rules in LARGER_TABLES:
        ppo = match("ppo", "expert", 5000, rules)
        champion = match("champion", "expert", CHAMPION_DECKS_AT_LARGER_TABLES[rules.sides], rules)
        print(f"| {rules.seating} | {1 / rules.sides:.3f} | {text(*ppo)} | {text(*champion)} |")

    print("\n| Milliseconds a move | 2 players | 4 players | 6 players |\n|---|--:|--:|--:|")
    for name in RUNGS:
        costs = (f"{milliseconds_a_move(name, Rules(players)):.2g}" for players in (2, 4, 6))
        print(f"| `{name}` | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main()
