"""Running a tournament."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from agents.arena.audit import audit
from agents.arena.cross_play import teams_of
from agents.arena.entrants import Entry, Source, enter
from agents.arena.plan import MAX_BLOCK, Plan
from agents.arena.results.store import Store
from agents.arena.results.summary import Results
from agents.arena.results.totals import Totals
from agents.arena.running.block import Block
from agents.arena.running.executors import open_pool
from agents.arena.running.jobs import play_jobs
from agents.arena.running.runner import Runner
from agents.arena.schedule import CROSS_PLAY, SCHEDULES
from osprey_env.core.agent import Agent, BatchAgent, introduce
from osprey_env.core.ruleset.rules import Rules, checked_rules
from osprey_env.support.checks import checked_path, one_of, real_number, yes_or_no
from osprey_env.support.errors import OspreyError, brief

DEFAULT_DECKS = 1000
DEFAULT_MOST_DECKS = 1_000_000  # When playing until decided.
DEFAULT_OPPONENT = "expert"  # In cross-play.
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
    against: Source | None = None,
) -> Results:
    """Compare agents in duplicate play. See `docs/tournaments.md`.

    Args:
        entrants: Agents, or whatever `load` takes. A dict gives them names.
        rules: By default, two-player Osprey.
        decks: For each group of entrants: 1,000 by default, or at most 1,000,000 until decided.
        seed: Seeds the decks and all other randomness.
        schedule: `"round-robin"`, `"gauntlet"`, `"solo"` or `"cross-play"`.
        until_decided: Whether to stop once a sequential test of two entrants has a verdict.
        level: In that test, a score within this of par counts as level.
        move_timeout: The seconds after which a move forfeits its game.
        out: An SQLite file for the games. A later call plays only those that are missing.
        workers: How many local processes play.
        cluster: The address of a Dask scheduler to use instead.
        progress: It is called with the numbers of games played and planned.
        against: In cross-play, the opponent of every team. By default it is `expert`.
    """
    rules = checked_rules(rules)
    entries = _entries(entrants, rules, schedule, against)
    if decks is None:
        decks = DEFAULT_MOST_DECKS if until_decided else DEFAULT_DECKS
    if not yes_or_no("until_decided", until_decided) and real_number("level", level, 0, 1) != 0.01:
        raise OspreyError("a level means nothing unless the entrants play until decided")
    if progress is not None and not callable(progress):
        raise OspreyError(f"progress must be a function, not {brief(progress)}")
    if until_decided and schedule == CROSS_PLAY:
        raise OspreyError("playing until decided needs 2 entrants, so it cannot be cross-play")
    band = real_number("level", level, 0, 1) if until_decided else None
    plan = plan_for(entries, rules, schedule, decks, seed, band, move_timeout)
    agents, tell = [entry.agent for entry in entries], progress or (lambda *_: None)
    with contextlib.ExitStack() as stack:
        pool, store = stack.enter_context(open_pool(workers, cluster)), None
        if out is not None:
            store = stack.enter_context(contextlib.closing(Store(checked_path("out", out), plan)))
            plan = store.plan
        runner = stack.enter_context(contextlib.closing(Runner(plan, agents)))
        play = functools.partial(play_jobs, runner, agents, pool, keep_choices=store is not None)
        if store:
            store.check_end()
            audit(store, runner)
            store.save_plan()
        if store and plan.earlier:  # Its games are not played in the order in which they count.
            _store_missing(play, store, tell)
        totals = store.totals() if store else Totals(plan)
        if not totals.is_finished:
            tell(totals.games, plan.games)
            _add_up(play(totals.games), totals, store, tell)
    return Results(totals)


def match(first: Source, second: Source, rules: Rules, decks: int, seed: int) -> np.ndarray:
    """The first one's score in each cycle of their tournament. A forfeit is refused."""
    entries = enter([first, second])
    plan, agents = plan_for(entries, rules, "round-robin", decks, seed), [e.agent for e in entries]
    with open_pool() as pool, contextlib.closing(Runner(plan, agents)) as runner:
        blocks = itertools.chain.from_iterable(play_jobs(runner, agents, pool, 0, False))
        outcomes = np.concatenate([faultless(block, plan).outcomes for block in blocks])
    return Totals(plan).scores_by_cycle(outcomes)[:, 0]


def faultless(block: Block, plan: Plan) -> Block:
    for fault in block.faults:
        raise OspreyError(f"{plan.names[fault['entrant']]} forfeited a game: {fault['example']}")
    return block


def plan_for(
    entries: Sequence[Entry],
    rules: Rules,
    kind: str,
    decks: int,
    seed: int,
    level: float | None = None,
    move_timeout: float | None = None,
) -> Plan:
    """Each agent may first warn of the rules, or refuse them."""
    entrants, agents = zip(*entries, strict=True)
    if len({entrant.name for entrant in entrants}) < len(entrants):
        raise OspreyError("two entrants have the same name")
    for entrant, agent in entries:
        introduce(agent, rules, entrant.name)
    size = _block_size(agents, rules, is_timed=move_timeout is not None)
    return Plan(entrants, rules, kind, decks, seed, level, move_timeout, size)


def _entries(entrants: Any, rules: Rules, schedule: str, against: Source | None) -> list[Entry]:
    if one_of("the schedule", schedule, SCHEDULES) == CROSS_PLAY:
        opponent = enter([DEFAULT_OPPONENT if against is None else against], fewest=1)
        return opponent + teams_of(enter(entrants), rules)
    if against is not None:
        raise OspreyError(f"against names the opponent in cross-play; {brief(schedule)} has none")
    return enter(entrants)


def _block_size(agents: Sequence[Agent], rules: Rules, *, is_timed: bool) -> int:
    """A sequential test looks after each block, so this must not depend on the machine."""
    if is_timed or not all(isinstance(agent, BatchAgent) and agent.is_quick for agent in agents):
        return _SLOW_BLOCK
    return max(MAX_BLOCK // rules.usual_rounds, _SLOW_BLOCK)


def _store_missing(
    play: Callable[[int], Iterable[list[Block]]], store: Store, tell: Callable[[int, int], None]
) -> None:
    for blocks in play(store.count_games()):
        store.add(blocks)
        tell(blocks[-1].games.stop, store.plan.games)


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
