"""Osprey beside its peers, in one run: python -m benchmarks.speed PEERS_PYTHON [WORD ...].

Words pick the rows whose titles hold them. Linux only, because it pins processes to cores.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from osprey_env.engine.encoding import OBSERVATION_SIZE
from osprey_env.engine.variants import VARIANTS

REPEATS = 3
FIRST_MOVE = "from osprey_env import Game; game = Game(); game.play(game.view().legal_moves()[0])"

Measure = Callable[[], float]


def pinned(command: list[str], cores: int = 1, **variables: str) -> str:
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    done = subprocess.run(
        command,
        env=os.environ | {"OMP_NUM_THREADS": "1"} | variables,
        preexec_fn=lambda: os.sched_setaffinity(0, chosen),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def measure(
    python: str, module: str, name: str, cores: int = 1, **options: Any
) -> Callable[[], Any]:
    command = [python, "-m", f"benchmarks.{module}", name, json.dumps(options)]
    return lambda: json.loads(pinned(command, cores).splitlines()[-1])


def seconds_for(code: str, *, cold: bool = False) -> float:
    with tempfile.TemporaryDirectory() as empty:
        start = time.perf_counter()
        pinned([sys.executable, "-c", code], 1, **({"NUMBA_CACHE_DIR": empty} if cold else {}))
        return time.perf_counter() - start


own, training = (
    partial(measure, sys.executable, "own"),
    partial(measure, sys.executable, "training"),
)


def races(
    peer: Callable[..., Measure],
) -> list[tuple[str, float | None, Measure, dict[str, Measure]]]:
    """Each peer, the ratio to reach, its measure, and Osprey's measures beside it."""

    def at_tables(title: str, name: str) -> dict[str, Measure]:
        return {f"{title}, {players} players": own(name, players=players) for players in (2, 4, 6)}

    def best_of_batches() -> float:
        return max(peer("pgx_steps", count=count)() for count in (1024, 8192))

    variants = {f"Tables, {name}": own("table_steps", variant=name) for name in list(VARIANTS)[1:]}
    crowded = {"Tables, optional, no captures": own("steps_without_captures")}
    threads = {"Tables, threads=2": own("table_steps", 2, count=250_000, steps=8, threads=2)}
    workers = {"Tournament, 2 workers": own("tournament_moves", 2, decks=1_000_000, workers=2)}
    return [
        ("Pgx leduc_holdem", 3, best_of_batches, at_tables("Tables", "table_steps") | crowded),
        ("Tables, Osprey", 0.6, own("table_steps"), variants),
        ("Writing the output alone", None, own("output_only"), {"Tables": own("table_steps")}),
        ("Tables, 1 thread", 1.7, own("table_steps", count=250_000, steps=8), threads),
        (
            "Tables, 100,000",
            None,
            own("table_steps", count=10**5, steps=8),
            {"Tables, 1,000,000": own("table_steps", count=10**6, steps=8)},
        ),
        (
            "OpenSpiel hearts, C++",
            10,
            peer("openspiel_playouts"),
            at_tables("Playouts", "playouts"),
        ),
        (
            "PettingZoo texas_holdem_v4",
            10,
            peer("pettingzoo_steps"),
            at_tables("env()", "env_steps"),
        ),
        (
            "OpenSpiel hearts, Python",
            5,
            peer("openspiel_from_python"),
            at_tables("Game and View", "game_moves"),
        ),
        (
            "Stock MaskablePPO, idle env",
            1.2,
            training("stock_steps"),
            {"--algorithm sb3": training("steps_a_second", algorithm="sb3")},
        ),
        (
            "--algorithm sb3, choices",
            6,
            training("sb3_choices"),
            {"move-ppo": training("steps_a_second")},
        ),
        (
            "move-ppo, 1 worker",
            1.7,
            training("steps_a_second"),
            {"move-ppo, 2 workers": training("steps_a_second", 2, workers=2)},
        ),
        (
            "RLCard uno tournament",
            20,
            peer("rlcard_tournament"),
            {"Tournament": own("tournament_moves", decks=50_000)},
        ),
        ("Tournament, 1 worker", 1.7, own("tournament_moves", decks=1_000_000), workers),
        (
            "Playing the games alone",
            0.34,
            own("dataset_games", games=100_000, is_written=False),
            {"Dataset": own("dataset_games", games=100_000, is_written=True)},
        ),
    ]


def share_of_time_to_goal() -> float:
    runs = [
        [
            training("cpu_seconds_to_goal", seed=seed, algorithm=each)()
            for each in ("move-ppo", "sb3")
        ]
        for seed in (21, 22, 23)
    ]
    print("CPU seconds by seed, for move-ppo and sb3:", runs, file=sys.stderr)
    ours, theirs = map(statistics.median, zip(*runs, strict=True))
    return ours / theirs


def costs() -> list[tuple[str, float, Measure]]:
    """Each cost, and what it must stay under."""
    return [
        ("CPU time to 0.555 against expert, as a share of sb3's", 0.2, share_of_time_to_goal),
        (
            "Score of ppo-1 against ten minutes on two cores",
            0.5,
            lambda: 1 - training("ten_minutes_against_ppo", 2)(),
        ),
        ("Megabytes for make run", 1500, training("megabytes_of_make_run", 2)),
        (
            "Seconds to import and move, cache warm",
            1.5,
            lambda: statistics.median(seconds_for(FIRST_MOVE) for _ in range(5)),
        ),
        (
            "Seconds to import and move, first compile",
            40,
            partial(seconds_for, FIRST_MOVE, cold=True),
        ),
        ("Bytes for each of a million tables", 1000, own("bytes_for_each_table", count=10**6)),
        (
            "Megabytes for a tournament of a million decks",
            1000,
            own("megabytes_for_decks", decks=10**6),
        ),
    ]


def main(peers_python: str, *words: str) -> None:
    def is_wanted(title: str) -> bool:
        return not words or any(word in title for word in words)

    peer = partial(measure, peers_python, "peers")
    print("| Osprey | A second | Peer | A second | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    for title, target, theirs, ours in races(peer):
        if is_wanted(title):
            # The two sides take turns, so that a slow spell of the machine hits both.
            runs = [[each() for each in (theirs, *ours.values())] for _ in range(REPEATS)]
            their_rate, *our_rates = map(statistics.median, zip(*runs, strict=True))
            for work, our_rate in zip(ours, our_rates, strict=True):
                ratio = our_rate / their_rate
                goal = "" if target is None else f"{target}{'' if ratio >= target else ', MISSED'}"
                cells = work, f"{our_rate:,.0f}", title, f"{their_rate:,.0f}", f"{ratio:.2f}", goal
                print(f"| {' | '.join(cells)} |", flush=True)
    print("\n| Cost | Measured | Limit |\n|---|--:|--:|")
    for title, limit, cost in costs():
        if is_wanted(title):
            spent = cost()
            print(
                f"| {title} | {spent:.4g} | {limit:,}{'' if spent < limit else ', MISSED'} |",
                flush=True,
            )
    sizes = {"Osprey": f"{OBSERVATION_SIZE} int8"} | peer("observation_sizes")()
    print(
        "\nThe peers play other games. Observations:",
        "; ".join(f"{k}, {v}" for k, v in sizes.items()),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
