"""Games as JSON Lines, one to a line. `docs/formats.md` has the layout."""

import dataclasses
import io
import itertools
import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.move import Move
from osprey_env.core.ruleset.notation import distinct_ids, names_of
from osprey_env.core.ruleset.rules import Rules, stored_rules
from osprey_env.support.checks import checked_path, whole_number, yes_or_no
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.files import (
    acquire_lock,
    check_header,
    encoding_of,
    header,
    open_bytes,
    parse_json,
    reading,
)
from osprey_env.support.outputs import FileKind, check_output, writing
from osprey_env.support.settings import validated

RECORD_VERSION = 3
MAX_LINE = 4_000_000  # This counts characters. A game of 1,000 rounds takes about one million.
MAX_GAME_NOTES = 200_000  # A game keeps its notes up to this many characters, so its line fits.

Notes: TypeAlias = tuple[tuple[int, str], ...]


@dataclasses.dataclass(frozen=True)
class SeatAgent:
    """The single agent that played a seat. Its `source` is only ever compared, never loaded."""

    name: str
    source: str | None = None
    weights_hash: str | None = None


@dataclasses.dataclass(frozen=True)
class Record:
    """A game, finished or not, with every deck that it used, so that it needs no seed."""

    rules: Rules
    """The game's settings."""
    dealer: int
    """The dealer of the first round."""
    decks: tuple[tuple[int, ...], ...]
    """For each round begun, the ids of its deck, top card first."""
    moves: tuple[Move, ...]
    """The moves of all rounds, in order."""
    forfeit: bool
    """Whether the side to move forfeited after the last move."""
    points: tuple[int, ...]
    """By side, its points after the last move."""
    names: tuple[str, ...] | None = None
    """By seat, who played."""
    notes: Notes = ()
    """What the players said: pairs of a place in `moves` and a text. A forfeit comes last."""
    # By seat, this has the agent where it is known. It is empty if none is.
    agents: tuple[SeatAgent | None, ...] = dataclasses.field(default=(), compare=False, repr=False)

    @classmethod
    def of(cls, game: Game, names: Sequence[str] | None = None) -> "Record":
        """The record of a game that was played from its start."""
        if not isinstance(game, Game):
            raise OspreyError(f"a record is made of a Game, not {brief(game)}")
        if not game.decks:
            raise OspreyError(
                "a game that began from a position, a sample or a table has no record"
            )
        return cls(
            game.rules,
            game.first_dealer,
            game.decks,
            game.all_moves,
            game.forfeiter is not None,
            game.points,
            None if names is None else _checked_names(names, game.rules),
        )

    def positions(self) -> Iterator[Game]:
        """The game before each move, and at the end. It is one object; `clone` it to keep one."""
        game = Game(self.rules, seed=0, deck=self._deck(0), dealer=self.dealer)
        for number, move in enumerate(self.moves, 1):
            yield game
            try:
                game.play(move)
            except OspreyError as error:
                raise OspreyError(f"move {number}: {error}") from None
            if game.just_scored and not game.is_over:
                game.deal_again(self._deck(game.round))
        if self.forfeit:
            game.forfeit()
        if game.points != self.points:
            raise OspreyError(f"the moves give the points {game.points}, not {brief(self.points)}")
        yield game

    def replay(self) -> Game:
        """The game after its last move."""
        *_, game = self.positions()
        return game

    def _deck(self, round_number: int) -> tuple[int, ...]:
        if round_number >= len(self.decks):
            raise OspreyError(f"there is no deck for round {round_number + 1}")
        return self.decks[round_number]


def kept_notes(notes: Sequence[tuple[int, str]]) -> Notes:
    """A game's first notes, up to MAX_GAME_NOTES characters."""
    totals = itertools.accumulate(len(text) for _, text in notes)
    return tuple(note for note, total in zip(notes, totals, strict=True) if total <= MAX_GAME_NOTES)


def _holds_records(path: Path) -> bool:
    next(read_records(path), None)
    return True


RECORDS = FileKind("records of games", _holds_records, is_costly=True)


def write_records(
    path: str | os.PathLike[str],
    games: Iterable[Game | Record] | Game | Record,
    *,
    append: bool = False,
    overwrite: bool = False,
) -> None:
    """Write games as JSON Lines: all of them, or none.

    A file that holds records already needs `append` or `overwrite`. Any other file is refused.
    """
    path = checked_path("the records' file", path)
    lines = map(line_of, as_records(games))
    if not yes_or_no("append", append):
        with writing(path, RECORDS, overwrite=overwrite) as file:
            file.writelines(lines)
        return
    if yes_or_no("overwrite", overwrite):
        raise OspreyError("give append or overwrite, not both")
    content = b"".join(lines)
    with reading(path, "write"):
        if not (target := path.resolve()).parent.is_dir():
            raise OspreyError("its folder does not exist")
        lock = acquire_lock(target.parent / f".{target.name}.lock")
    try:
        _append(path, content)
    finally:
        lock.release()


def as_records(games: Any) -> Iterator[Record]:
    """Yield a record for each game or record given. One may be given alone, without a list."""
    if isinstance(games, str | bytes | dict):
        raise OspreyError(f"games must be games or records, not {brief(games)}")
    try:
        each = iter(games)
    except TypeError:
        each = iter([games])
    return (game if isinstance(game, Record) else Record.of(game) for game in each)


def _append(path: Path, lines: bytes) -> None:
    check_output(path, RECORDS, overwrite=True)
    with reading(path, "write"), path.open("a+b", buffering=0) as file:
        file.seek(0)
        if encoding_of(file.read(2)) == "utf-16":
            raise OspreyError("it is UTF-16; save it as UTF-8 to add to it")
        end = file.seek(0, os.SEEK_END)
        file.seek(max(end - 1, 0))
        lines = lines if file.read(1) in (b"", b"\n") else b"\n" + lines
        if file.write(lines) < len(lines):
            file.truncate(end)
            raise OspreyError("the disk is full")


def read_records(path: str | os.PathLike[str]) -> Iterator[Record]:
    """Each record in turn, once it is known to replay. Blank lines are skipped."""
    return records_from(path, 0)


def records_from(path: str | os.PathLike[str], first: int) -> Iterator[Record]:
    """Like `read_records`, but start at record number `first`. Earlier ones are not checked."""
    path = checked_path("the records' file", path)
    with reading(path), open_bytes(path) as raw:
        file = io.TextIOWrapper(raw, encoding_of(raw.peek(2)), errors="replace")
        counter = itertools.count()
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
            try:
                if len(line) > MAX_LINE:
                    raise OspreyError(f"it is longer than the limit of {MAX_LINE:,} characters")
                # Files that were joined together keep their byte-order and end-of-file marks.
                text = line.strip().strip("\ufeff\x1a")
                # A line of other text is refused, so that it cannot shift the games' numbers.
                is_wanted = text and (next(counter) >= first or text[0] != "{")
                record = _record_from(parse_json(text)) if is_wanted else None
            except OspreyError as error:
                raise OspreyError(f"line {number}: {error}") from None
            if record:
                yield record


@dataclasses.dataclass(frozen=True)
class _Line:
    """A record as it is stored, after its header."""

    rules: dict[str, Any]
    points: list[int]
    forfeit: bool
    dealer: int
    decks: list[str | list[str | int]]
    moves: list[str]
    names: list[str] | None = None
    notes: dict[int, str] | None = None
    agents: list[SeatAgent | None] | None = None


def line_of(record: Record) -> bytes:
    line = header("record", RECORD_VERSION) | {"rules": record.rules.stored()}
    line |= {name: getattr(record, name) for name in ("names", "points", "forfeit", "dealer")}
    line |= {"decks": [*map(names_of, record.decks)], "moves": [*map(str, record.moves)]}
    line |= {"notes": dict(record.notes)} if record.notes else {}
    line |= {"agents": record.agents} if any(record.agents) else {}
    return json.dumps(line, default=vars).encode() + b"\n"


def _record_from(data: Any) -> Record:
    check_header(data, "record", RECORD_VERSION)
    line = validated(_Line, {name: data[name] for name in _Line.__match_args__ if name in data})
    rules = stored_rules(line.rules)
    record = Record(
        rules,
        line.dealer,
        tuple(tuple(distinct_ids("a deck", deck)) for deck in line.decks),
        tuple(map(Move.parse, line.moves)),
        line.forfeit,
        tuple(line.points),
        None if line.names is None else _checked_names(line.names, rules),
        tuple(sorted((line.notes or {}).items())),
        tuple(line.agents or ()),
    )
    if len(record.agents) not in (0, rules.players):
        raise OspreyError(f"agents must have {rules.players} entries, one a seat")
    for place, _ in record.notes:
        whole_number("the move of a note", place, 0, len(record.moves) - 1 + record.forfeit)
    record.replay()
    return record


def _checked_names(names: Any, rules: Rules) -> tuple[str, ...]:
    is_list = isinstance(names, Collection) and getattr(names, "ndim", 1) == 1
    are_strings = is_list and all(isinstance(name, str) for name in names)
    if not are_strings or len(names) != rules.players:
        raise OspreyError(f"names must be {rules.players} strings, one a seat, not {brief(names)}")
    return tuple(names)
