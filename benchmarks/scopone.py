"""How uniform play at Scopone ends, to set beside the published figures."""

import numpy as np

import agents
from osprey_env import Rules, Tables

_TABLES = 50_000


def outcomes(rules: Rules, decks: int) -> list[float]:
    """Return the percentages of wins for the leader's team, wins for the dealer's, and ties."""
    tables, counts = Tables(rules, _TABLES, seed=2026, autoreset=False), np.zeros(3)
    everywhere = np.arange(_TABLES)
    for first in range(0, decks, _TABLES):
        tables.restart(everywhere, first + everywhere)
        leaders = tables.seats % rules.sides
        tables.play_out(agents.load("random"), np.random.default_rng(first))
        scores = tables.scores[everywhere, leaders]
        counts += [np.count_nonzero(scores == share) for share in (1, 0, 0.5)]
    return (100 * counts / counts.sum()).tolist()


if __name__ == "__main__":
    print("| Rules | Leader's team wins | Dealer's team wins | Ties |\n|---|--:|--:|--:|")
    for changes in ({}, {"capture": "forced"}, {"hand_size": 10, "table_size": 0}):
        found = outcomes(Rules(variant="scopone", **changes), 1_000_000)  # type: ignore[arg-type]
        print(f"| {changes} |", *(f"{share:.1f}% |" for share in found))
