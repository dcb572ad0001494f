"""The command `osprey solve`, which finds an equilibrium of a small game."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from agents.cli import flags
from agents.players.solving.solution import DEFAULT_TOLERANCE, solve
from osprey_env.core.ruleset.rules import RuleSettings
from osprey_env.support.errors import printable

_JSON_FIELDS = ("value", "exploitability", "positions", "information_sets")


@dataclasses.dataclass(frozen=True)
class Options(RuleSettings):
    """The arguments of `osprey solve`."""

    tolerance: float = DEFAULT_TOLERANCE
    """The most that the solution's exploitability may be."""
    out: Path | None = None
    """Keep the work in this file, and then the solution. The same command goes on after a stop."""
    threads: int | None = None
    """How many threads share the work; by default, one a core."""
    json: bool = False
    """Print the result as JSON, and nothing else."""


def run(arguments: Sequence[str]) -> None:
    options, _ = flags.parse(Options, "solve", arguments)
    rules, out = options.rules(), options.out
    try:
        solution = solve(rules, options.tolerance, out=out, threads=options.threads, progress=True)
    except KeyboardInterrupt:
        advice = "the same command goes on" if out else "with --out, a solve can be resumed"
        raise KeyboardInterrupt(advice) from None
    if options.json:
        fields = {name: getattr(solution, name) for name in _JSON_FIELDS}
        print(json.dumps({"rules": rules.stored(), **fields}))
        return
    solution.summary().print()
    if out:
        command = flags.command_to_compare(str(out), rules)
        print("", printable(f"Saved the solution in {out}. To compare it: {command}"), sep="\n")
