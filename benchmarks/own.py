"""Osprey's rates. Each measure runs in a fresh process."""

import random
import resource
import tempfile
import time
from typing import Any

import numpy as np

import agents
from agents.cli import dataset
from benchmarks.timing import agent_iter_rate, rate, run_named
from osprey_env import Game, Rules, Tables, osprey_v0
from osprey_env.core.observation import ACTION_COUNT
from osprey_env.engine import batch
from osprey_env.engine.encoding import OBSERVATION_SIZE


def table_steps(count: int = 1024, threads: int = 1, steps: int = 50, **settings: Any) -> float:
    tables, rng = (
        Tables(Rules(**settings), count, seed=0, threads=threads),
        np.random.default_rng(0),
    )

    def some_steps() -> int:
        for _ in range(steps):
            tables.observe()
            tables.step(tables.random_actions(rng))
        return steps * count

    return rate(some_steps)


def steps_without_captures(count: int = 1024) -> float:
    """Every card is laid, so that the table grows to 52 cards. The actions are found beforehand."""
    tables, script = Tables(Rules(capture="optional"), count, seed=0, autoreset=False), []
    while not tables.is_over.all():
        games = [tables.game(table) for table in range(count)]
        script.append(
            [-1 if game.is_over else (game.view().named or game.view().hand)[0] for game in games]
        )
        tables.step(script[-1])
    actions, everywhere = np.array(script), np.arange(count)
    steps = int((actions >= 0).sum())

    def one_round() -> int:
        tables.restart(everywhere, everywhere)
        for row in actions:
            tables.observe()
            tables.step(row)
        return steps

    return rate(one_round)


def output_only(count: int = 1024) -> float:
    """Allocating and filling the arrays that a step hands out, with no game behind them."""
    seats, rewards, finished = 8, 16, 1
    widths = (OBSERVATION_SIZE, ACTION_COUNT, seats, rewards, finished)

    def one_step() -> int:
        for width in widths:
            np.empty((count, width), np.int8).fill(1)
        return count

    return rate(one_step)


def playouts(count: int = 1024, **settings: Any) -> float:
    """Shuffling and dealing are timed, and only moves are counted."""
    tables, everywhere, rng = (
        Tables(Rules(**settings), count, seed=0),
        np.arange(count),
        random.Random(0),
    )

    def one_game_each() -> int:
        tables.restart(everywhere, everywhere + rng.getrandbits(40))
        return batch.random_playouts(tables._states, rng.getrandbits(60))

    return rate(one_game_each)


def env_steps(**settings: Any) -> float:
    return agent_iter_rate(osprey_v0.env(**settings))


def game_moves(**settings: Any) -> float:
    rules = Rules(**settings)

    def one_game() -> int:
        game, moves = Game(rules, random.getrandbits(32)), 0
        while not game.is_over:
            game.play(random.choice(game.view().legal_moves()))
            moves += 1
        return moves

    return rate(one_game)


def tournament_moves(decks: int, workers: int = 1) -> float:
    """From the call to the standings, so the workers' start counts."""
    agents.tournament(["expert", "greedy"], decks=2)
    start = time.perf_counter()
    results = agents.tournament(["expert", "greedy"], decks=decks, workers=workers)
    assert results.standings
    return 48 * results.games / (time.perf_counter() - start)


def dataset_games(games: int, is_written: bool) -> float:
    """`ppo` against itself, as a dataset or as a tournament."""

    def play(count: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            if is_written:
                dataset.run(["ppo", "--games", str(count), "--out", f"{folder}/games.npz"])
            else:
                agents.tournament(["ppo", "ppo"], decks=count // 2)

    play(2)
    start = time.perf_counter()
    play(games)
    return games / (time.perf_counter() - start)


def bytes_for_each_table(count: int) -> float:
    Tables(Rules(), 1)
    before = _peak_bytes()
    Tables(Rules(), count)
    return (_peak_bytes() - before) / count


def megabytes_for_decks(decks: int) -> float:
    assert agents.tournament(["greedy", "random"], decks=decks).standings
    return _peak_bytes() / 1e6


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


if __name__ == "__main__":
    run_named(globals())
