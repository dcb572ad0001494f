"""The command `osprey dataset`, which writes games as episodes for offline learning."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from agents.analysis.datasets.collection import Arrays, Collection
from agents.analysis.datasets.numpy_files import DATASET, write_npy, write_npz
from agents.arena.planning.entrants import RuleFlags
from agents.arena.running.executors import open_pool
from agents.cli import flags, terminal
from agents.display.status import progress_bar
from osprey_env.core.ruleset.rules import RuleSettings
from osprey_env.support.checks import one_of
from osprey_env.support.errors import OspreyError, counted, printable
from osprey_env.support.outputs import prepare_outputs

_FORMATS = ("npz", "npy", "minari")


@dataclasses.dataclass(frozen=True)
class Options(flags.ScaleOptions, RuleSettings):
    """The arguments of `osprey dataset`."""

    agents: tuple[str, ...] = flags.positional(())
    """Who plays: one agent at every seat, or several, which take turns as in a round robin."""
    games: int = 1000
    """How many games, each on a deck of its own."""
    out: str | None = None
    """A file such as games.npz; a new folder for npy; or an id such as osprey/ppo-v0 for Minari."""
    format: str = "npz"
    """npz, one compressed file; npy, a folder of arrays that can be memory-mapped; or minari."""
    reward: str = "margin"
    """What the seats are paid: margin, points or win."""
    seed: int = 0
    """Seeds the decks and all other randomness."""
    overwrite: bool = False
    """Replace an earlier dataset in an .npz file."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "dataset", arguments)
    if not options.out or not options.agents:
        raise OspreyError("name the agents and a file, as in: osprey dataset ppo --out games.npz")
    rules, kind = RuleFlags.among(typed), one_of("format", options.format, _FORMATS)
    if options.overwrite and kind != "npz":
        raise OspreyError("--overwrite replaces an .npz file; a folder is never replaced")
    with (
        terminal.results_only(),
        open_pool(options.workers, options.cluster) as pool,
        progress_bar("{:,} games") as progress,
    ):
        collection = Collection(options.agents, rules, options.games, options.seed, options.reward)
        parts = collection.play(pool, progress)
        place = _write(kind, options.out, parts, collection, overwrite=options.overwrite)
    episodes = counted(collection.games * collection.rules.players, "episode")
    print(printable(f"Saved {episodes} of {counted(collection.games, 'game')} in {place}."))


def _write(
    kind: str, out: str, parts: Iterable[Arrays], collection: Collection, *, overwrite: bool
) -> str:
    """Write the dataset, and say where it is."""
    path = Path(os.path.expanduser(out))
    if kind == "minari":
        from agents.analysis.datasets import minari_files  # noqa: PLC0415 (an extra)

        name, path = minari_files.place_of(out)
        minari_files.write_minari(name, path, parts, collection)
        return f"{path}, with the id {name}"
    if kind == "npy":
        if path.suffix.lower() == ".npz":
            raise OspreyError(f"--format npy makes a folder, so {out} is the wrong name for it")
        write_npy(path, parts, collection)
    elif path.suffix.lower() != ".npz":
        raise OspreyError(f"{out} must end in .npz; for a folder or for Minari, give --format")
    else:
        prepare_outputs([(path, DATASET)], overwrite=overwrite)
        write_npz(path, parts, collection, overwrite=overwrite)
    return str(path)
