"""Cutting a tournament into jobs, and running them here or on workers."""

import functools
import pickle
import threading
import time
import uuid
from collections.abc import Generator, Iterator, Mapping
from typing import NamedTuple

from agents.arena.running.block import Block, FinishedGames
from agents.arena.running.executors import Pool
from agents.arena.running.runner import Runner
from agents.arena.running.serialization import packed, received, to_send
from osprey_env.support.errors import OspreyError

_JOB_SECONDS, _BATCHED_JOB_SECONDS = 1.0, 10.0  # Large batches need longer jobs.
_MAX_GAMES = 8192  # With this many in a job, each of two entrants is asked 4,096 moves at once.
_MAX_ROUNDS = 2**19  # This bounds a job's memory, since its moves take 100 bytes a round.
_MAX_GROWTH = 128
# Fewer questions are in flight at the end of a job, so a job fills its window this many times. A
# worker's games are stored only when its job ends, so its jobs are shorter.
_WINDOWS_HERE, _WINDOWS_ON_A_WORKER = 64, 4
_FIRST_BATCHED_JOB = 256  # On a worker, this is enough games to show whether large batches pay.
_IDLE_SECONDS = 2.0  # A worker ends its entrants' processes after this long without a job.


class _JobResult(NamedTuple):
    """What a worker sends back for a job."""

    played: FinishedGames
    seconds: float
    window: int
    error: OspreyError | None  # It stopped the job, after the games that were played.


def play_jobs(
    runner: Runner,
    pool: Pool,
    first_game: int,
    keeps_moves: bool,
    early: Mapping[int, Block] = {},
) -> Generator[FinishedGames, None, None]:
    """Report the games from `first_game` on. Jobs are sized by time, which changes no game."""
    plan, is_here = runner.plan, pool.submit is None
    most = min(_MAX_GAMES, _MAX_ROUNDS // plan.rules.usual_rounds)
    size = fewest = plan.block_size
    if runner.window and runner.is_concurrent:
        size = fewest = runner.window.size * (_WINDOWS_HERE if is_here else _WINDOWS_ON_A_WORKER)
    elif runner.wants_large_batches and plan.level is None:
        size = fewest = most if is_here or not keeps_moves else fewest
        size = max(size, _FIRST_BATCHED_JOB)

    def jobs() -> Iterator[range]:
        start = first_game
        while start < plan.games:
            share = -(-(plan.games - first_game) // max(pool.width(), 1))
            blocks = max(min(min(size, most) // plan.block_size, -(-share // plan.block_size)), 1)
            stop = (start // plan.block_size + blocks) * plan.block_size
            games = range(start, min(stop, plan.games))
            yield games
            start = games.stop

    def next_size(games: int, seconds: float, window: int) -> int:
        wanted = _BATCHED_JOB_SECONDS if runner.wants_large_batches else _JOB_SECONDS
        limit = games * (_MAX_GROWTH if plan.level is None else 2)
        return max(min(max(int(games * wanted / seconds), window), limit), fewest)

    if is_here:
        for games in jobs():
            start = time.perf_counter()
            yield from runner.play(games, keeps_moves, early)
            size = next_size(len(games), time.perf_counter() - start, _window_of(runner))
        return
    work = functools.partial(_play_on_worker, _packed(runner), keeps_moves, early)
    for played, seconds, window, error in pool.map(work, jobs()):
        yield played
        if error:
            raise error
        size = next_size(sum(len(block.games) for block in played.blocks), seconds, window)


def blocks_of(runner: Runner, pool: Pool, *, keeps_moves: bool) -> Iterator[Block]:
    """All the blocks of the runner's plan, in order."""
    return (block for played in play_jobs(runner, pool, 0, keeps_moves) for block in played.blocks)


def _window_of(runner: Runner) -> int:
    return runner.window.size if runner.window else 0


def _packed(runner: Runner) -> bytes:
    """No two tournaments have the same bytes, so workers load `py:` code anew for each."""
    sent = map(to_send, runner.players)
    return packed((uuid.uuid4(), runner.plan, list(sent), runner.concurrency))


# A worker keeps its runner between jobs, with the timer that will close it. The key has the thread,
# because two cannot share an entrant's processes. Whoever pops a runner owns it.
_kept: dict[tuple[int, bytes], tuple[Runner, threading.Timer]] = {}


def _play_on_worker(
    source: bytes, keeps_moves: bool, early: Mapping[int, Block], games: range
) -> _JobResult:
    """A cluster's worker outlives the tournament and is not told of its end, so it uses a timer."""
    if kept := _kept.pop(key := (threading.get_ident(), source), None):
        runner, closer = kept
        closer.cancel()
    else:
        _, plan, sent, concurrency = pickle.loads(source)
        runner = Runner(plan, [received(each) for each in sent], concurrency)
    start, blocks, ended = time.perf_counter(), list[Block](), list[Block]()
    try:
        for played in runner.play(games, keeps_moves, early):
            blocks += played.blocks
            ended += played.early
    except OspreyError as error:
        runner.close()
        return _JobResult(FinishedGames(blocks, ended), 0, 0, error)
    except BaseException:
        runner.close()
        raise
    closer = threading.Timer(_IDLE_SECONDS, _close_kept, [key])
    closer.daemon, _kept[key] = True, (runner, closer)
    closer.start()
    return _JobResult(
        FinishedGames(blocks, []), time.perf_counter() - start, _window_of(runner), None
    )


def _close_kept(key: tuple[int, bytes]) -> None:
    if kept := _kept.pop(key, None):
        runner, _ = kept
        runner.close()
