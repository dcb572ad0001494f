"""What happens in a game, in words. Only open cards are named."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from osprey_env.core.game import Game, Tally
from osprey_env.core.move import Move
from osprey_env.core.notation import NAMES, names_of
from osprey_env.data.records import Record
from osprey_env.support.errors import printable


class _Before(NamedTuple):
    seat: int
    pack_size: int
    table: tuple[int, ...]
    last_capturer: int | None

    @classmethod
    def of(cls, game: Game) -> "_Before":
        return cls(game.seat, game.pack_size, game.table, game.last_capturer)


def play_and_tell(game: Game, move: Move, names: Sequence[str]) -> list[str]:
    """Make the move, and describe it with the deal or the scoring that follows."""
    before = _Before.of(game)
    game.play(move)
    return _tell_move(before, move, game, names)


def tell_record(record: Record) -> Iterator[tuple[Game, list[str]]]:
    """Each of the record's positions, with what led to it."""
    names = record.names or [f"seat {seat}" for seat in range(record.rules.players)]
    before = None
    for made, game in enumerate(record.positions()):
        lines = (
            [f"{record.rules}."]
            if before is None
            else _tell_move(before, record.moves[made - 1], game, names)
        )
        if game.forfeiter is not None:
            lines += [f"{printable(names[game.seat])} forfeits.", tell_result(game, names)]
        before = _Before.of(game)
        yield game, lines


def _tell_move(before: _Before, move: Move, game: Game, names: Sequence[str]) -> list[str]:
    lines = [f"{printable(names[before.seat])}: {move}"]
    if not game.tallies:
        return lines + (["New cards are dealt."] if game.pack_size < before.pack_size else [])
    left = sorted(set(before.table) ^ set(move.captured or [move.card]))
    taker = before.seat if move.captured else before.last_capturer
    if left and taker is not None:
        lines.append(
            f"{printable(names[taker])} captured last, and took the rest: {names_of(left)}."
        )
    lines += [
        f"{_side_name(game, side, names)}: {_tell_tally(tally)}"
        for side, tally in enumerate(game.tallies)
    ]
    return [*lines, tell_result(game, names)]


def tell_result(game: Game, names: Sequence[str]) -> str:
    sides = [_side_name(game, side, names) for side in range(game.rules.sides)]
    points = ", ".join(f"{side} {won}" for side, won in zip(sides, game.points, strict=True))
    if not game.is_over:
        return f"After round {game.round}: {points}."
    winners = [side for side, score in zip(sides, game.scores, strict=True) if score]
    outcome = f"Winner: {winners[0]}" if len(winners) == 1 else f"Shared win: {', '.join(winners)}"
    return f"Game over. {outcome}. Points: {points}."


def _side_name(game: Game, side: int, names: Sequence[str]) -> str:
    return " and ".join(printable(name) for name in names[side :: game.rules.sides])


def _tell_tally(tally: Tally) -> str:
    for_cards = ("", " (tied for most, +1)", " (most, +2)")[tally.points_for_cards]
    for_clubs = " (most, +1)" if tally.points_for_clubs else ""
    parts = [f"{tally.cards} cards{for_cards}", f"{tally.clubs} of clubs{for_clubs}"]
    parts += [f"{NAMES[card]} (+1)" for card in tally.bonus_cards]
    return f"{', '.join(parts)}: {tally.points} point{'' if tally.points == 1 else 's'}"
