"""Osprey's rates. Each measure runs in a fresh process."""

import itertools
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import numpy as np

import agents
import osprey_env
from agents.cli import dataset
from benchmarks.timing import agent_iter_rates, rates, serve
from osprey_env import Game, Rules, Tables, osprey_v0


def table_steps(
    count: int = 1024, threads: int = 1, reuses_outputs: bool = False, **settings: int | str
) -> Iterator[float]:
    """With `reuses_outputs`, every call writes into the arrays that its first call returned."""
    tables = Tables(Rules(**settings), count, seed=0, threads=threads)
    rng = np.random.default_rng(0)
    for turn in range(48):  # In a long run, the games are at all stages of a round.
        tables.step(np.where(np.arange(count) % 48 > turn, tables.random_actions(rng), -1))
    seen, actions, outcomes = _outputs(tables) if reuses_outputs else (None, None, None)

    def one_step() -> int:
        tables.advance(tables.random_actions(rng, out=actions), out=seen and (seen, outcomes))
        return count

    return rates(one_step)


def text_steps(**settings: int | str) -> Iterator[float]:
    """A step is one reply in self-play, with the next prompt made."""
    game = osprey_env.text.TextGame(**settings)

    def one_game() -> int:
        turn, steps = game.reset(), 0
        while not turn.done:
            turn, steps = (
                game.step(f"Final answer: {random.randint(1, len(turn.moves))}"),
                steps + 1,
            )
        return steps

    game.reset(seed=0)
    return rates(one_game)


def seconds_for_graded_positions(count: int) -> Iterator[float]:
    agents.graded_positions(count=1)
    for seed in itertools.count():
        start = time.perf_counter()
        agents.graded_positions(count=count, seed=seed)
        yield time.perf_counter() - start


def _outputs(tables: Tables) -> tuple[tuple[np.ndarray, ...], np.ndarray, tuple[np.ndarray, ...]]:
    actions = tables.random_actions(np.random.default_rng(0))
    return tables.observe(), actions, tables.step(actions)


def steps_without_captures(count: int = 1024) -> Iterator[float]:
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
            tables.advance(row)
        return steps

    return rates(one_round)


def output_only(count: int = 1024) -> Iterator[float]:
    """Only fill the arrays that a step writes, which bounds how fast any engine could step."""
    seen, actions, outcomes = _outputs(Tables(Rules(), count))
    arrays = [array.view(np.int8) for array in (*seen, actions, *outcomes)]

    def one_step() -> int:
        for array in arrays:
            array.fill(1)
        return count

    return rates(one_step)


def playouts(count: int = 1024, name: str = "random", **settings: int | str) -> Iterator[float]:
    """Shuffling and dealing are timed, and only moves are counted."""
    rules, agent, rng = Rules(**settings), agents.load(name), np.random.default_rng(0)
    tables = Tables(rules, count, seed=0)
    return rates(lambda: int(tables.play_out(agent, rng).finished.sum()) * rules.turns)


def move_batches(count: int = 2048) -> Iterator[float]:
    """List moves with their features, in positions from each turn of a round equally often."""
    tables, rng = Tables(Rules(), count, seed=0), random.Random(0)
    for turn in range(1, 48):
        going = [table for table in range(count) if table % 48 >= turn]
        views = tables.views(going)
        tables.play(going, [rng.choice(sorted(view.legal_moves(), key=str)) for view in views])
    return rates(lambda: len(tables.legal_moves().features()))


def _use_the_rest_of_osprey() -> None:
    """Run a tournament first, since earlier work in a process can slow its calls to kernels."""
    agents.tournament(["expert", "greedy"], decks=2)


def env_steps(**settings: int | str) -> Iterator[float]:
    _use_the_rest_of_osprey()
    return agent_iter_rates(osprey_v0.env(**settings))


def game_moves(observes: bool = False, **settings: int | str) -> Iterator[float]:
    """A step is `view`, `legal_moves` and `play`. With `observes`, it makes the observation too."""
    _use_the_rest_of_osprey()
    rules = Rules(**settings)

    def one_game() -> int:
        game, moves = Game(rules, random.getrandbits(32)), 0
        while not game.is_over:
            view = game.view()
            if observes:
                view.observe()
            game.play(random.choice(view.legal_moves()))
            moves += 1
        return moves

    return rates(one_game)


def tournament_moves(
    decks: int, workers: int = 1, name: str = "expert", **settings: int | str
) -> Iterator[float]:
    """The time runs from the call to the standings, so it includes starting the workers."""
    rules = Rules(**settings)
    agents.tournament([name, "greedy"], rules, decks=2)
    while True:
        start = time.perf_counter()
        results = agents.tournament([name, "greedy"], rules, decks=decks, seed=0, workers=workers)
        assert results.standings
        yield rules.turns * results.games / (time.perf_counter() - start)


def dataset_games(games: int, is_written: bool) -> Iterator[float]:
    """Play `ppo` against itself: as a dataset if `is_written`, and otherwise as a tournament."""

    def play(count: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            if is_written:
                dataset.run(["ppo", "--games", str(count), "--out", f"{folder}/games.npz"])
            else:
                agents.tournament(["ppo", "ppo"], decks=count // 2)

    play(2)
    while True:
        start = time.perf_counter()
        play(games)
        yield games / (time.perf_counter() - start)


def bytes_for_each_table(count: int) -> Iterator[float]:
    Tables(Rules(), 1)
    before = _peak_bytes()
    Tables(Rules(), count)
    yield (_peak_bytes() - before) / count


def megabytes_for_decks(decks: int) -> Iterator[float]:
    assert agents.tournament(["greedy", "random"], decks=decks).standings
    yield _peak_bytes() / 1e6


def seconds_to_first_move() -> Iterator[float]:
    code = "from osprey_env import Game; game = Game(); game.play(game.view().legal_moves()[0])"
    while True:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True)
        yield time.perf_counter() - start


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


if __name__ == "__main__":
    serve(globals())
