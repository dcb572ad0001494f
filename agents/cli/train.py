"""osprey train"""

import contextlib
import dataclasses
import os
import shlex
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from agents.arena.statistics import mean_interval
from agents.cli import flags, terminal
from agents.training.config import TrainConfig, is_code, read_config
from agents.training.progress import YARDSTICKS, Progress, Watcher
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import reading
from osprey_env.support.settings import overridden, read_settings, validated

MAX_SEEDS = 1000


@dataclasses.dataclass(frozen=True)
class RunOptions(TrainConfig):
    out: Path | None = None
    """The run folder, which must be new; by default runs/ and the time."""
    config: Path | None = None
    """A TOML file of these settings. Flags override it."""
    resume: Path | bool = dataclasses.field(
        default=False, metadata={"argparse": {"nargs": "?", "const": True, "metavar": "FOLDER"}}
    )
    """Go on with the run in this folder, or in --out. It can be given more steps or minutes."""

    def __post_init__(self) -> None:
        """Flags are checked once they are merged with the file's settings."""


@dataclasses.dataclass(frozen=True)
class Options(flags.ScaleOptions, RunOptions):
    seeds: tuple[int, ...] = ()
    """Train once for each of these seeds, and report the spread. One number N means N seeds."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "train", arguments)
    out, command = folder_for(options), flags.command_line("train", arguments)
    is_torchrun = "TORCHELASTIC_RUN_ID" in os.environ
    if is_torchrun and (options.seeds or options.workers != 1):
        raise OspreyError("torchrun starts the workers of one run, so drop --workers and --seeds")
    if options.seeds or (options.resume and _seeds_in(out)):
        begun = [path.parent for path in sorted(out.glob("seed-*/run.json"))]
        config = merged_config(options, typed, begun[0] if begun else out)
        _train_seeds(options, config, _chosen_seeds(options, typed, config, out), out, command)
        return
    if options.cluster:
        raise OspreyError("--cluster goes with --seeds; for one run on many machines, use torchrun")
    is_follower = is_torchrun and os.environ["RANK"] != "0"  # The leader sends it the settings.
    config = TrainConfig() if is_follower else merged_config(options, typed, out)

    from agents.training.run import train  # noqa: PLC0415 (imports torch)

    workers = "torchrun" if is_torchrun else options.workers
    if is_follower:
        train(config, out, workers=workers)
        return
    with watching(out) as watcher:
        train(
            config,
            out,
            resume=bool(options.resume),
            workers=workers,
            command=command,
            watcher=watcher,
        )
    config = read_config(out)
    source = f"{out}@{config.policy}" if is_code(config.policy) else str(out)
    comparison = flags.command_line("evaluate", [source, "expert", *config.all_rules()[0].flags()])
    print(f"Saved the run in {out}. To compare it: {comparison}")


def folder_for(options: RunOptions) -> Path:
    if isinstance(options.resume, Path):
        if options.out not in (None, options.resume):
            raise OspreyError("--resume and --out name different folders")
        return options.resume
    if options.resume and options.out is None:
        raise OspreyError("--resume needs the run folder, as in --resume runs/first")
    return options.out or Path("runs") / time.strftime("%Y-%m-%d-%H%M%S")


def merged_config(
    options: RunOptions, typed: dict[str, Any], stored: Path, **defaults: Any
) -> TrainConfig:
    """The resumed run's settings, then the file's, then the flags."""
    settings = dataclasses.asdict(read_config(stored)) if options.resume else defaults
    unnamed = {name for name in ("policy", "algorithm", "init") if "py:" in str(settings.get(name))}
    if options.config:
        with reading(options.config):
            written = read_settings(options.config)
        if isinstance(written.get("mix"), list):  # An entry may be a bare number of players.
            written["mix"] = [str(entry) for entry in written["mix"]]
        settings = overridden(settings, written)
        unnamed -= written.keys()
    if unnamed := unnamed - typed.keys():
        naming = " ".join(f"--{name} {shlex.quote(settings[name])}" for name in sorted(unnamed))
        raise OspreyError(f"the run uses code; if you trust that, add {naming}")
    settings = overridden(settings, flags.only(TrainConfig, typed))
    return validated(TrainConfig, settings) if options.config else TrainConfig(**settings)


@contextlib.contextmanager
def watching(out: Path) -> Iterator[Watcher]:
    """A progress bar; or, where standard error is no terminal, a line at each checkpoint."""
    with terminal.results_only(), terminal.progress_bar() as bar:
        task, told = bar.add_task("", total=1, note="starting"), [0]

        def watch(progress: Progress, share_done: float) -> None:
            note = f"{progress.steps:,} steps, {progress.steps / progress.seconds:,.0f} steps/s"
            if progress.checks:
                note += f", {progress.checks[-1].greedy.value:.3f} against greedy"
                for name, figure in progress.checks[-1].exact.items():
                    note += f", {name} exploitability {figure:.4f}"
            bar.update(task, completed=share_done, note=note)
            if bar.disable and told[-1] < len(progress.checks):
                told.append(len(progress.checks))
                print(f"{share_done:4.0%} {note}", file=sys.stderr)

        going_on = f"go on with --resume --out {shlex.quote(str(out))}"
        try:
            yield watch
        except KeyboardInterrupt:
            raise KeyboardInterrupt(going_on) from None
        except SystemExit as stop:  # On SIGTERM, or from a person's own code.
            print(f"osprey: stopped; {going_on}", file=sys.stderr)
            raise SystemExit(stop.code or 1) from None


def _seeds_in(out: Path) -> list[int]:
    names = (path.name.removeprefix("seed-") for path in out.glob("seed-*"))
    return sorted(int(name) for name in names if name.isdecimal())


def _chosen_seeds(
    options: Options, typed: dict[str, Any], config: TrainConfig, out: Path
) -> Sequence[int]:
    """One number N means N seeds: those that a resumed study has, and then the next ones."""
    if len(options.seeds) > 1:
        if "seed" in typed:
            raise OspreyError("give --seed and a number of --seeds, or list the seeds, not both")
        return options.seeds
    known = _seeds_in(out) if options.resume and "seed" not in typed else []
    count = whole_number("the number of seeds", [*options.seeds, len(known)][0], 1, MAX_SEEDS)
    first_new = known[-1] + 1 if known else config.seed
    return [*known, *range(first_new, first_new + count)][:count]


def _train_seeds(
    options: Options, config: TrainConfig, seeds: Sequence[int], out: Path, command: str
) -> None:
    from agents.training.experiments import scoring_decks, train_seeds  # noqa: PLC0415

    scale: dict[str, Any] = {"workers": options.workers, "cluster": options.cluster}
    trainings = train_seeds(
        config, seeds, out, resume=bool(options.resume), command=command, **scale
    )
    with terminal.results_only(), terminal.progress_bar() as bar:
        task = bar.add_task("", total=len(seeds), note=f"training {len(seeds)} seeds")
        scores = list(bar.track(trainings, len(seeds), task_id=task))
    decks = scoring_decks(config.all_rules()[0])
    print(f"Runs in {out}, each scored on the same {decks:,} decks.")
    columns = {f"against {name}": [each[name] for each in scores] for name in YARDSTICKS}
    figures = [[*map("{:.3f}".format, column), *_spread(column)] for column in columns.values()]
    labels = [f"seed {seed}" for seed in seeds] + ["mean", "standard deviation", "95% interval"]
    terminal.print_table(["", *columns], zip(labels, *figures, strict=False))


def _spread(scores: list[float]) -> list[str]:
    if len(scores) < 2:
        return []
    mean, low, high = mean_interval(scores)
    return [f"{mean:.3f}", f"{statistics.stdev(scores):.3f}", terminal.span(low, high)]
