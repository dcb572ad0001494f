"""Playing many of a tournament's games at once."""

import contextlib
import math
import time
from collections.abc import Generator, Iterator, Mapping, Sequence

import numpy as np

from agents.arena.planning.plan import Entrant, Plan
from agents.arena.running.block import Block, FinishedGames
from agents.arena.running.in_flight import InFlight
from agents.arena.running.job_games import JobGames
from agents.arena.running.move_times import Stopwatch
from agents.arena.running.separate_decks import SeparateDecks, repeats_in
from agents.arena.running.time_limits import with_limits
from agents.players.compiled_dispatcher import CompiledDispatcher
from agents.players.wrappers.error_handling import ForfeitOnError, RetryOnOutage
from osprey_env.core.many_games.game_loop import GameLoop, Questions
from osprey_env.core.many_games.tables import Outcomes
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.dispatcher import Dispatcher
from osprey_env.core.players.player import Player
from osprey_env.support.errors import OspreyError

MAX_CONCURRENCY = 1024
_REPORT_SECONDS = 0.1  # Games that have ended are reported at most this often.
_QUICK_TURN = 0.2  # If a turn of all the open games takes this many seconds, a game takes ten.


class Window:
    """How many games are open at once.

    A window that can grow does so while its turns are quick, or while that halves a game's share of
    their time. So an agent that takes as long for any batch gets large ones, and one that takes
    long for each view has its games stored early.
    """

    def __init__(self, size: int, can_grow: bool = False) -> None:
        self.size, self._can_grow, self._seconds_a_game = size, can_grow, math.inf

    def note_turn(self, games: int, seconds: float) -> None:
        pays = seconds < _QUICK_TURN or seconds / games < self._seconds_a_game / 2
        if self._can_grow and games == self.size and pays:
            self.size, self._seconds_a_game = 4 * self.size, seconds / games


class _JobLoop(GameLoop):
    """The loop of a job. It opens the games at `rows` in that order, as the window has room."""

    def __init__(
        self,
        job_games: JobGames,
        dispatcher: Dispatcher,
        in_flight: InFlight | None,
        window: Window,
        rows: np.ndarray,
    ) -> None:
        super().__init__(job_games.tables, dispatcher)
        self._games, self._in_flight, self._window = job_games, in_flight, window
        self._unopened, self._ready, self._open_games = rows, rows[:0], 0
        self.first_game = job_games.first_game

    def run(self) -> Generator[Outcomes, None, None]:
        try:
            yield from super().run()
            if self._in_flight:
                self._in_flight.drain()
        finally:
            if self._in_flight:
                self._in_flight.close()

    def _next_tables(self) -> np.ndarray | None:
        """This is empty while every open game has a question in flight."""
        new, self._unopened = np.split(self._unopened, [self._window.size - self._open_games])
        self._open_games += len(new)
        return np.concatenate([self._ready, new]) if self._open_games else None

    def _movers(self, where: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return self._games.movers(where, seats)

    def _seeds(self, where: np.ndarray) -> np.ndarray:
        return self._games.seeds(where)

    def _ask(self, where: np.ndarray, questions: Questions) -> tuple[np.ndarray, Answers]:
        if self._in_flight:
            games, answers = self._in_flight.exchange(questions)
            return games - self.first_game, answers
        start, answered = time.perf_counter(), super()._ask(where, questions)
        self._window.note_turn(self._open_games, time.perf_counter() - start)
        return answered

    def _step(self, where: np.ndarray, answers: Answers) -> Outcomes:
        outcomes = self._games.play(where, answers)
        has_ended = outcomes.finished[where]
        self._ready, ended = where[~has_ended], (where[has_ended] + self.first_game).tolist()
        self._open_games -= len(ended)
        (self._in_flight or self.dispatcher).finish(ended, self.game)
        return outcomes


class Runner:
    """A tournament's entrants, ready to play any of its games in this process.

    Each move's seed depends on the plan's seed, the game's number and the turn alone.
    """

    def __init__(self, plan: Plan, players: Sequence[Player], concurrency: int = 1) -> None:
        self.plan, self.players, self.concurrency = plan, players, min(concurrency, plan.games)
        self._times = np.zeros((len(players), 2))
        guarded = map(self._guarded, players, plan.entrants, self._times)
        self.dispatcher = CompiledDispatcher([*guarded], [plan.rules])
        traits = [player.traits for player in self.dispatcher.players]
        waiting = sum(each.runs_user_code for each in traits)
        self.is_concurrent = self.concurrency > 1 and waiting > 0
        # Kernels are as quick with few games as with many, and so is a player of single moves.
        self.wants_large_batches = all(each.takes_batches for each in traits) and not (
            self.dispatcher.are_all_compiled or self.is_concurrent
        )
        is_costly = any(each.cost == "paid" for each in traits)
        self._stores_early = self.is_concurrent or is_costly
        self._batches_in_flight = self.is_concurrent and any(
            each.runs_user_code and each.takes_batches for each in traits
        )
        self.window: Window | None = None  # Without one, all the games of a job are open at once.
        if self.is_concurrent:
            self.window = Window(self.concurrency * waiting)
        elif plan.move_timeout and any(each.memory == "turns" for each in traits):
            self.window = Window(1)  # A process that is killed takes its games' memory with it.
        elif is_costly:
            self.window = Window(1)  # A stop then loses the answers of one game at most.
        elif self.wants_large_batches:
            self.window = Window(plan.block_size, can_grow=True)
        self._has_started = False

    def close(self) -> None:
        self.dispatcher.close()

    def play(
        self, games: range, keeps_moves: bool, early: Mapping[int, Block]
    ) -> Iterator[FinishedGames]:
        """Report the games as they end. Those that `early` holds are not played again."""
        for player in () if self._has_started else self.dispatcher.players:
            player.start(self.plan.rules)
        self._has_started, self._times[:] = True, 0
        job_games = JobGames(self.plan, games, keeps_moves, early)
        job_games.play_in_kernels(self.dispatcher)
        reported_at = time.perf_counter()
        # With nothing to store and no test to stop them, games lose nothing by all being open.
        is_unbounded = self.wants_large_batches and not keeps_moves and self.plan.level is None
        window = Window(len(games)) if is_unbounded or not self.window else self.window
        in_flight = InFlight(self.dispatcher, self.concurrency) if self.is_concurrent else None
        rows = job_games.unfinished()
        if self._batches_in_flight:  # Games that are open together then fill one batch.
            decks = self.plan.seatings(rows + games.start)[0]
            rows = rows[np.lexsort((repeats_in(decks), decks // window.size))]
        loop = _JobLoop(job_games, self.dispatcher, in_flight, window, rows)
        with contextlib.closing(loop.run()) as steps:
            try:
                for _ in steps:
                    if time.perf_counter() - reported_at > _REPORT_SECONDS:
                        yield self._report(job_games, with_early=self._stores_early and keeps_moves)
                        reported_at = time.perf_counter()
            except OspreyError:
                yield self._report(job_games, with_early=keeps_moves)
                raise
        yield self._report(job_games, with_early=False)

    def _report(self, job_games: JobGames, *, with_early: bool) -> FinishedGames:
        played = job_games.report(with_early=with_early)
        if played.blocks:
            rows = zip(self.plan.names, self._times.tolist(), strict=True)
            played.blocks[0] = played.blocks[0]._replace(
                times={n: own for n, own in rows if own[0]}
            )
            self._times[:] = 0
        return played

    def _guarded(self, player: Player, entrant: Entrant, times: np.ndarray) -> Player:
        limits = self.plan.move_timeout, self.concurrency if player.traits.runs_user_code else 1
        player = with_limits(player, entrant.name, *limits)
        takes_batches = any(member.traits.takes_batches for member in player.members)
        if self.plan.is_competition and not all(each.compiled.strategy for each in player.members):
            player = Stopwatch(player, times)
        if not player.traits.runs_user_code:
            return player
        player = RetryOnOutage(ForfeitOnError(player, entrant.name), entrant.name)
        return SeparateDecks(player, self.plan) if takes_batches else player
