"""Cutting a tournament into jobs, and running them here or on workers."""

import functools
import pickle
import threading
import time
import uuid
from collections.abc import Iterator

from agents.arena.running.block import Block
from agents.arena.running.executors import Pool
from agents.arena.running.runner import Runner
from agents.arena.running.sending import packed, received, to_send

_JOB_SECONDS, _BATCHED_JOB_SECONDS = 1.0, 10.0  # Large batches need longer jobs.
_MAX_GAMES = 8192  # With this many in a job, each of two entrants is asked 4,096 moves at once.
_MAX_ROUNDS = 2**19  # This bounds a job's memory, since its moves take 100 bytes a round.
_MAX_GROWTH = 128


def play_jobs(
    runner: Runner, pool: Pool, first_game: int, keep_choices: bool
) -> Iterator[list[Block]]:
    """The blocks of each job, in order. Jobs are sized by their time, which changes no game."""
    plan = runner.plan
    most = min(_MAX_GAMES, _MAX_ROUNDS // plan.rules.usual_rounds)
    size, seconds_wanted = plan.block_size, _JOB_SECONDS
    if runner.wants_large_batches:
        seconds_wanted = _BATCHED_JOB_SECONDS
        if not keep_choices and plan.level is None:  # Nothing is lost by not starting small.
            size = most

    def jobs() -> Iterator[range]:
        start = first_game
        while start < plan.games:
            share = -(-(plan.games - first_game) // max(pool.width(), 1))
            blocks = max(min(size, share) // plan.block_size, 1)
            stop = (start // plan.block_size + blocks) * plan.block_size
            games = range(start, min(stop, plan.games))
            yield games
            start = games.stop

    source = runner if pool.submit is None else _packed(runner)
    work = functools.partial(_play, source, keep_choices)
    for blocks, seconds in pool.map(work, jobs()):
        played = sum(len(block.outcomes) for block in blocks)
        growth = min(seconds_wanted / seconds, _MAX_GROWTH if plan.level is None else 2)
        size = int(min(played * growth, most))
        yield blocks


def _play(source: Runner | bytes, keep_choices: bool, games: range) -> tuple[list[Block], float]:
    runner = _unpacked(source, threading.get_ident()) if isinstance(source, bytes) else source
    start = time.perf_counter()
    return runner.play(games, keep_choices), time.perf_counter() - start


def _packed(runner: Runner) -> bytes:
    """No two tournaments have the same bytes, so workers load `py:` code anew for each."""
    sent = map(to_send, runner.players, (entrant.source for entrant in runner.plan.entrants))
    return packed((uuid.uuid4(), runner.plan, list(sent)))


@functools.lru_cache(maxsize=1)
def _unpacked(source: bytes, thread: int) -> Runner:
    """Each thread gets its own runner, because two cannot share a timed entrant's process."""
    _, plan, sent = pickle.loads(source)
    return Runner(plan, [received(each) for each in sent])
