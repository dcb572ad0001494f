"""The command `osprey replay`, which shows or saves recorded games."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from PIL import Image

from agents.arena.results.saved_games import saved_game, saved_games
from agents.cli import flags, terminal
from osprey_env.data.records import RECORDS, Record, write_records
from osprey_env.rendering.commentary import seat_names, tell_record
from osprey_env.rendering.picture import draw_picture, is_picture
from osprey_env.rendering.text import draw_text
from osprey_env.support.checks import real_number
from osprey_env.support.errors import OspreyError, counted, printable
from osprey_env.support.outputs import FileKind, prepare_outputs, starts_with, writing

MAX_GIF_MOVES = 1000
ANIMATION = FileKind(
    "Osprey's animation of a game", lambda path: starts_with(b"GIF8")(path) and is_picture(path)
)


@dataclasses.dataclass(frozen=True)
class Options:
    """The arguments of `osprey replay`."""

    file: Path = flags.positional()
    """A file of records, or a tournament's results."""
    game: int | None = None
    """Which game of the file, counted from 0."""
    deck: int | None = None
    """In a tournament, the game on this deck number."""
    seats: tuple[str, ...] = ()
    """With --deck: the entrant on each side, in order."""
    gif: Path | None = None
    """Write an animation to this file, and print nothing of the game."""
    seconds: float = 1.0
    """How long the animation shows each move."""
    save: Path | None = None
    """Write the chosen game, or else all the games, to this file of records, and print none."""
    overwrite: bool = False
    """Let --save replace a file of records."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "replay", arguments)
    if "seconds" in typed and not options.gif:
        raise OspreyError("--seconds is the pace of an animation, so it needs --gif")
    if options.overwrite and not options.save:
        raise OspreyError("--overwrite replaces a file of records, so it needs --save")
    if options.save:
        _save(options, options.save)
        return
    record = saved_game(options.file, options.game, options.deck, options.seats)
    if options.gif:
        prepare_outputs([(options.gif, ANIMATION)], [options.file])
        _write_gif(record, options.gif, real_number("seconds", options.seconds, 0.02, 60))
        print(f"Saved {len(record.moves)} moves in {options.gif}.")
        return
    notes, names, mover = dict(record.notes), seat_names(record), 0
    for made, (game, lines) in enumerate(tell_record(record)):
        lines += _tell_note(names[mover], notes.get(made - 1))
        mover = game.seat
        if game.forfeiter is not None:
            lines += _tell_note(names[mover], notes.get(made))
        print(*lines, "", draw_text(game, record.names, colour=terminal.has_colour()), "", sep="\n")


def _tell_note(name: str, text: str | None) -> list[str]:
    """Each line is quoted, so that a note cannot pass for a move."""
    quoted = [f"  > {printable(line)}" for line in (text or "").splitlines()]
    return [f"Note from {printable(name)}:", *quoted] if quoted else []


def _save(options: Options, path: Path) -> None:
    if options.gif:
        raise OspreyError("give --save or --gif, not both")
    prepare_outputs([(path, RECORDS)], [options.file], overwrite=options.overwrite)
    records: Iterable[Record] = saved_games(options.file)
    if options.game is not None or options.deck is not None or options.seats:
        records = [saved_game(options.file, options.game, options.deck, options.seats)]
    counter = itertools.count()
    records = (record for record, _ in zip(records, counter, strict=False))
    write_records(path, records, overwrite=options.overwrite)
    print(f"Saved {counted(next(counter), 'game')} in {printable(str(path))}.")


def _write_gif(record: Record, path: Path, seconds: float) -> None:
    if len(record.moves) > MAX_GIF_MOVES:
        raise OspreyError(f"a GIF holds at most {MAX_GIF_MOVES:,} moves, not {len(record.moves):,}")
    frames = _frames(record)
    durations = [1000 * seconds] * len(record.moves) + [3000 * seconds]
    with writing(path, ANIMATION) as file:
        next(frames).save(
            file, "GIF", save_all=True, append_images=frames, duration=durations, loop=0
        )


def _frames(record: Record) -> Iterator[Image.Image]:
    """Yield a picture of each position. All share one palette, so that nothing flickers."""
    palette = None
    for game in record.positions():
        picture = draw_picture(game, record.names)
        palette = palette or picture.quantize(255, Image.Quantize.MAXCOVERAGE)
        yield picture.quantize(palette=palette, dither=Image.Dither.NONE)
