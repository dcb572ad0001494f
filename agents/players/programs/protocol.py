"""The greeting of a program, and the reading of its replies. `docs/programs.md` has the rest."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agents.processes.pool import LineProcess
from osprey_env.core.one_game.json_text import rules_as_json
from osprey_env.core.players.adapters import checked_probabilities
from osprey_env.core.players.answers import Failure, Note, note_text
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError, brief

PROTOCOL = 1
START_SECONDS = 60.0
_LONGEST_NAME = 100
_decode = json.JSONDecoder().raw_decode  # This saves a microsecond or two over `json.loads`.


class ProgramCommand:
    """A program's command, with the name and the version that its first copy gave."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self.log: Path | None = None
        self.name: str | None = None
        self.version: str | None = None

    def __str__(self) -> str:
        return _title(self.name, self.version)

    def await_ready(self, process: LineProcess) -> None:
        line = process.ask(None, START_SECONDS)
        try:
            self._check_ready(_object_in(line))
        except Failure as failure:
            raise Failure(process.kill_for(str(failure)), failure.kind) from None

    def _check_ready(self, reply: dict[str, Any]) -> None:
        if reply.get("type") != "ready":
            cause = f'it answered "hello" with {brief(reply)}, which lacks the type "ready"'
            raise Failure(cause, "malformed")
        name, version = (
            None if reply.get(key) is None else note_text(str(reply[key])[:_LONGEST_NAME]) or None
            for key in ("name", "version")
        )
        name = name or note_text(os.path.basename(self.words[0]))
        if self.name is None:
            self.name, self.version = name, version
        if (name, version) != (self.name, self.version):
            cause = f"it is now {brief(_title(name, version))}, but was {brief(str(self))}"
            raise Failure(cause, "malformed")


def greeting_for(rules: Rules) -> str:
    return f'{{"type":"hello","protocol":{PROTOCOL},"rules":{rules_as_json(rules)}}}'


def ask_for_move(
    process: LineProcess, question: str, number: int, count: int, seconds: float | None
) -> tuple[int, Note | None]:
    """The place of the program's move among `count`, and its note. A fault kills the process."""
    line = process.ask(question, seconds)
    try:
        reply = _object_in(line)
        return _move_in(reply, number, count), _note_in(reply, count)
    except Failure as failure:
        raise Failure(process.kill_for(str(failure)), failure.kind) from None


def _title(name: str | None, version: str | None) -> str:
    return " ".join(filter(None, [name, version]))


def _object_in(line: bytes) -> dict[str, Any]:
    text = line.decode(errors="replace").removeprefix("\ufeff").strip()
    try:
        reply, end = _decode(text)
    except (ValueError, RecursionError):
        reply, end = None, 0
    if not isinstance(reply, dict) or end < len(text):
        raise Failure(f"it sent {brief(text)}, which is not a JSON object", "malformed")
    return reply


def _move_in(reply: dict[str, Any], number: int, count: int) -> int:
    """Some languages write every number as a float, so 2.0 counts as 2."""
    given, place = reply.get("id"), reply.get("move", "missing")
    if type(given) not in (int, float) or given != number:
        found = f"the id {brief(given)}" if "id" in reply else f"{brief(reply)}, which has no id"
        raise Failure(f"it answered question {number} with {found}", "malformed")
    if type(place) not in (int, float) or place not in range(count):
        wanted = f'a place in "moves", from 0 to {count - 1}'
        raise Failure(f"it answered {brief(reply)}, but the move must be {wanted}", "illegal")
    return int(place)


def _note_in(reply: dict[str, Any], count: int) -> Note | None:
    text, shares = reply.get("note"), reply.get("probabilities")
    if text is None and shares is None:
        return None
    try:
        if not isinstance(text, str | None):
            raise OspreyError(f'"note" must be a string, not {brief(text)}')
        shares = None if shares is None else checked_probabilities(shares, count).tolist()
    except OspreyError as error:
        raise Failure(str(error), "malformed") from None
    return Note(note_text(text or ""), shares)
