"""Starting or resuming a training run."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from agents import run_files
from agents.arena.running.executors import MAX_WORKERS
from agents.players.loading import load_network, load_player
from agents.players.networks.agent_file import AnyNetwork
from agents.players.networks.torch_module import ModuleNetwork
from agents.training.config import SELF, TrainConfig, is_code, read_config
from agents.training.learners.modules import new_module, one_thread
from agents.training.loop.trainer import Trainer, WorkerInit, run_follower
from agents.training.loop.worker_group import TORCHRUN, open_group
from agents.training.progress import Watcher, watching_progress
from agents.training.resuming import config_to_store, resumed_config, with_code_as_policy
from agents.training.storage import run_folder
from agents.training.storage.saved_state import SavedState, read_state
from agents.training.target import TargetUse
from agents.user_code.loading import loading
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.player import Player
from osprey_env.support.checks import checked_path, whole_number, yes_or_no
from osprey_env.support.errors import OspreyError, brief, one_line


def train(
    config: TrainConfig,
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    workers: int | str = 1,
    command: str | None = None,
    watcher: Watcher | None = None,
    progress: bool = False,
) -> Agent:
    """Train an agent, and return it. See `docs/training.md`.

    Steps are rounded up to whole rollouts. Checkpoints and past selves have separate schedules, so
    `checkpoint_steps` changes no weight. If a worker dies, the run stops, and can be resumed.
    `distil` keeps about 500,000 of its teacher's answers, and does not save them. It trains a new
    move scorer by Muon, and any other network by Adam.

    Args:
        out: The run folder. It must be new, unless `resume` is true.
        workers: How many local processes train, or `"torchrun"` to join those that it started.
        command: A command line to note in the run's `run.json`.
        watcher: It is called after each update, with the progress and the share of the run done.
        progress: Whether to show a progress bar.
    """
    if not isinstance(config, TrainConfig):
        raise OspreyError(f"config must be a TrainConfig, not {brief(config)}")
    if command is not None and not isinstance(command, str):
        raise OspreyError(f"command must be a string, not {brief(command)}")
    if watcher is not None and not callable(watcher):
        raise OspreyError(f"watcher must be a function, not {brief(watcher)}")
    shows_progress = yes_or_no("progress", progress)
    if not (isinstance(workers, str) and workers == TORCHRUN):
        workers = whole_number("workers", workers, 1, MAX_WORKERS)
    path, resume = checked_path("out", out), yes_or_no("resume", resume)
    with contextlib.ExitStack() as stack:
        if shows_progress and not _is_follower(workers):
            watcher = stack.enter_context(watching_progress(watcher))
        return run_training(config, path, resume, workers, command, watcher)


def run_training(
    config: TrainConfig,
    path: Path,
    resume: bool,
    workers: int | str = 1,
    command: str | None = None,
    watcher: Watcher | None = None,
    *,
    target_use: TargetUse | None = None,
    imitated: Player | None = None,
    prepare: Callable[[], None] | None = None,
) -> Agent:
    """`train`, once its arguments are checked. `WorkerInit` explains `target_use` and `imitated`.

    `prepare` is called before the training, when the folder is locked and can already be resumed.
    """
    config = with_code_as_policy(config)
    with _explaining_full_device(config.device), contextlib.ExitStack() as stack:
        if _is_follower(workers):
            return run_follower(stack.enter_context(open_group(workers, run_follower)))
        saved, folder = None, run_folder.RunFolder(path)
        if resume:
            config = resumed_config(stored := read_config(path), config)
            stack.enter_context(folder.locked())
            if saved := _saved_state(path):
                config = config_to_store(stored, config, saved.progress)
                if not target_use and any(c.target or c.imitation for c in saved.progress.checks):
                    raise OspreyError(
                        f"{path} holds a best response; resume it with osprey exploit"
                    )
        else:
            run_folder.check_unused(path)
        config, init = _resolved(config, needs_init=saved is None)
        if config.algorithm == "sb3" and workers != 1:
            raise OspreyError(
                "the algorithm sb3 uses one core; --workers needs move-ppo or --seeds"
            )

        def describe(size: int) -> None:
            """The folder is made as late as can be, so that bad settings leave nothing behind."""
            if not resume:
                stack.enter_context(folder.locked())
                run_folder.check_unused(path)
            folder.describe(config, command, size)

        stack.enter_context(one_thread())
        if prepare:
            new_module(config, init)  # This refuses a bad policy or device.
            _check_learner(config)
            describe(int(workers))
            prepare()
        group = stack.enter_context(open_group(workers, run_follower))
        worker_init = WorkerInit(config, init, saved, target_use, imitated)
        trainer = Trainer(group.from_leader(worker_init), group)
        if not prepare:
            describe(group.size)
        return trainer.run(folder, watcher)


def _check_learner(config: TrainConfig) -> None:
    """Refuse a learner's code or a teacher that cannot be loaded."""
    if is_code(config.algorithm):
        with loading(str(config.algorithm)):
            pass
    if config.teacher and not config.searches_over_self:
        load_player(config.teacher, config.teacher)


def _is_follower(workers: int | str) -> bool:
    return workers == TORCHRUN and int(os.environ.get("RANK", 0)) > 0


def check_named_agents(config: TrainConfig) -> None:
    """Load the agents that the config names, to refuse a bad one before any run starts."""
    _resolved(with_code_as_policy(config), needs_init=True)
    teachers = [config.teacher] if config.teacher and not config.searches_over_self else []
    for source in {*config.opponents, *teachers} - {SELF}:
        load_player(source, source).start(config.all_rules()[0])


@contextlib.contextmanager
def _explaining_full_device(device: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise OspreyError(f"the device {device} is out of memory: {one_line(error)}") from None


def _saved_state(path: Path) -> SavedState | None:
    state = path / run_folder.STATE
    if not state.exists() and run_files.checkpoints_of(path):
        raise OspreyError(f"{state} is missing; --init can start a new run from a checkpoint")
    return read_state(state) if state.exists() else None


def _resolved(config: TrainConfig, *, needs_init: bool) -> tuple[TrainConfig, "AnyNetwork | None"]:
    """Fill in the config's policy, layers and algorithm, and load the network to start from."""
    init = None
    if config.init is not None and needs_init:
        needs_code = is_code(config.policy) and os.path.exists(os.path.expanduser(config.init))
        code = config.policy if needs_code else None
        init = load_network(config.init, config.all_rules()[0], code)
        if init.kind != "cards" and init.has_extended_encoding != config.has_extended_encoding:
            if init.has_extended_encoding or isinstance(init, ModuleNetwork):
                game = config.all_rules()[0].game_name
                raise OspreyError(
                    f"{config.init} cannot start a run of {game}: it has another game's inputs"
                )
            init = init.extended()
        if isinstance(init, ModuleNetwork):
            if init.estimate_gain != config.estimate_gain:
                raise OspreyError(f"{config.init} needs its estimate_gain of {init.estimate_gain}")
            config = dataclasses.replace(config, policy=init.code)
        else:
            for name, value in (("policy", init.kind), ("layers", init.hidden_widths)):
                if getattr(config, name) not in (value, getattr(TrainConfig, name)):
                    raise OspreyError(f"{config.init} has {name} {value}, which cannot be changed")
            config = dataclasses.replace(config, policy=init.kind, layers=init.hidden_widths)
    algorithm = config.algorithm or ("sb3" if config.policy == "mlp" else "move-ppo")
    return dataclasses.replace(config, algorithm=algorithm), init
