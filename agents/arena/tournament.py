"""Running a tournament."""

import contextlib
import functools
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import cloudpickle

from agents.arena.plan import MAX_BLOCK, Entrant, Plan, check_entrant_count
from agents.arena.results.store import Store
from agents.arena.results.summary import Results
from agents.arena.results.totals import Totals
from agents.arena.running.block import Block, play_block
from agents.arena.running.executors import Pool, open_pool
from agents.players.loading import load
from agents.run_files import checkpoints_of, steps_of
from osprey_env.core.agent import Agent, BatchAgent, checked_agent
from osprey_env.core.rules import Rules, checked_rules
from osprey_env.support.errors import OspreyError, brief, one_line

Source = str | os.PathLike[str] | Agent
DEFAULT_DECKS = 1000
DEFAULT_MOST_DECKS = 1_000_000  # When playing until decided.
_SLOW_BLOCK = 16


def tournament(
    entrants: Sequence[Source] | Mapping[str, Source],
    rules: Rules | None = None,
    *,
    decks: int | None = None,
    seed: int = 0,
    schedule: str = "round-robin",
    until_decided: bool = False,
    level: float = 0.01,
    move_timeout: float | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int = 1,
    cluster: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Compare agents, or whatever `agents.load` takes, in duplicate play.

    A mapping gives them names. With `out`, games are stored there as they come, and a second call
    goes on from them. `progress(played, planned)` is told of games. See `docs/tournaments.md`.
    """
    rules = checked_rules(rules)
    described, agents = _enter(entrants)
    if decks is None:
        decks = DEFAULT_MOST_DECKS if until_decided else DEFAULT_DECKS
    size = _block_size(agents, rules, is_timed=move_timeout is not None)
    band = level if until_decided else None
    plan = Plan(described, rules, schedule, decks, seed, band, move_timeout, size)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(open_pool(workers, cluster))
        store = None
        if out is not None:
            store = stack.enter_context(contextlib.closing(Store(Path(out), plan)))
        totals = store.totals() if store else Totals(plan)
        if not totals.is_finished:
            _play(totals, agents, pool, store, progress or (lambda *_: None))
    return Results(totals)


def checkpoints(run: str | os.PathLike[str]) -> dict[str, Path]:
    """All the checkpoints of a run, as entrants."""
    found = checkpoints_of(Path(run))
    if not found:
        raise OspreyError(f"{run} is not a run folder with checkpoints")
    return {f"{os.fspath(run)}@{steps_of(path)}": path for path in found}


def named(sources: Sequence[Source]) -> dict[str, Source]:
    """A name for each entrant: what was typed, or its class's, with a number if that repeats."""
    by_name: dict[str, Source] = {}
    for source in sources:
        name = stem = (
            os.fspath(source) if isinstance(source, str | os.PathLike) else type(source).__name__
        )
        copies = 1
        while name in by_name:
            copies += 1
            name = f"{stem} ({copies})"
        by_name[name] = source
    return by_name


def _enter(
    given: Sequence[Source] | Mapping[str, Source],
) -> tuple[tuple[Entrant, ...], list[Agent]]:
    if isinstance(given, str) or not isinstance(given, Sequence | Mapping):
        raise OspreyError(f"entrants must be a list or a dict, not {brief(given)}")
    check_entrant_count(len(given))
    entrants, agents = [], []
    for name, source in (given if isinstance(given, Mapping) else named(given)).items():
        if isinstance(source, str | os.PathLike):
            agent, text, steps = load(source), os.fspath(source), steps_of(Path(source))
        else:
            agent, text, steps = checked_agent(f"entrant {brief(name)}", source), None, None
        entrants.append(Entrant(str(name), text, getattr(agent, "weights_hash", None), steps))
        agents.append(agent)
    return tuple(entrants), agents


def _block_size(agents: Sequence[Agent], rules: Rules, *, is_timed: bool) -> int:
    """About a second's work at most. It must not depend on the machine or on the workers."""
    if is_timed or not all(isinstance(agent, BatchAgent) and agent.is_quick for agent in agents):
        return _SLOW_BLOCK
    return max(MAX_BLOCK // rules.usual_rounds, _SLOW_BLOCK)


def _play(
    totals: Totals,
    agents: Sequence[Agent],
    pool: Pool,
    store: Store | None,
    progress: Callable[[int, int], None],
) -> None:
    plan = totals.plan
    if pool.executor is None:
        work = functools.partial(play_block, plan, agents, keep_choices=store is not None)
    else:
        work = functools.partial(_play_packed, _pack(plan, agents), keep_choices=store is not None)
    progress(totals.games, plan.games)
    with contextlib.closing(pool.map(work, plan.blocks(totals.games))) as blocks:
        for block in blocks:
            if store:
                store.add(block)
            totals.add(block)
            progress(totals.games, plan.games)
            if totals.is_finished:
                return


def _pack(plan: Plan, agents: Sequence[Agent]) -> bytes:
    """Code is loaded again by each worker, since it may hold what cannot be pickled."""
    sources = [entrant.source or "" for entrant in plan.entrants]
    sent = [s if s.startswith("py:") else agent for s, agent in zip(sources, agents, strict=True)]
    try:
        return cloudpickle.dumps((plan, sent))
    except Exception as error:
        raise OspreyError(f"an entrant cannot be sent to workers: {one_line(error)}") from None


@functools.lru_cache(maxsize=1)
def _unpack(packed: bytes) -> tuple[Plan, list[Agent]]:
    plan, sent = pickle.loads(packed)
    return plan, [load(each) if isinstance(each, str) else each for each in sent]


def _play_packed(packed: bytes, games: range, keep_choices: bool) -> Block:
    return play_block(*_unpack(packed), games, keep_choices)
