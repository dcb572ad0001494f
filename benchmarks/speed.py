"""Osprey beside its peers, in one run: python -m benchmarks.speed PEERS_PYTHON [WORD ...].

Words pick the rows whose peer, wait or cost has one of them in its title. `Wait` picks all the
waits, and `Checks` those for the tests.
"""

import contextlib
import os
import sys
from typing import NamedTuple

import numpy as np

from benchmarks.sides import ROOT, Option, Side
from osprey_env.core.ruleset.definition_reader import BUILT_IN

SHORT_TURNS, LONG_TURNS = 21, 3
HEADINGS = "| Osprey | A second | Peer | Ratio | Spread |\n|---|--:|---|--:|--:|"


class Race(NamedTuple):
    """In each turn, the peer's rate is that of its fastest setting."""

    peer: str
    settings: list[Side]
    ours: dict[str, Side]
    turns: int = SHORT_TURNS
    has_rate: bool = True  # This is off if an earlier race has given our side's rate.


def own(measure: str, cores: int = 1, **options: Option) -> Side:
    return Side("own", measure, options, cores)


def training(measure: str, cores: int = 1, **options: Option) -> Side:
    return Side("training", measure, options, cores)


def stock(measure: str, **options: Option) -> Side:
    return Side("environments", measure, options)


def in_jax(measure: str, python: str | None = None, **options: Option) -> Side:
    """Osprey's side of a JAX loop, or with the peers' Python, that of Pgx."""
    options |= {"name": "leduc_holdem" if python else "osprey"}
    return Side("jax_loop", measure, options, python=python or sys.executable)


def by_players(title: str, measure: str, **options: Option) -> dict[str, Side]:
    return {f"{title}, {n} players": own(measure, players=n, **options) for n in (2, 4, 6)}


def against_peers(python: str) -> list[Race]:
    def peer(measure: str, **options: Option) -> list[Side]:
        return [Side("peers", measure, options, python=python)]

    pgx = peer("pgx_steps", count=1024) + peer("pgx_steps", count=8192)
    tables = by_players("8,192 `Tables`", "table_steps", count=8192) | {
        "1,024 `Tables`, 2 players": own("table_steps"),
        "1,024 `Tables`, no captures": own("steps_without_captures"),
    }
    return [
        Race(
            "PettingZoo `texas_holdem_v4`",
            peer("pettingzoo_steps"),
            by_players("`env()`", "env_steps")
            | {"`env()`, with moves as actions": own("env_steps", actions="moves")},
        ),
        Race(
            "OpenSpiel `hearts`, Python",
            peer("openspiel_from_python"),
            by_players("`Game`", "game_moves")
            | {"`Game`, with `observe`": own("game_moves", observes=True)},
        ),
        Race("Pgx `leduc_holdem`", pgx, tables),
        Race(
            "EnvPool `LeducHoldem-v1`",
            peer("envpool_steps", count=1024) + peer("envpool_steps", count=8192),
            {"8,192 `Tables`, 2 players": own("table_steps", count=8192)},
            has_rate=False,
        ),
        Race(
            "Pgx `leduc_holdem`, in a scan",
            [in_jax("steps", count=count, python=python) for count in (1024, 8192)],
            {f"JAX, {n:,} games in a scan": in_jax("steps", count=n) for n in (1024, 8192)}
            | {"JAX, with `jax.random.categorical`": in_jax("steps", count=1024, is_stock=True)},
        ),
        Race(
            "Gymnasium `CartPole-v1`",
            [stock("single_steps", name="CartPole-v1")],
            {"One `Osprey-v0`": stock("single_steps")},
        ),
        Race(
            "`CartPole-v1`, 16 in its own vector environment",
            [stock("vector_steps", count=16, name="CartPole-v1")],
            {"`make_vec` of 16": stock("vector_steps", count=16)},
        ),
        Race(
            "Compiling that scan for Pgx",
            [in_jax("compilations", python=python)],
            {"JAX, compiling": in_jax("compilations")},
            LONG_TURNS,
        ),
        Race(
            "OpenSpiel `hearts`, C++",
            peer("openspiel_playouts"),
            by_players("`play_out`", "playouts")
            | {"`play_out` by `expert`": own("playouts", name="expert")},
        ),
        Race(
            "TextArena `KuhnPoker-v0`", peer("textarena_steps"), {"`TextGame`": own("text_steps")}
        ),
        Race(
            "RLCard `uno` tournament",
            peer("rlcard_tournament"),
            {"Tournament": own("tournament_moves", decks=5000)},
        ),
        Race(
            "OpenSpiel's CFR+, on the same game",
            [Side("solving", "openspiel_solves_of_six_cards", {})],
            {"Solving six cards to 1e-4": Side("solving", "solves_of_six_cards", {})},
            1,
        ),
        Race(
            "Stock MaskablePPO, idle env",
            [training("stock_steps")],
            {"`--algorithm sb3`": training("steps_a_second", algorithm="sb3")},
            LONG_TURNS,
        ),
    ]


def against_itself() -> list[Race]:
    variants = {f"`Tables`, {name}": own("table_steps", variant=name) for name in [*BUILT_IN][1:]}
    files = {
        f"`Tables`, {path.name}": own("table_steps", variant=str(path))
        for path in sorted((ROOT / "examples" / "games").glob("*.toml"))
    }
    return [
        *(
            Race(
                "Only writing the arrays",
                [own("output_only", count=count)],
                {
                    f"{count:,} `Tables` with `out`": own(
                        "table_steps", count=count, reuses_outputs=True
                    )
                },
            )
            for count in (1024, 8192, 131_072)
        ),
        Race(
            "`make_vec` of 256",
            [stock("vector_steps", count=256)],
            {"`make_vec` of 1,024": stock("vector_steps", count=1024)},
        ),
        Race("`Tables`, Osprey", [own("table_steps")], variants),
        Race("`Tables`, Scopa", [own("table_steps", variant="scopa")], files),
        Race(
            "One thread, 32,768 tables",
            [own("table_steps", count=32_768)],
            {"`threads=2`": own("table_steps", 2, count=32_768, threads=2)},
        ),
        Race(
            "100,000 tables",
            [own("table_steps", count=10**5)],
            {"1,000,000 tables": own("table_steps", count=10**6)},
        ),
        Race(
            "`--algorithm sb3`, choices",
            [training("sb3_choices")],
            {"`move-ppo`": training("steps_a_second")},
            LONG_TURNS,
        ),
        Race(
            "`--algorithm sb3`, to 0.555",
            [training("times_to_goal", algorithm="sb3")],
            {"`move-ppo`, to 0.555": training("times_to_goal", algorithm="move-ppo")},
            LONG_TURNS,
        ),
        Race(
            "`move-ppo`, 1 worker",
            [training("steps_a_second")],
            {"`move-ppo`, 2 workers": training("steps_a_second", 2, workers=2)},
            LONG_TURNS,
        ),
        Race(
            "Tournament, 1 worker",
            [own("tournament_moves", decks=500_000)],
            {"Tournament, 2 workers": own("tournament_moves", 2, decks=500_000, workers=2)},
            LONG_TURNS,
        ),
        Race(
            "A best response to `greedy` over Mini's whole tree",
            [Side("solving", "responses_over_the_tree", {})],
            {"Solving Mini to 1e-6": Side("solving", "solves_of_mini", {})},
            LONG_TURNS,
        ),
        Race(
            "A bare echo by Node.js",
            [Side("entrants", "echoes", {}, cores=2)],
            {"`examples/bot.js`": Side("entrants", "bot_moves", {"decks": 5000}, cores=2)},
            LONG_TURNS,
        ),
        Race(
            "Playing the games alone",
            [own("dataset_games", games=50_000, is_written=False)],
            {"Dataset, in games": own("dataset_games", games=50_000, is_written=True)},
            LONG_TURNS,
        ),
    ]


COSTS = {  # Each cost is the median of the given number of turns.
    "Steps a second that `move-ppo` learns from": (training("steps_a_second"), 3),
    "Moves a second in a tournament of `ppo` and `greedy`": (
        own("tournament_moves", decks=20_000, name="ppo"),
        3,
    ),
    "Megabytes for `make run`, on two cores": (training("megabytes_of_make_run", 2), 1),
    "A slow entrant's tournament, over its waits": (Side("entrants", "time_over_waits", {}, 2), 3),
    "Seconds for 10,000 exactly graded positions": (
        own("seconds_for_graded_positions", count=10_000),
        3,
    ),
    "The kernels' share of a step of `make_vec` of 1,024": (
        stock("share_in_kernels", count=1024),
        21,
    ),
    "The environment's share of `examples/stock_maskable_ppo.py`": (
        stock("share_of_stock_example", steps=100_000),
        3,
    ),
    "Seconds to import and move, cache warm": (own("seconds_to_first_move"), 5),
    "Bytes for each of a million tables": (own("bytes_for_each_table", count=10**6), 1),
    "Megabytes for a tournament of a million decks": (own("megabytes_for_decks", decks=10**6), 1),
}


def wait(measure: str, **options: Option) -> Side:
    return Side("waits", measure, options, cores=2)


WAITS = {
    "`make run`, to its first steps": wait("seconds_to_first_steps", command="make run"),
    "`train.py --workers 2`, to its first steps": wait(
        "seconds_to_first_steps", command="python train.py --workers 2"
    ),
    "The first `osprey evaluate`": wait("command_seconds", words="evaluate ppo expert --decks 2"),
    "The first `osprey advise`": wait(
        "command_seconds", words="advise --hand 10s Kh 3c 4d --table 7d 2h As Qs"
    ),
    "The README's `env()` loop": wait("readme_loop_seconds"),
}
CHECKS = ("`.ci/run`", "`make test`, cold", "`make test`, warm")


def take_turns(sides: list[Side], turns: int) -> np.ndarray:
    """Return measurements as [side, turn]. The sides alternate, so a slow spell hits all alike."""
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(side.started()) for side in sides]
        return np.array([[take_turn() for take_turn in started] for _ in range(turns)]).T


def rounded(measurement: float) -> str:
    return f"{float(f'{measurement:.3g}'):,.10g}"


def print_race(race: Race, *, has_rate_column: bool = True) -> None:
    measurements = take_turns([*race.settings, *race.ours.values()], race.turns)
    theirs = measurements[: len(race.settings)].max(axis=0)
    for work, ours in zip(race.ours, measurements[len(race.settings) :], strict=True):
        ends = (25, 75) if race.turns > LONG_TURNS else (0, 100)
        low, ratio, high = map(rounded, np.percentile(ours / theirs, [ends[0], 50, ends[1]]))
        rate = [rounded(np.median(ours)) if race.has_rate else "As above"] * has_rate_column
        spread = f"{low} to {high}" if race.turns > 1 else "One turn"
        print(f"| {' | '.join([work, *rate, race.peer, ratio, spread])} |", flush=True)


def print_cost(title: str, measurements: np.ndarray) -> None:
    print(f"| {title} | {rounded(np.median(measurements))} |", flush=True)


def main(peers_python: str, *words: str) -> None:
    def is_wanted(title: str) -> bool:
        return not words or any(word in title for word in words)

    print(HEADINGS)
    for race in against_peers(os.path.abspath(peers_python)):
        if is_wanted(race.peer):
            print_race(race)
    print("\n| This | Beside | Ratio | Spread |\n|---|---|--:|--:|")
    for race in against_itself():
        if is_wanted(race.peer):
            print_race(race, has_rate_column=False)
    print("\n| What | Figure |\n|---|--:|")
    for title, (side, turns) in COSTS.items():
        if is_wanted(title):
            print_cost(title, take_turns([side], turns))
    print("\n| Wait | Seconds |\n|---|--:|")
    for title, side in WAITS.items():
        if is_wanted(f"Wait: {title}"):
            print_cost(title, take_turns([side], LONG_TURNS))
    if is_wanted(f"Checks: {CHECKS}"):
        for title, seconds in zip(CHECKS, take_turns([wait("check_seconds")], 1), strict=True):
            print_cost(title, seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
