"""The entry point of `osprey`, which runs a command and prints its refusal as one line.

It imports nothing heavy until the command is known.
"""

import codecs
import difflib
import importlib
import os
import re
import sys
import warnings
from collections.abc import Sequence

COMMANDS = {
    "train": "Train an agent by self-play.",
    "evaluate": "Compare agents in a duplicate tournament.",
    "check": "Try an entrant on awkward positions, and say what is wrong with it.",
    "report": "Show or export a tournament's stored results.",
    "review": "Find each entrant's mistakes in a file of games, by an adviser's opinion.",
    "compare": "Compare training methods, each trained with several seeds.",
    "benchmark": "Score a strategy or a training method on the standard tasks.",
    "dataset": "Write games as episodes for offline learning, or graded positions as prompts.",
    "exploit": "Attack an agent, or compute its best response, to see how exploitable it is.",
    "solve": "Find an equilibrium and the value of a small game for two.",
    "play": "Play against agents in the terminal.",
    "advise": "Rank the legal moves of a position.",
    "replay": "Show a recorded game, in the terminal or as a GIF; or save games as records.",
    "serve": "Play, watch and review games in a browser.",
    "openenv": "Serve the game in words to OpenEnv's clients, for training language models.",
}
_REFUSED, _INTERRUPTED = 1, 130


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        listed = "\n".join(f"  {command:<10}{summary}" for command, summary in COMMANDS.items())
        print(f"usage: osprey COMMAND [--help]\n\n{listed}")
        return 0
    if name == "--version":
        print(importlib.import_module("importlib.metadata").version("osprey-env"))
        return 0
    if name not in COMMANDS:
        nearest = difflib.get_close_matches(name, COMMANDS, 1)
        advice = f"did you mean {nearest[0]!r}?" if nearest else "see osprey --help"
        print(f"osprey: there is no command {name!r}; {advice}", file=sys.stderr)
        return _REFUSED
    try:
        return _run(name, rest)
    except KeyboardInterrupt as interruption:
        print(f"\nosprey {name}: interrupted", *interruption.args, sep="; ", file=sys.stderr)
        return _INTERRUPTED
    # The reader has gone, as `| head` does. Python flushes the output again on exit, so that is
    # sent to the null device.
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _REFUSED


def _run(name: str, arguments: list[str]) -> int:
    try:
        from osprey_env.rendering.text import fitted  # noqa: PLC0415 (imports Numba)
    except ImportError as error:
        print(f"osprey {name}: {error}", file=sys.stderr)
        return _REFUSED
    from osprey_env.support.errors import ForfeitWarning, OspreyError, printable  # noqa: PLC0415

    def replace_with_ascii(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)  # The handler is used only for output.
        return fitted(error.object[error.start : error.end], "ascii"), error.end

    if hasattr(sys.stdout, "reconfigure"):
        codecs.register_error("osprey-plain", replace_with_ascii)
        sys.stdout.reconfigure(errors="osprey-plain")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {printable(str(message))}\n"
    warnings.simplefilter("ignore", ForfeitWarning)  # Each command reports forfeits in its results.
    try:
        importlib.import_module(f"agents.cli.{name}").run(arguments)
    except BrokenPipeError:
        raise
    except (OspreyError, OSError, MemoryError) as error:
        cause = "there is not enough memory" if isinstance(error, MemoryError) else str(error)
        # A refusal may quote a typed word of any length, so a very long one loses its middle.
        line = re.sub(r"(\S{300})\S{4,}(\S{50})", r"\1...\2", printable(cause))
        print(f"osprey {name}: {line}", file=sys.stderr)
        return _REFUSED
    return 0
