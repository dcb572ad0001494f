"""Running a tournament."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from agents.arena.planning.cross_play import teams_of
from agents.arena.planning.entrants import Entry, RuleFlags, enter, rules_for
from agents.arena.planning.plan import MAX_BLOCK, Plan
from agents.arena.planning.schedule import CROSS_PLAY, SCHEDULES
from agents.arena.results.store import Store, stored_plan_in
from agents.arena.results.summary import Results
from agents.arena.results.totals import Totals
from agents.arena.resuming.audit import audit
from agents.arena.resuming.fingerprints import fingerprint_of
from agents.arena.running.block import Block, FinishedGames, refuse_forfeits
from agents.arena.running.executors import open_pool
from agents.arena.running.jobs import blocks_of, play_jobs
from agents.arena.running.runner import MAX_CONCURRENCY, Runner
from agents.arena.running.serialization import is_loaded_anew
from agents.display.status import reporting
from agents.players.loading import Source
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import CLASSIC, Rules, checked_rules
from osprey_env.core.seeds import TEST_SEED
from osprey_env.support.checks import checked_path, one_of, real_number, whole_number, yes_or_no
from osprey_env.support.errors import OspreyError, brief

DEFAULT_DECKS = 1000
DEFAULT_MOST_DECKS = 1_000_000  # This is the default when playing until decided.
DEFAULT_OPPONENT = "expert"  # Every team of cross-play meets this agent.
_SLOW_BLOCK = 16


def tournament(
    entrants: Sequence[Source] | Mapping[str, Source],
    rules: Rules | None = None,
    *,
    decks: int | None = None,
    seed: int | None = None,
    schedule: str = "round-robin",
    until_decided: bool = False,
    level: float = 0.01,
    move_timeout: float | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int = 1,
    cluster: str | None = None,
    progress: Callable[[int, int], None] | bool | None = None,
    against: Source | None = None,
    concurrency: int = 1,
    vouch: bool = False,
    logs: str | os.PathLike[str] | None = None,
) -> Results:
    """Compare agents in duplicate play. See `docs/tournaments.md`.

    The games in `out` are reused only if the settings, each `weights_hash` and each program's
    version are the same, and each entrant passes two checks.

    - Its fingerprint must be the same. That covers your code that it reaches, the values that it
      holds, and the files and folders that its arguments or command name. It leaves out installed
      libraries, comments, SQLite files, logs that the entrant writes, and a folder that has over
      1,000 files or holds the current one.
    - It must make 64 stored moves again, or 1,024 if one of its values has changed. One that does
      not repeat itself passes if its moves are as like the stored ones as they are like each other.
      An unchanged agent with a `weights_hash` is not asked.

    Adding decks gives the results of one run with that many. Adding entrants gives the same decks
    and lineups as one run with all of them, but other random numbers for the agents.

    Workers and timed entrants do not run your script. They get pickles of its agents and of your
    modules' variables, without the settings that you made in installed libraries. A timed entrant
    prints to standard error, and forfeits as `crashed` if its process dies. A quick built-in agent
    is timed only under a limit of less than 0.1 seconds. With `workers` and `concurrency`, a stop
    loses the open jobs, which have at least four times `concurrency` games.

    Args:
        entrants: Agents, or whatever `load` takes. A dict gives them names.
        rules: By default, those that the trained entrants share, or else two-player Osprey.
        decks: For each group of entrants: 1,000 by default, or at most 1,000,000 until decided.
        seed: Seeds the decks and all other randomness. By default they are the test decks, which no
            training deals, or those of the tournament in `out`.
        schedule: `"round-robin"`, `"gauntlet"`, `"solo"` or `"cross-play"`.
        until_decided: Whether to stop once a sequential test of two entrants has a verdict.
        level: In that test, a score within this of par counts as level.
        move_timeout: The seconds after which a move forfeits its game.
        out: An SQLite file for the games. A later call plays only those that are missing.
        workers: How many local cores play.
        cluster: The address of a Dask scheduler to use instead.
        progress: True shows a progress bar. A function is called with the games played and planned.
        against: In cross-play, the opponent of every team. By default it is `expert`.
        concurrency: How many questions are kept in flight for each entrant that is not built in.
            Above 1, those agents are called from several threads.
        vouch: Reuse the games in `out` without checking the entrants' code, files and moves.
        logs: A folder in which each `cmd:` entrant's standard error is added to a file.
    """
    if yes_or_no("vouch", vouch) and out is None:
        raise OspreyError("vouch means nothing without out, where games are stored")
    path = None if out is None else checked_path("out", out)
    concurrency = whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY)
    stored = stored_plan_in(path) if path else None
    entries = _entries(entrants, schedule, against, is_timed=move_timeout is not None)
    rules = _rules(rules, entries, stored)
    logging: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
    if logs is not None:
        from agents.arena.running.program_logs import logging_programs  # noqa: PLC0415 (slow to import)

        logging = logging_programs(checked_path("logs", logs), [*entries])
    if schedule == CROSS_PLAY:
        entries[1:] = teams_of(entries[1:], rules)
    for place, (entrant, player) in enumerate(entries if path else ()):
        fingerprint = fingerprint_of(entrant.source, player)
        entries[place] = Entry(dataclasses.replace(entrant, fingerprint=fingerprint), player)
    if decks is None:
        decks = DEFAULT_MOST_DECKS if until_decided else DEFAULT_DECKS
    if not yes_or_no("until_decided", until_decided) and real_number("level", level, 0, 1) != 0.01:
        raise OspreyError("a level means nothing unless the entrants play until decided")
    reports = reporting(progress, "{:,} games")
    if until_decided and schedule == CROSS_PLAY:
        raise OspreyError("playing until decided needs 2 entrants, so it cannot be cross-play")
    band = real_number("level", level, 0, 1) if until_decided else None
    if seed is None:
        seed = stored.seed if stored else TEST_SEED
    players = [entry.player for entry in entries]
    if concurrency > 1 and not any(player.traits.runs_user_code for player in players):
        advice = "concurrency does nothing for built-in agents; workers would make them faster"
        warnings.warn(advice, stacklevel=2)
    with contextlib.ExitStack() as stack:
        stack.enter_context(logging)
        plan = plan_for(entries, rules, schedule, decks, seed, band, move_timeout)
        tell = stack.enter_context(reports)
        in_kernels = move_timeout is None and all(
            player.compiled.strategy and not is_loaded_anew(player) for entrant, player in entries
        )
        pool, store = stack.enter_context(open_pool(workers, cluster, in_kernels=in_kernels)), None
        if path:
            store = stack.enter_context(contextlib.closing(Store(path, plan)))
            plan = store.plan
        runner = stack.enter_context(contextlib.closing(Runner(plan, players, concurrency)))
        if store:
            store.check_end()
            audit(store, runner, is_vouched_for=vouch)
            store.save_plan()

        def play_from(first_game: int) -> Iterator[FinishedGames]:
            early = store.early_games() if store else {}
            jobs = play_jobs(runner, pool, first_game, store is not None, early)
            return stack.enter_context(contextlib.closing(jobs))

        if store and plan.earlier:  # A grown file's games count in another order than they came.
            _store_missing(play_from(store.count_games()), store, tell)
        totals = store.totals() if store else Totals(plan)
        if not totals.is_finished:
            tell(totals.games, plan.games)
            _add_up(play_from(totals.games), totals, store, tell)
    if concurrency > 1 and any(fault["kind"] == "timeout" for fault in totals.faults):
        risk = "an entrant that computes may have been late only because of the concurrency"
        warnings.warn(f"questions in flight share the cores, so {risk}", stacklevel=2)
    return Results(totals)


def match(
    first: Source,
    second: Source,
    rules: Rules,
    decks: int,
    seed: int,
    progress: Callable[[float], None] = lambda _: None,
) -> np.ndarray:
    """The first one's score in each cycle of their tournament. A forfeit is refused.

    `progress` is called with the share of the games that have been played.
    """
    entries = enter([first, second])
    plan = plan_for(entries, rules, "round-robin", decks, seed)
    players = [entry.player for entry in entries]
    with open_pool() as pool, contextlib.closing(Runner(plan, players)) as runner:
        outcomes = []
        for block in blocks_of(runner, pool, keeps_moves=False):
            outcomes.append(without_forfeits(block, plan).outcomes)
            progress(block.games.stop / plan.games)
    return Totals(plan).scores_by_cycle(np.concatenate(outcomes))[:, 0]


def without_forfeits(block: Block, plan: Plan) -> Block:
    refuse_forfeits(fault | {"entrant": plan.names[fault["entrant"]]} for fault in block.faults)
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
    """The plan of a tournament. Each player may first warn of the rules, or refuse them."""
    entrants, players = zip(*entries, strict=True)
    if len({entrant.name for entrant in entrants}) < len(entrants):
        raise OspreyError("two entrants have the same name")
    for entrant, player in entries:
        player.check_rules(rules, entrant.name)
    entrants = tuple(
        dataclasses.replace(
            entrant, program=player.identity.program, version=player.identity.version
        )
        for entrant, player in entries
    )
    size = _block_size(players, rules, is_timed=move_timeout is not None)
    return Plan(entrants, rules, kind, decks, seed, level, move_timeout, size)


def _entries(
    entrants: Sequence[Source] | Mapping[str, Source],
    schedule: str,
    against: Source | None,
    *,
    is_timed: bool,
) -> list[Entry]:
    """In cross-play, these are the opponent and then the single agents."""
    if one_of("the schedule", schedule, SCHEDULES) == CROSS_PLAY:
        return enter([DEFAULT_OPPONENT if against is None else against], fewest=1) + enter(entrants)
    if against is not None:
        raise OspreyError(f"against names the opponent in cross-play; {brief(schedule)} has none")
    return enter(entrants, is_timed=is_timed)


def _rules(given: Rules | RuleFlags | None, entries: list[Entry], stored: Plan | None) -> Rules:
    if not isinstance(given, RuleFlags | None):
        return checked_rules(given)
    flags = given or RuleFlags()
    # A stored tournament whose rules the flags give goes on, whatever its entrants trained for.
    with contextlib.suppress(OspreyError):
        if stored and stored.rules == flags.applied_to(CLASSIC):
            return stored.rules
    return rules_for(((entrant.name, player) for entrant, player in entries), flags)


def _block_size(players: Sequence[Player], rules: Rules, *, is_timed: bool) -> int:
    """A sequential test is checked after each block, so the size must not depend on timing."""
    if is_timed or not all(player.traits.cost == "quick" for player in players):
        return _SLOW_BLOCK
    return max(MAX_BLOCK // rules.usual_rounds, _SLOW_BLOCK)


def _store_missing(
    reports: Iterable[FinishedGames], store: Store, tell: Callable[[int, int], None]
) -> None:
    for blocks, early in reports:
        store.add(blocks, early)
        if blocks:
            tell(blocks[-1].games.stop, store.plan.games)


def _add_up(
    reports: Iterable[FinishedGames],
    totals: Totals,
    store: Store | None,
    tell: Callable[[int, int], None],
) -> None:
    for blocks, early in reports:
        counted = []
        for block in blocks:
            if not totals.is_finished:
                totals.add(block)
                counted.append(block)
        if store:
            store.add(counted, early)
        if counted:
            tell(totals.games, totals.plan.games)
        if totals.verdict:
            return
