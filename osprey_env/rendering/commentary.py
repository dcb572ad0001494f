"""What happens in a game, in words. Only cards that every seat has seen are named."""

import itertools
from collections.abc import Iterator, Sequence

from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.move import Move
from osprey_env.core.one_game.tally import ItemScore
from osprey_env.core.ruleset.explanation import phrase_of
from osprey_env.core.ruleset.notation import names_of
from osprey_env.core.ruleset.rules import Rules
from osprey_env.data.records import Record
from osprey_env.support.errors import counted, printable


def play_and_tell(game: Game, move: Move, names: Sequence[str]) -> list[str]:
    """Make the move, and describe it with the deal or the scoring that follows."""
    before = game.view()
    game.play(move)
    return _tell_move(before, move, game, names)


def tell_record(record: Record) -> Iterator[tuple[Game, list[str]]]:
    """Yield each of the record's positions, with the lines that tell how it was reached."""
    names, before = seat_names(record), None
    for made, game in enumerate(record.positions()):
        lines = [f"{record.rules}.", *tell_opening(game, names)]
        if before is not None:
            lines = _tell_move(before, record.moves[made - 1], game, names)
        if game.forfeiter is not None:
            lines += [tell_forfeit(game, names), tell_result(game, names)]
        before = game.view()
        yield game, lines


def tell_forfeit(game: Game, names: Sequence[str], cause: str | None = None) -> str:
    return f"{printable(names[game.seat])} forfeits" + (f": {cause}" if cause else ".")


def _tell_move(before: View, move: Move, game: Game, names: Sequence[str]) -> list[str]:
    lines = [f"{printable(names[before.seat])}: {move}" + ", a sweep" * before.is_sweep(move)]
    if not game.score_sheets:
        return lines + (["New cards are dealt."] if game.pack_size < before.pack_size else [])
    lines += filter(None, [tell_leftovers(before, move, names)])
    lines += [
        f"{name}: {_tell_sheet(game, side)}"
        for side, name in enumerate(side_names(game.rules, names))
    ]
    return [*lines, tell_result(game, names), *tell_opening(game, names)]


def tell_leftovers(before: View, move: Move, names: Sequence[str]) -> str | None:
    """Tell who took the cards that a round's last move left on the table, if anyone did."""
    left, taker = before.leftovers_after(move)
    if not left or taker is None:
        return None
    return f"{printable(names[taker])} captured last, and took the rest: {names_of(left)}."


def tell_opening(game: Game, names: Sequence[str]) -> list[str]:
    """Tell of the dealer taking the first table, if that happened and nobody has moved since."""
    if game.turn or not (taken := game.piles[game.dealer]):
        return []
    sweeps = game.sweeps[game.rules.side_of(game.dealer)]
    scored = ["", ", a sweep", f", {sweeps} sweeps"][min(sweeps, 2)]
    return [f"{printable(names[game.dealer])} dealt and took the table: {names_of(taken)}{scored}."]


def tell_result(game: Game, names: Sequence[str]) -> str:
    sides = zip(side_names(game.rules, names), game.points, strict=True)
    points = "; ".join(f"{counted(won, 'point')} for {side}" for side, won in sides)
    if not game.is_over:
        return f"After round {game.round}: {points}."
    return f"Game over. {tell_winners(game, names)}. In all: {points}."


def tell_winners(game: Game, names: Sequence[str]) -> str:
    sides = zip(side_names(game.rules, names), game.scores, strict=True)
    winners = [side for side, score in sides if score]
    return f"Winner: {winners[0]}" if len(winners) == 1 else f"Shared win: {', '.join(winners)}"


def side_names(rules: Rules, names: Sequence[str]) -> list[str]:
    """Each side's name, made by joining the names of its seats. `names` is by seat."""
    return [" and ".join(map(printable, names[side :: rules.sides])) for side in range(rules.sides)]


def entrants_in(record: Record) -> list[str]:
    """Who entered each seat. An agent that had several has the same name on all of them."""
    seats = enumerate(itertools.zip_longest(_names_in(record), record.agents))
    return [
        agent.name if agent and name == f"{agent.name} {seat}" else name
        for seat, (name, agent) in seats
    ]


def seat_names(record: Record) -> list[str]:
    """A different name for each seat. A member of a team goes by its own."""
    seats = itertools.zip_longest(_names_in(record), record.agents)
    return told_apart([agent.name if agent else name for name, agent in seats])


def told_apart(names: Sequence[str]) -> list[str]:
    """Put the seat's number after each name that several seats have."""
    return [f"{name} {seat}" if names.count(name) > 1 else name for seat, name in enumerate(names)]


def _names_in(record: Record) -> Sequence[str]:
    return record.names or [f"seat {seat}" for seat in range(record.rules.players)]


def _tell_sheet(game: Game, side: int) -> str:
    """Word a side's score sheet. Counts follow names, since "2 clubs" would read as a card."""
    rules, sheet, then = game.rules, game.score_sheets[side], game.tie_breaks(side)
    points = counted(sum(item.points for item in sheet), "point")
    scored = ", ".join(
        f"{_tell_item(rules, item)} (+{item.points})" for item in sheet if item.points
    )
    held = ", ".join(
        _tell_holding(item, then.get(item.name)) for item in sheet if item.is_contested
    )
    return points + f", for {scored}" * bool(scored) + "." + f" Counts: {held}." * bool(held)


def _tell_holding(item: ItemScore, tie_break: int | None) -> str:
    then = "" if tie_break is None else f" (tie-break {tie_break})"
    return f"{item.name} {item.held}{then}"


def _tell_item(rules: Rules, item: ItemScore) -> str:
    if not item.is_contested:
        return item.name
    phrase = phrase_of(item.name, dict(rules.definition.score)[item.name])
    return f"{'a tie for ' * item.is_tied}the {phrase}"
