"""How often a second the solver and its peers do their work. OpenSpiel's needs its extra."""

import time
from collections.abc import Callable, Iterator

import agents
from agents.players.loading import load_player
from agents.players.solving.tree_response import scores_by_tree
from benchmarks.timing import serve
from osprey_env import Rules
from osprey_env.core.players.player_policy import PlayerPolicy

MINI = Rules(variant="mini")
SIX_CARDS = {"variant": "mini", "cards": "Ac Ad 2c 2d 3c 3d", "table_size": 0}


def _times_a_second(work: Callable[[], object]) -> Iterator[float]:
    work()
    while True:
        start = time.perf_counter()
        work()
        yield 1 / (time.perf_counter() - start)


def solves_of_mini() -> Iterator[float]:
    """The time runs from the rules to the solution."""
    return _times_a_second(lambda: agents.solve(MINI, 1e-6))


def responses_over_the_tree() -> Iterator[float]:
    return _times_a_second(
        lambda: scores_by_tree(PlayerPolicy(load_player("it", "greedy")), MINI, 1)
    )


def solves_of_six_cards() -> Iterator[float]:
    return _times_a_second(lambda: agents.solve(Rules(**SIX_CARDS), 1e-4))


def openspiel_solves_of_six_cards() -> Iterator[float]:
    """Its CFR+ in C++, on our game. Only the iterations are timed, and not the checks."""
    import pyspiel  # noqa: PLC0415 (an extra)

    import osprey_env.openspiel  # noqa: F401, PLC0415 (registers the game)

    game = pyspiel.load_game("python_osprey", SIX_CARDS)
    solver, seconds = pyspiel.CFRPlusSolver(game), 0.0
    while not seconds or pyspiel.exploitability(game, solver.average_policy()) > 1e-4:
        start = time.perf_counter()
        for _ in range(5):
            solver.evaluate_and_update_policy()
        seconds += time.perf_counter() - start
    yield 1 / seconds


if __name__ == "__main__":
    serve(globals())
