"""Running a tournament."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from agents.arena.audit import audit
from agents.arena.plan import MAX_BLOCK, Entrant, Plan, check_entrant_count
from agents.arena.results.store import Store
from agents.arena.results.summary import Results
from agents.arena.results.totals import Totals
from agents.arena.running.block import Block
from agents.arena.running.executors import open_pool
from agents.arena.running.jobs import play_jobs
from agents.arena.running.runner import Runner
from agents.players.loading import load, split_code
from agents.run_files import checkpoints_of, steps_of
from osprey_env.core.agent import Agent, BatchAgent, checked_agent, introduce
from osprey_env.core.rules import Rules, checked_rules
from osprey_env.support.checks import checked_path, real_number, yes_or_no
from osprey_env.support.errors import OspreyError, brief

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
    for entrant, agent in zip(described, agents, strict=True):
        introduce(agent, rules, entrant.name)
    if decks is None:
        decks = DEFAULT_MOST_DECKS if until_decided else DEFAULT_DECKS
    if not yes_or_no("until_decided", until_decided) and real_number("level", level, 0, 1) != 0.01:
        raise OspreyError("a level means nothing unless the entrants play until decided")
    if progress is not None and not callable(progress):
        raise OspreyError(f"progress must be a function, not {brief(progress)}")
    size = _block_size(agents, rules, is_timed=move_timeout is not None)
    band = real_number("level", level, 0, 1) if until_decided else None
    plan = Plan(described, rules, schedule, decks, seed, band, move_timeout, size)
    tell = progress or (lambda *_: None)
    with contextlib.ExitStack() as stack:
        pool, store = stack.enter_context(open_pool(workers, cluster)), None
        if out is not None:
            store = stack.enter_context(contextlib.closing(Store(checked_path("out", out), plan)))
        totals = store.totals() if store else Totals(plan)
        runner = stack.enter_context(contextlib.closing(Runner(totals.plan, agents)))
        if store and totals.games:
            audit(store, totals, runner)
        if not totals.is_finished:
            tell(totals.games, plan.games)
            jobs = play_jobs(runner, agents, pool, totals.games, keep_choices=store is not None)
            _add_up(jobs, totals, store, tell)
    return Results(totals)


def checkpoints(run: str | os.PathLike[str]) -> dict[str, Any]:
    """All the checkpoints of a run, as entrants. A `@py:` after the run goes after each of them."""
    folder, code = split_code(str(checked_path("the run", run)))
    found = checkpoints_of(Path(folder))
    if not found:
        raise OspreyError(f"{folder} is not a run folder with checkpoints")
    name = folder if code else os.fspath(run)
    return {f"{name}@{steps_of(path)}": f"{path}@{code}" if code else path for path in found}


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
            agent, text = load(source), os.fspath(source)
            steps = steps_of(Path(split_code(text)[0]))
        else:
            agent, text, steps = checked_agent(f"entrant {brief(name)}", source), None, None
        digest = getattr(agent, "weights_hash", None)
        entrants.append(Entrant(str(name), text, None if digest is None else str(digest), steps))
        agents.append(agent)
    if len({entrant.name for entrant in entrants}) < len(entrants):
        raise OspreyError("two entrants have the same name")
    return tuple(entrants), agents


def _block_size(agents: Sequence[Agent], rules: Rules, *, is_timed: bool) -> int:
    """A sequential test looks after each block, so this must not depend on the machine."""
    if is_timed or not all(isinstance(agent, BatchAgent) and agent.is_quick for agent in agents):
        return _SLOW_BLOCK
    return max(MAX_BLOCK // rules.usual_rounds, _SLOW_BLOCK)


def _add_up(
    jobs: Iterable[list[Block]],
    totals: Totals,
    store: Store | None,
    tell: Callable[[int, int], None],
) -> None:
    for blocks in jobs:
        counted = []
        for block in blocks:
            if not totals.is_finished:
                totals.add(block)
                counted.append(block)
        if store:
            store.add(counted)
        tell(totals.games, totals.plan.games)
        if totals.is_finished:
            return
