"""Games from either kind of file that holds them: records, or a tournament's results."""

import collections
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from agents.arena.results.store import Store
from osprey_env.core.ruleset.rules import Rules
from osprey_env.data.records import Record, read_records, records_from
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import is_database, reading


def saved_games(path: Path) -> Iterator[Record]:
    if not holds_results(path):
        yield from read_records(path)
        return
    with contextlib.closing(Store(path)) as store:
        for block in store.blocks():
            yield from map(store.record, block.games)


def count_by_rules(path: Path, most: int | None) -> collections.Counter[Rules]:
    """How many of the file's games, or of its first `most`, were played under each set of rules."""
    if not holds_results(path):
        records = itertools.islice(read_records(path), most)
        return collections.Counter(record.rules for record in records)
    with contextlib.closing(Store(path)) as store:
        count = store.count_games()
        return collections.Counter({store.plan.rules: min(count, most or count)})


def saved_game(path: Path, game: int | None, deck: int | None, seats: Sequence[str]) -> Record:
    """Find a game by its number in the file, or in a tournament by its deck and its entrants.

    `seats` names the entrant on each side. Without it, the deck's first game is chosen.
    """
    number = whole_number("game", game or 0, 0, 2**62)
    by_deck = deck is not None or bool(seats)
    if by_deck and (game is not None or not holds_results(path)):
        raise OspreyError("--deck and --seats pick a game of a tournament, in place of --game")
    if not holds_results(path):
        for record in records_from(path, number):
            return record
        raise OspreyError(f"{path} has no game {number}; games are counted from 0")
    with contextlib.closing(Store(path)) as store:
        return store.record(_number_on_deck(store, deck or 0, list(seats)) if by_deck else number)


def _number_on_deck(store: Store, deck: int, seats: list[str]) -> int:
    plan = store.plan
    last_deck = plan.cycles * plan.schedule.decks_per_cycle - 1
    positions = plan.schedule.games_on(whole_number("deck", deck, 0, last_deck))
    numbers = plan.numbering.numbers(positions)
    lineups = [[plan.names[each] for each in lineup] for lineup in plan.seatings(numbers)[1]]
    if seats and seats not in lineups:
        played = "; ".join(" ".join(lineup) for lineup in lineups[:6])
        raise OspreyError(f"deck {deck} had no such seats; it had, for example: {played}")
    return int(numbers[lineups.index(seats) if seats else 0])


def holds_results(path: Path) -> bool:
    with reading(path):
        return is_database(path)
