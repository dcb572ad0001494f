"""What the commands that train share: a run's flags, its settings and its progress."""

import contextlib
import dataclasses
import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agents.cli import flags, terminal
from agents.training.config import TrainConfig, mix_as_text, names_command, runs_code
from agents.training.progress import Watcher, watching_progress
from osprey_env.support.errors import OspreyError, printable
from osprey_env.support.files import reading
from osprey_env.support.settings import overridden, read_settings, validated

_LOADED = ("policy", "algorithm", "init", "teacher", "opponents")  # These can name code.


@dataclasses.dataclass(frozen=True)
class RunOptions(TrainConfig):
    """The flags of a training run: its settings, and its folder and config file."""

    out: Path | None = None
    """The run folder, which must be new; by default runs/ and the time."""
    config: Path | None = None
    """A TOML file of these settings. Flags override it."""
    resume: Path | bool = dataclasses.field(
        default=False, metadata={"argparse": {"nargs": "?", "const": True, "metavar": "FOLDER"}}
    )
    """Go on with the run in this folder, or in --out. It can be given more steps or minutes."""

    def __post_init__(self) -> None:
        """Check nothing yet. The flags are checked once they are merged with a file's settings."""


def folder_for(options: RunOptions) -> Path:
    if isinstance(options.resume, Path):
        if options.out not in (None, options.resume):
            raise OspreyError("--resume and --out name different folders")
        return options.resume
    if options.resume and options.out is None:
        raise OspreyError("--resume needs the run folder, as in --resume runs/first")
    return options.out or Path("runs") / time.strftime("%Y-%m-%d-%H%M%S")


def settings_in(config: Path | None) -> dict[str, Any]:
    if not config:
        return {}
    with reading(config):
        return read_settings(config)


def merged_config(
    options: RunOptions,
    typed: dict[str, Any],
    stored: TrainConfig | None,
    **defaults: Any,
) -> TrainConfig:
    """Merge the resumed run's settings, the file's and the flags. Each overrides those before.

    Code that only the stored run names is refused, so that resuming never runs it unasked. A
    command must be typed, because no file may start one.
    """
    settings = dataclasses.asdict(stored) if stored else defaults
    unnamed = {name for name in _LOADED if runs_code(str(settings.get(name)))}
    written = settings_in(options.config)
    if isinstance(written.get("mix"), list):
        written["mix"] = list(mix_as_text(written["mix"]))
    settings = overridden(settings, written)
    unnamed -= written.keys()
    unnamed |= {name for name in _LOADED if names_command(str(settings.get(name)))}
    if "agent" in typed and settings.get("opponents") in ((typed["agent"],), [typed["agent"]]):
        unnamed.discard("opponents")  # `exploit` names its one opponent as the agent.
    if unnamed := unnamed - typed.keys():
        naming = " ".join(_flag_for(name, settings[name]) for name in sorted(unnamed))
        raise OspreyError(f"the run uses code; if you trust that, add {naming}")
    settings = overridden(settings, flags.only(TrainConfig, typed))
    return validated(TrainConfig, settings) if options.config else TrainConfig(**settings)


def _flag_for(name: str, value: object) -> str:
    words = value if isinstance(value, list | tuple) else [value]
    return printable(shlex.join([f"--{name}", *map(str, words)]))


@contextlib.contextmanager
def watching(out: Path) -> Iterator[Watcher]:
    """Give a watcher that shows a run's progress, while standard output is kept for results."""
    with terminal.results_only(), watching_progress() as watcher, resumable(out):
        yield watcher


@contextlib.contextmanager
def resumable(out: Path) -> Iterator[None]:
    """If the work inside is stopped, tell the person how to resume it."""
    going_on = f"go on with --resume --out {shlex.quote(str(out))}"
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(going_on) from None
    except SystemExit as stop:  # SIGTERM raises this, and so can a person's own code.
        print(f"osprey: stopped; {going_on}", file=sys.stderr)
        raise SystemExit(stop.code or 1) from None
