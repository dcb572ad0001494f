"""The command `osprey dataset`, which writes episodes, or graded positions."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from agents.analysis.datasets.collection import Arrays, Collection
from agents.analysis.datasets.graded_positions import POSITIONS, rows_from, write_rows
from agents.analysis.datasets.numpy_files import DATASET, write_npy, write_npz
from agents.arena.planning.entrants import RuleFlags
from agents.arena.running.executors import open_pool
from agents.cli import flags, terminal
from agents.display.status import progress_bar
from agents.training.config import rules_of_mix
from osprey_env.core.ruleset.rules import RuleSettings
from osprey_env.support.checks import one_of
from osprey_env.support.errors import OspreyError, counted, printable
from osprey_env.support.outputs import prepare_outputs

_FORMATS = ("npz", "npy", "minari", "prompts")
_ONLY_PROMPTS = ("positions", "split", "adviser", "least_gap", "mix")
_ONLY_EPISODES = ("games", "reward")


@dataclasses.dataclass(frozen=True)
class Options(flags.ScaleOptions, RuleSettings):
    """The arguments of `osprey dataset`."""

    agents: tuple[str, ...] = flags.positional(())
    """Who plays: one agent at every seat, or several, which take turns as in a round robin."""
    games: int = 1000
    """How many games, each on a deck of its own."""
    out: str | None = None
    """A file such as games.npz or rows.jsonl; a new folder for npy; or Minari's osprey/ppo-v0."""
    format: str = "npz"
    """npz, one file; npy, a folder to memory-map; minari; or prompts, for language models."""
    reward: str = "margin"
    """What the seats are paid: margin, points or win."""
    seed: int = 0
    """Seeds the decks and all other randomness."""
    overwrite: bool = False
    """Replace an earlier dataset in an .npz file, or an earlier file of prompts."""
    positions: int = 1000
    """For prompts: how many different positions."""
    split: str = "train"
    """For prompts: train or test. No position is ever in both."""
    adviser: str | None = None
    """For prompts: a solution, endgame or champion, to value them. By default the most exact."""
    least_gap: float = 0.1
    """For prompts: keep a position if its best and worst moves differ by this share of the win."""
    mix: tuple[str, ...] = ()
    """For prompts: several rules that take turns from row to row, written as for train."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "dataset", arguments)
    kind = one_of("format", options.format, _FORMATS)
    for name in typed.keys() & (_ONLY_EPISODES if kind == "prompts" else _ONLY_PROMPTS):
        raise OspreyError(f"--{name.replace('_', '-')} does not go with --format {kind}")
    if kind == "prompts":
        _write_prompts(options, typed)
        return
    if not options.out or not options.agents:
        raise OspreyError("name the agents and a file, as in: osprey dataset ppo --out games.npz")
    rules = RuleFlags.among(typed)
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


def _write_prompts(options: Options, typed: dict[str, Any]) -> None:
    if options.agents:
        raise OspreyError("prompts take no agents; to say whose values they get, give --adviser")
    if not (options.out or "").lower().endswith(".jsonl"):
        raise OspreyError(
            "name a .jsonl file, as in: osprey dataset --format prompts --out train.jsonl"
        )
    path, games = Path(os.path.expanduser(str(options.out))), rules_of_mix(options, options.mix)
    prepare_outputs([(path, POSITIONS)], overwrite=options.overwrite)
    with (
        terminal.results_only(),
        open_pool(options.workers, options.cluster) as pool,
        progress_bar("{:,} positions") as progress,
    ):
        wanted = options.positions, options.seed, options.split, options.adviser, options.least_gap
        write_rows(path, rows_from(pool, games, *wanted, progress), overwrite=options.overwrite)
    print(printable(f"Saved {counted(options.positions, 'position')} in {path}."))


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
