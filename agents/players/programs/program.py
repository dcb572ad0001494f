"""A program in any language as a player. `docs/programs.md` has the protocol."""

import copy
import hashlib
import itertools
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agents.players.programs.copies import START_SECONDS, Copies
from agents.players.programs.pipe import Pipe
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import FORFEIT
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.json_text import moves_as_json
from osprey_env.core.players.adapters import checked_probabilities
from osprey_env.core.players.answers import Answers, Failure, Fault, Note, note_text
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.core.players.traits import Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.checks import Unchecked
from osprey_env.support.errors import OspreyError, brief

_SEED_BITS = 53  # JavaScript holds whole numbers exactly up to this size.


class _Seat(NamedTuple):
    """One seat of one game, as the program knows it."""

    token: str  # It stands for the game in messages.
    asked: list[Pipe]  # These copies have moved for the seat.


class Program(Player):
    """Nothing is started until it meets some rules. Several threads may ask it at once."""

    traits = Traits(
        is_foreign=True,
        sees_ends=True,
        makes_notes=True,
        keeps_time=True,
        reads_history=True,
        reads_seat_number=True,
    )

    def __init__(self, command: str) -> None:
        self._source = f"cmd:{command}"
        self._copies = Copies(_with_program_found(command))
        self._seconds: float | None = None
        self._concurrency = 1
        self._games: dict[int, dict[int, _Seat]] = {}  # The keys are the game and then the seat.
        self._ids = itertools.count(1)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_games": {}, "_ids": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _ids=itertools.count(1))

    @property
    def default_name(self) -> str:
        return self._source

    def meet(self, rules: Rules, name: str | None = None) -> None:
        self._start(rules, 1)

    def start(self, rules: Rules) -> None:
        self._start(rules, self._concurrency)

    def fresh(self) -> "Program":
        twin = copy.copy(self)
        twin._copies = self._copies.successor()
        return twin

    def limited(self, seconds: float | None, concurrency: int) -> Player:
        twin = self.fresh()
        twin._seconds, twin._concurrency = seconds, concurrency
        return twin

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        moves, faults, notes = views.legal_moves(), dict[int, Fault](), dict[int, Note]()
        codes, offsets = moves.codes[moves.offsets[:-1]], moves.offsets.tolist()
        rows = np.flatnonzero(np.diff(moves.offsets) > 1)
        asked = views.take(rows)
        for at, rules, view in asked.as_json():
            row, seat = rows.item(at), asked.states["viewer"].item(at)
            legal = moves.codes[offsets[row] : offsets[row + 1]].tolist()
            seats = {} if games is None else self._games.setdefault(games.item(row), {})
            try:
                codes[row], note = self._ask(rules, view, legal, seeds.item(row), seats, seat)
            except Failure as failure:
                codes[row], note = FORFEIT, Note(note_text(f"It forfeits: {failure}"))
                faults[row] = Fault(failure.kind, str(failure), failure)
            if note:
                notes[row] = note
        return Answers(codes, faults, notes)

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        for seat, (token, asked) in self._games.pop(game, {}).items():
            ((_, _, view),) = Views.of([views[seat]]).as_json()
            for pipe in asked:
                pipe.tell(f'{{"type":"end","game":"{token}","view":{view}}}', START_SECONDS)

    def close(self) -> None:
        self._copies.close()

    def _start(self, rules: Rules, count: int) -> None:
        try:
            self._copies.start(rules, count)
        except Failure as failure:
            raise Failure(f"cannot start {self._source}: {failure}", failure.kind) from None
        self.program, self.version = self._copies.identity or (None, None)

    def _ask(
        self,
        rules: Rules,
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
        pipe = self._copies.take(rules, seat.asked)
        try:
            if pipe not in seat.asked:
                seat.asked.append(pipe)
            reply = pipe.ask(question, self._seconds)
            place = _move_in(reply, number, len(legal), pipe)
            return legal[place], _note_in(reply, len(legal), pipe)
        except KeyboardInterrupt:  # Its answer may still come, and must not meet another question.
            pipe.kill()
            raise
        finally:
            self._copies.give_back(pipe, rules)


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


def _move_in(reply: dict[str, Unchecked], number: int, count: int, pipe: Pipe) -> int:
    """Some languages write every number as a float, so 2.0 counts as 2."""
    given, place = reply.get("id"), reply.get("move", "missing")
    if type(given) not in (int, float) or given != number:
        found = f"the id {brief(given)}" if "id" in reply else f"{brief(reply)}, which has no id"
        raise pipe.failure("malformed", f"it answered question {number} with {found}")
    if type(place) not in (int, float) or place not in range(count):
        wanted = f'a place in "moves", from 0 to {count - 1}'
        raise pipe.failure("illegal", f"it answered {brief(reply)}, but the move must be {wanted}")
    return int(place)


def _note_in(reply: dict[str, Unchecked], count: int, pipe: Pipe) -> Note | None:
    text, shares = reply.get("note"), reply.get("probabilities")
    if text is None and shares is None:
        return None
    try:
        if not isinstance(text, str | None):
            raise OspreyError(f'"note" must be a string, not {brief(text)}')
        shares = None if shares is None else checked_probabilities(shares, count).tolist()
    except OspreyError as error:
        raise pipe.failure("malformed", str(error)) from None
    return Note(note_text(text or ""), shares)
