"""The command `osprey play`, which lets a person play in the terminal."""

import dataclasses
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from agents.cli import flags, terminal
from agents.display.status import Status
from agents.interactive.game_session import GameSession, fill_seats
from agents.players.base.value_player import kernels_to_play
from agents.players.loading import load_player
from osprey_env.core.one_game.move import Move
from osprey_env.core.players.answers import blaming
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.notation import cards, set_of
from osprey_env.core.ruleset.packs import advising_on
from osprey_env.core.ruleset.rules import RuleSettings
from osprey_env.data.records import RECORDS, write_records
from osprey_env.jit.building import compile_ahead
from osprey_env.rendering.text import coloured, draw_text
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import IllegalMove, OspreyError
from osprey_env.support.outputs import prepare_outputs

_MOST_LISTED = 40
_HELP = "Type a move's number or its cards, h for a hint, or q to quit."


@dataclasses.dataclass(frozen=True)
class Options(RuleSettings):
    """The arguments of `osprey play`."""

    agents: tuple[str, ...] = flags.positional(("expert",))
    """One agent for all the other seats, or one for each in order."""
    seat: int = 0
    """Your seat."""
    seed: int | None = None
    """Seeds the decks and all other randomness; by default, a new game each time."""
    adviser: str = "champion"
    """The agent that gives hints."""
    out: Path | None = None
    """Add the game, finished or not, to this file of records."""


def run(arguments: Sequence[str]) -> None:
    options, _ = flags.parse(Options, "play", arguments)
    rules = options.rules()
    names = fill_seats(
        options.agents, rules, whole_number("seat", options.seat, 0, rules.players - 1)
    )
    seats = [None if name is None else (name, load_player(name, name)) for name in names]
    adviser = load_player("the adviser", options.adviser)
    compile_ahead(kernels_to_play([*(seat[1] for seat in seats if seat), adviser]))
    adviser.start(rules)
    session = GameSession(rules, seats, options.seed)
    prepare_outputs([(options.out, RECORDS)], overwrite=True)  # The game is only added.
    if options.out:
        write_records(options.out, [], append=True)  # If this fails, let it be before the game.
    print(f"{'Osprey: ' * rules.is_default_game}{rules}.\n{_HELP}\n")
    for line in session.walkthrough.commentary:
        _say(line)
    try:
        _play(session, adviser)
    finally:
        session.leave()
        if options.out:
            write_records(options.out, [session.record()], append=True)
            print(f"Saved the game in {options.out}.")


def _play(session: GameSession, adviser: Player) -> None:
    while not session.game.is_over:
        if session.is_agents_turn:
            with Status.of_compiling():
                lines = session.advance()
        else:
            lines = _persons_turn(session, adviser)
        if not lines:
            return
        for line in lines:
            _say(line)


def _persons_turn(session: GameSession, adviser: Player) -> list[str]:
    """Ask the person for a move, and return its commentary. That is empty if they quit."""
    view = session.game.view()
    moves = view.legal_moves()
    print(f"\n{draw_text(view, session.names, colour=terminal.has_colour())}")
    for number, move in enumerate(moves[:_MOST_LISTED], 1):
        _say(f"{number:>3}. {move}")
    if len(moves) > _MOST_LISTED:
        print(f"     and {len(moves) - _MOST_LISTED:,} more: type the cards")
    while True:
        answer = _ask()
        if answer in ("q", "quit", "exit"):
            return []
        try:
            if answer not in ("h", "hint"):
                with advising_on(view.rules.definition, set_of(view.rules.cards)):
                    return session.play(_read_move(answer, moves))
            with blaming("The adviser gave no advice"), Status.of_compiling():
                advice = session.walkthrough.advice(session.turns, adviser)
            terminal.print_advice(advice, most=5)
        except OspreyError as error:
            print(f"{error}. {_HELP}")


def _ask() -> str:
    try:
        answer = input("Your move: ")
    except EOFError:
        print()
        raise OspreyError("the input ended before the game did") from None
    except UnicodeError:
        answer = ""
    if not sys.stdin.isatty():
        print()
    return answer.strip().strip("\ufeff").lower()


def _read_move(answer: str, moves: list[Move]) -> Move:
    """Read a number from the list, a move as it is printed, or a card and then those it takes."""
    if re.fullmatch(r"[0-9]{1,9}\.?", answer):
        return moves[whole_number("A move's number", int(answer.rstrip(".")), 1, len(moves)) - 1]
    if answer.startswith("lay "):
        return Move.parse(answer)
    named = cards(re.sub(r"\btakes?\b", " ", answer))
    if not named:
        raise IllegalMove("That names no move")
    with_card = [move for move in moves if move.card == named[0]]
    if len(named) == 1 and len(with_card) > 1:
        raise IllegalMove(f"That card has {len(with_card)} moves")
    return with_card[0] if len(named) == 1 and with_card else Move(named[0], named[1:])


def _say(line: str) -> None:
    print(coloured(line) if terminal.has_colour() else line)
