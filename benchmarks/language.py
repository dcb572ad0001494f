"""How simple players do on graded positions: python -m benchmarks.language."""

import numpy as np
from scipy import stats

import agents
from osprey_env import Rules, View, text

POSITIONS, SEED = 2000, 2026
SETS = {
    "Mini, by `nash`": (Rules(variant="mini"), "nash"),
    "Osprey's last deal, exact": (Rules(), "endgame"),
    "Osprey, by `champion`": (Rules(), "champion"),
}


def shares_of_best(rows: list[dict]) -> dict[str, list[float]]:
    """For each way to answer, whether it gave a best move in each row."""
    views, rng = [View.from_dict(row["view"]) for row in rows], np.random.default_rng(SEED)
    replies = {
        "Always 1": ["1"] * len(rows),
        "The longest move": [max(row["moves"], key=lambda move: len(move.split())) for row in rows],
    }
    for name in ("greedy", "expert", "ppo"):
        agent = agents.load(name)
        replies[f"`{name}`"] = [str(agent.act(view, rng)) for view in views]
    chance = [np.mean(np.equal(row["values"], max(row["values"]))) for row in rows]
    return {"Chance": chance} | {
        name: [grade == 0 for grade in map(text.grade, own, rows)] for name, own in replies.items()
    }


if __name__ == "__main__":
    for title, (rules, adviser) in SETS.items():
        rows = agents.graded_positions(rules, POSITIONS, seed=SEED, split="test", adviser=adviser)
        print(title)
        for name, hits in shares_of_best(rows).items():
            print(f"  {name}: {np.mean(hits):.3f} ±{1.96 * stats.sem(hits):.3f}")
