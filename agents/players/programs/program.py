"""A program in any language as a player. `docs/programs.md` has the protocol."""

import contextlib
import copy
import dataclasses
import hashlib
import itertools
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.players.base.process_player import ProcessPlayer
from agents.players.programs.protocol import ProgramCommand, ask_for_move, greeting_for
from agents.processes.pool import LineProcess, ProcessPool
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import FORFEIT
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.json_text import moves_as_json
from osprey_env.core.players.answers import Answers, Failure, Fault, Note, note_text
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError, brief

_SEED_BITS = 53  # JavaScript holds whole numbers exactly up to this size.


class _Seat(NamedTuple):
    """One seat of one game, as the program knows it."""

    token: str  # It stands for the game in messages.
    asked: list[LineProcess]  # These copies have moved for the seat.


class Program(ProcessPlayer):
    """An outside program as a player. Nothing is started until it is given some rules.

    Several threads, or the calls of one `Loop`, may ask it at once.
    """

    traits = Traits(
        runs_user_code=True,
        memory="ends",
        makes_notes=True,
        reads="history",
        reads_seat_number=True,
    )

    def __init__(self, command: str) -> None:
        self.identity = Identity(f"cmd:{command}")
        self._command = ProgramCommand(_with_program_found(command))
        self._pool = ProcessPool(self._command)
        self._seconds: float | None = None
        self._concurrency = 1
        self._games: dict[int, dict[int, _Seat]] = {}  # The keys are the game and then the seat.
        self._ids = itertools.count(1)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_games": {}, "_ids": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _ids=itertools.count(1))

    def check_rules(self, rules: Rules, name: str | None = None, *, dry_run: bool = False) -> None:
        if not dry_run:
            self._start(rules, 1)

    def start(self, rules: Rules) -> None:
        self._start(rules, self._concurrency)

    def fresh(self) -> "Program":
        """Copies that have never been asked go to the new player, which saves a start."""
        twin = copy.copy(self)
        twin._pool = ProcessPool(self._command)
        if self._pool.is_unused:
            twin._pool, self._pool = self._pool, twin._pool
        return twin

    @contextlib.contextmanager
    def logging_to(self, log: Path) -> Iterator[None]:
        """Within the block, the program's copies add their standard error to this file."""
        self._pool.close()
        self._pool, self._command.log = ProcessPool(self._command), log
        try:
            yield
        finally:
            self._pool.close()
            self._pool, self._command.log = ProcessPool(self._command), None

    def limited(self, seconds: float | None, concurrency: int) -> Player:
        twin = self.fresh()
        twin._seconds, twin._concurrency = seconds, concurrency
        return twin

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        moves, faults, notes = views.legal_moves(), dict[int, Fault](), dict[int, Note]()
        codes, offsets = moves.codes[moves.offsets[:-1]], moves.offsets.tolist()
        rows = np.flatnonzero(np.diff(moves.offsets) > 1)
        asked, greeted, greeting = views.take(rows), None, ""
        viewers = asked.states["viewer"].tolist()
        for at, rules, view in asked.as_json():
            if rules is not greeted:
                greeted, greeting = rules, greeting_for(rules)
            row, seat = rows.item(at), viewers[at]
            legal = moves.codes[offsets[row] : offsets[row + 1]].tolist()
            seats = {} if games is None else self._games.setdefault(games.item(row), {})
            try:
                codes[row], note = self._ask(greeting, view, legal, seeds.item(row), seats, seat)
            except Failure as failure:
                codes[row], note = FORFEIT, Note(note_text(f"It forfeits: {failure}"))
                faults[row] = Fault(failure.kind, str(failure), failure)
            if note:
                notes[row] = note
        return Answers(codes, faults, notes)

    def end_game(self, game: int, views: Sequence[View]) -> None:
        for seat, (token, asked) in self._games.pop(game, {}).items():
            ((_, _, view),) = Views.of([views[seat]]).as_json()
            for process in asked:
                process.tell(f'{{"type":"end","game":"{token}","view":{view}}}')

    def close(self) -> None:
        self._pool.close()

    def _start(self, rules: Rules, count: int) -> None:
        try:
            self._pool.start(greeting_for(rules), count)
        except Failure as failure:
            raise Failure(f"cannot start {self.identity.name}: {failure}", failure.kind) from None
        self.identity = dataclasses.replace(
            self.identity, program=self._command.name, version=self._command.version
        )

    def _ask(
        self,
        greeting: str,
        view: str,
        legal: list[int],
        seed: int,
        seats: dict[int, _Seat],
        own: int,
    ) -> tuple[int, Note | None]:
        digest = hashlib.blake2b(b"%d" % seed, digest_size=16).digest()
        if own not in seats:  # A token made from a seed shows nothing of the deck's number.
            seats[own] = _Seat(digest[8:].hex(), [])
        seat, number = seats[own], next(self._ids)
        question = (
            f'{{"type":"act","id":{number},"game":"{seat.token}",'
            f'"seed":{int.from_bytes(digest[:8]) >> 64 - _SEED_BITS},'
            f'"seconds":{self._seconds or "null"},"view":{view},"moves":{moves_as_json(legal)}}}'
        )
        process = self._pool.take(greeting, seat.asked)
        if process not in seat.asked:
            seat.asked.append(process)
        try:
            place, note = ask_for_move(process, question, number, len(legal), self._seconds)
        except (Failure, KeyboardInterrupt):  # An answer that still comes must meet no question.
            self._pool.discard(process)
            raise
        self._pool.give_back(process, greeting)
        return legal[place], note


def words_of(command: str) -> list[str]:
    """Split a command as a POSIX shell does. On Windows, a backslash is an ordinary letter."""
    try:
        words = shlex.split(command.replace("\\", "\0") if sys.platform == "win32" else command)
    except ValueError as error:
        raise OspreyError(f"cannot split cmd:{command} into words: {str(error).lower()}") from None
    if not words or "\0" in command:
        raise OspreyError("cmd: must be followed by a command, as in 'cmd:node bot.js'")
    words = [word.replace("\0", "\\") for word in words]
    return [os.path.expanduser(word) if word.startswith("~/") else word for word in words]


def _with_program_found(command: str) -> list[str]:
    program, *arguments = words_of(command)
    if not (found := shutil.which(program)):
        cause = f"there is no program {brief(program)}"
        if os.path.isfile(program):
            cause = f"{brief(program)} must be executable and have a folder, as in ./bot; or name"
            cause += " its interpreter first"
        raise OspreyError(f"cannot start cmd:{command}: {cause}")
    # Windows cannot start `npx.cmd` by its bare name. Elsewhere, a cluster's worker finds its own.
    return [found if sys.platform == "win32" else program, *arguments]
