"""The command `osprey advise`, which ranks the legal moves of a position."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agents.cli import flags, terminal
from agents.display.status import Status
from agents.interactive.advice import advice_on, mean_advice, move_fields
from agents.interactive.position import Position
from agents.players.base.value_player import kernels_to_play
from agents.players.loading import load_player
from osprey_env.core.players.answers import blaming
from osprey_env.core.ruleset.rules import RuleSettings
from osprey_env.core.seeds import seed_for
from osprey_env.jit.building import compile_ahead
from osprey_env.support.files import reading
from osprey_env.support.settings import overridden, read_settings, validated

_SAMPLES = 16  # Advice is the mean over this many guesses at the unlisted captured cards.


@dataclasses.dataclass(frozen=True)
class Options(RuleSettings):
    """The arguments of `osprey advise`."""

    position: Path | None = flags.positional(None)
    """A TOML or JSON file of these settings. Flags override it."""
    hand: tuple[str, ...] = ()
    """Your cards, such as 10s Kh."""
    table: tuple[str, ...] = ()
    """The cards on the table."""
    piles: tuple[str, ...] = ()
    """The captured cards in quotes: yours, then each seat's after you."""
    pack: int | None = None
    """How many cards are not dealt yet; by default, the most that fit."""
    sweeps: tuple[int, ...] = ()
    """The sweeps in this round: your side's, then each side's after it."""
    adviser: str = "champion"
    """The agent to ask."""
    seed: int = 0
    """Seeds all randomness."""
    json: bool = False
    """Print the ranking as JSON, and nothing else."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "advise", arguments)
    typed = flags.only(Position, typed)
    if options.position:
        with reading(options.position):
            position = validated(Position, overridden(read_settings(options.position), typed))
    else:
        position = Position(**typed)
    with terminal.results_only(), Status.of_compiling():
        adviser = load_player("the adviser", options.adviser)
        compile_ahead(kernels_to_play([adviser]))
        rng, unlisted = np.random.default_rng(seed_for(options.seed, "advice")), position.unlisted
        views = [position.view(rng) for _ in range(_SAMPLES if unlisted else 1)]
        with blaming(f"{options.adviser} gave no advice"):
            advice = mean_advice([advice_on(adviser, view, rng, None) for view in views])
    if options.json:
        moves = [{"move": str(move), **move_fields(advice, move, x)} for move, x in advice.ranking]
        facts = {"unit": advice.unit, "is_exact": advice.is_exact, "unlisted": unlisted}
        print(json.dumps({"moves": moves} | facts))
        return
    terminal.print_advice(advice)
    if unlisted:
        print(
            f"\nWith {views[0].pack_size} cards in the pack, piles must hold {unlisted} more cards."
            f"\nThese figures are the mean of {_SAMPLES} guesses at them; --piles can list them."
        )
