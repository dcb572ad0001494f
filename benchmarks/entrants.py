"""The rates of entrants that are not built in. They need Node.js."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator

import numpy as np

import agents
from benchmarks.timing import rates, serve
from osprey_env import Game, Move, View

_ECHO = """require("node:readline").createInterface({ input: process.stdin })
    .on("line", (line) => process.stdout.write(`${line}\\n`));"""
_WAIT, _CONCURRENCY, _GAMES = 0.5, 100, 200


def echoes() -> Iterator[float]:
    """Node.js sends back a line as long as a view in mid-round, and neither side reads it."""
    game = Game(seed=0)
    while game.turn < game.rules.turns // 2:
        game.play(game.legal_moves()[0])
    line = json.dumps(game.view().as_dict(), separators=(",", ":")).encode() + b"\n"
    node = subprocess.Popen(["node", "-e", _ECHO], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def one_echo() -> int:
        node.stdin.write(line)
        node.stdin.flush()
        return int(node.stdout.readline() == line)

    return rates(one_echo)


def bot_moves(decks: int) -> Iterator[float]:
    """The JavaScript bot's answers in a timed tournament against `greedy`, including its start."""
    entrants, counter = ["cmd:node examples/bot.js", "greedy"], []
    bot = agents.load(entrants[0])

    class Counting:
        def act_batch(self, views: list[View], seeds: np.ndarray) -> list[Move]:
            counter.extend(1 for view in views if len(view.legal_moves()) > 1)
            return bot.act_batch(views, seeds)

        act = bot.act

    agents.tournament([Counting(), "greedy"], decks=decks)
    while True:
        start = time.perf_counter()
        assert not agents.tournament(entrants, decks=decks, move_timeout=0.2).faults
        yield len(counter) / (time.perf_counter() - start)


class Waiting:
    def act(self, view: View, rng: np.random.Generator) -> Move:
        time.sleep(_WAIT)
        return view.legal_moves()[0]


def time_over_waits() -> Iterator[float]:
    """A tournament's time, over the time that its entrant's waits need when all are in flight.

    The entrant is a stand-in that sleeps for half a second a move.
    """
    needed = _GAMES * 24 * _WAIT / _CONCURRENCY
    options = {"decks": _GAMES // 2, "concurrency": _CONCURRENCY, "move_timeout": 10}
    while True:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            results = agents.tournament([Waiting(), "greedy"], out=f"{folder}/results", **options)
            assert not results.faults
            yield (time.perf_counter() - start) / needed


if __name__ == "__main__":
    serve(globals())
