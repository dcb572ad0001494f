"""The command `osprey train`, which trains one run, several seeds or a sweep."""

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import agents
from agents.analysis.benchmark.tasks import task
from agents.arena.running.executors import open_pool
from agents.cli import flags, terminal
from agents.cli.run_options import RunOptions, folder_for, merged_config, resumable, watching
from agents.display.status import progress_bar
from agents.run_files import FINAL_AGENT
from agents.training.config import TrainConfig, is_code, read_config, runs_code
from agents.training.precompile import kernels_for
from agents.training.resuming import resumed_config, with_code_as_policy
from agents.training.studies.groups import RunGroup, seed_folders, seeds_in
from agents.training.studies.sweep import Sweep, folder_of, parse_vary, read_sweep
from osprey_env.jit.building import compile_ahead
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, printable
from osprey_env.support.files import read_bytes
from osprey_env.support.outputs import FileKind, prepare_outputs, writing
from osprey_env.support.settings import overridden

MAX_SEEDS = 1000
SUMMARY = "summary.json"
_COMPARISON = FileKind(
    "Osprey's comparison",
    lambda path: json.loads(read_bytes(path, 2**28))["format"] == "osprey-comparison",
)


@dataclasses.dataclass(frozen=True)
class Options(flags.ScaleOptions, flags.MeasureOptions, RunOptions):
    """The arguments of `osprey train`."""

    seeds: tuple[int, ...] = ()
    """Train once for each of these seeds, and report the spread. One number N means N seeds."""
    vary: tuple[str, ...] = dataclasses.field(
        default=(), metadata={"argparse": {"nargs": "+", "action": "extend"}}
    )
    """Train every combination of these values, as in entropy=0,0.01,0.05, and compare them."""
    task: str | None = None
    """Set the rules, steps, checkpoints and opponents of this task of the benchmark."""


def run(arguments: Sequence[str]) -> None:
    options, typed = flags.parse(Options, "train", arguments)
    out, command = folder_for(options), flags.command_line("train", arguments)
    is_torchrun = "TORCHELASTIC_RUN_ID" in os.environ
    if is_torchrun and (options.seeds or options.vary or options.workers != 1):
        raise OspreyError(
            "torchrun starts the workers of one run, so drop --workers, --seeds and --vary"
        )
    if options.vary or (options.resume and read_sweep(out)):
        _train_sweep(options, typed, out, command)
    elif options.seeds and read_sweep(out):
        raise OspreyError(f"{out} holds a sweep; use --resume, or another --out")
    elif options.seeds or (options.resume and seeds_in(out)):
        _train_seeds(options, typed, out, command)
    else:
        _train_one(options, typed, out, command, is_torchrun=is_torchrun)


def _config(
    options: Options, typed: dict[str, Any], stored: TrainConfig | None, workers: int = 1
) -> TrainConfig:
    if options.task is None:
        return merged_config(options, typed, stored)
    own = task(options.task)
    return own.checked(merged_config(options, typed, stored, **own.defaults()), workers)


def _train_one(
    options: Options, typed: dict[str, Any], out: Path, command: str, *, is_torchrun: bool
) -> None:
    if "by" in typed:
        raise OspreyError("--by says how runs are compared, so it goes with --seeds or --vary")
    if options.cluster:
        raise OspreyError("--cluster goes with --seeds; for one run on many machines, use torchrun")
    if is_torchrun and os.environ["RANK"] != "0":  # Rank 0 sends the settings to the others.
        agents.train(TrainConfig(), out, workers="torchrun")
        return
    count = int(os.environ["WORLD_SIZE"]) if is_torchrun and options.task else options.workers
    config = _config(options, typed, read_config(out) if options.resume else None, count)
    workers, resume = "torchrun" if is_torchrun else options.workers, bool(options.resume)
    compile_ahead(kernels_for(config))  # Kernels compile in the seconds that importing torch takes.
    final = out / FINAL_AGENT  # A finished run that trains no further keeps this file.
    finished_at = os.path.exists(final) and final.stat().st_mtime_ns
    with watching(out) as watcher:
        agents.train(config, out, resume=resume, workers=workers, command=command, watcher=watcher)
    if finished_at and finished_at == final.stat().st_mtime_ns:
        print("The run had used its whole budget. To train it on, raise --steps or --minutes.")
    config = read_config(out)
    source = f"{out}@{config.policy}" if is_code(config.policy) else str(out)
    comparison = flags.command_to_compare(source, config.all_rules()[0])
    if options.task:
        comparison = flags.command_line("benchmark", [source, "--task", options.task])
    print(f"Saved the run in {out}. To compare it: {comparison}")


def _train_seeds(options: Options, typed: dict[str, Any], out: Path, command: str) -> None:
    begun = [path.parent for path in sorted(out.glob("seed-*/run.json"))]
    stored = None
    if options.resume:  # A budget can only grow, so the largest is the latest.
        configs = map(read_config, begun or [out])
        stored = max(configs, key=lambda each: (each.steps or 0, each.minutes or 0))
    config = _config(options, typed, stored)
    seeds = _chosen_seeds(options, typed, config, seeds_in(out))
    if stored:  # New seeds must get what the earlier ones had, such as the arguments of their code.
        config = resumed_config(stored, dataclasses.replace(config, seed=stored.seed))
    _run_study(options, {str(out): (out, config)}, seeds, out, command)


def _train_sweep(options: Options, typed: dict[str, Any], out: Path, command: str) -> None:
    stored = read_sweep(out)
    if options.resume and not stored:
        raise OspreyError(f"{out} holds no sweep to resume")
    if not options.resume and any(out.glob("**/run.json")):
        raise OspreyError(f"{out} already holds runs; use --resume, or another --out")
    stored = stored if options.resume else None
    config = _config(options, typed, stored.config if stored else None)
    if stored and not options.vary and runs_code(str(stored.vary)):
        raise OspreyError("the sweep varies code; if you trust that, give its --vary again")
    vary = stored.vary if stored and not options.vary else parse_vary(options.vary)
    replaced = overridden(typed, dict.fromkeys(vary))
    for name in (name for name in typed if name != "seed" and replaced.get(name) is None):
        raise OspreyError(f"--vary takes the place of --{name.replace('_', '-')}, so drop that")
    known = stored.seeds if stored else []
    if len(options.seeds) == 1 and options.seeds[0] < len(known) and "seed" not in typed:
        raise OspreyError(f"the sweep has {len(known)} seeds already, which cannot become fewer")
    sweep = Sweep(config, vary, [*_chosen_seeds(options, typed, config, known)])

    from agents.training.run import check_named_agents  # noqa: PLC0415 (imports torch)

    if stored:
        sweep = dataclasses.replace(sweep, config=resumed_config(stored.config, config))
        sweep = sweep.joined(stored, out)
    methods = {name: (folder_of(out, name), each) for name, each in sweep.grid().items()}
    for _, each in methods.values():
        check_named_agents(each)
    _run_study(options, methods, sweep.seeds, out, command, sweep)


def _chosen_seeds(
    options: Options, typed: dict[str, Any], config: TrainConfig, stored: list[int]
) -> Sequence[int]:
    """The seeds to train.

    One number N means N seeds: first those that a resumed study has, and then the next ones.
    """
    if len(options.seeds) > 1:
        if "seed" in typed:
            raise OspreyError("give --seed and a number of --seeds, or list the seeds, not both")
        return options.seeds
    known = stored if options.resume and "seed" not in typed else []
    count = whole_number("the number of seeds", [*options.seeds, len(stored) or 1][0], 1, MAX_SEEDS)
    first_new = max(known) + 1 if known else config.seed
    return [*known, *range(first_new, first_new + count)][:count]


def _run_study(
    options: Options,
    methods: dict[str, tuple[Path, TrainConfig]],
    seeds: Sequence[int],
    out: Path,
    command: str,
    sweep: Sweep | None = None,
) -> None:
    """Train each method's seeds into its folder, and then compare them."""
    from agents.analysis.comparisons.comparison import check_measure, compare_methods  # noqa: PLC0415
    from agents.analysis.comparisons.methods import Method  # noqa: PLC0415
    from agents.cli import compare  # noqa: PLC0415 (slow to import)
    from agents.training.curves import figure_files  # noqa: PLC0415
    from agents.training.studies.seed_runs import jobs_for, train_all  # noqa: PLC0415

    methods = {name: (at, with_code_as_policy(each)) for name, (at, each) in methods.items()}
    for _, config in methods.values():
        check_measure(options.by, config.all_rules()[0])
        if options.task:
            task(options.task).checked(config)
    jobs = jobs_for(dict(methods.values()), seeds, bool(options.resume))
    groups = [
        RunGroup(
            name, seed_folders(folder, seeds), config.policy if is_code(config.policy) else None
        )
        for name, (folder, config) in methods.items()
    ]
    with open_pool(options.workers, options.cluster) as pool, resumable(out):
        prepare_outputs([(out / SUMMARY, _COMPARISON), *figure_files(out / compare.FIGURE).items()])
        if sweep:
            sweep.save(out)
        with terminal.results_only(), progress_bar("{:,} runs trained") as progress:
            progress(0, len(jobs))
            for done, _ in enumerate(train_all(jobs, pool, command), 1):
                progress(done, len(jobs))
        with terminal.results_only(), progress_bar("{:,} matches played") as progress:
            trained = [*map(Method.of_runs, groups)]
            comparison = compare_methods(trained, pool, by=options.by, progress=progress)
        with writing(out / SUMMARY, _COMPARISON) as file:
            file.write(json.dumps(comparison.as_dict(), indent=2).encode() + b"\n")
        compare.draw(out / compare.FIGURE, trained, comparison, pool)
    compare.print_comparison(comparison, out / compare.FIGURE)
    print(printable(f"The runs are in {out}, and these figures in its {SUMMARY}."))
