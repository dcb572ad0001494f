"""Starting or resuming a training run."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

from agents import run_files
from agents.players.loading import load, load_network, split_code
from agents.training.config import SELF, TrainConfig, is_code, read_config
from agents.training.learners.modules import one_thread
from agents.training.loop.trainer import Briefing, Trainer, follow
from agents.training.progress import Watcher
from agents.training.storage import run_folder
from agents.training.storage.saved_state import SavedState, read_state
from agents.training.team import TORCHRUN, joined
from osprey_env.core.agent import Agent
from osprey_env.core.ruleset.rules import SETTINGS
from osprey_env.support.checks import checked_path, yes_or_no
from osprey_env.support.errors import OspreyError, brief

_RESUMABLE_CHANGES = ("steps", "minutes", "device", "learning_rate", "checkpoint_steps")
_FIRST_PPO_LAYERS = (128, 128, 128)  # Commands written for 0.1.0 may give these with `init=ppo`.


def train(
    config: TrainConfig,
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    workers: int | str = 1,
    command: str | None = None,
    watcher: Watcher | None = None,
) -> Agent:
    """Train an agent, and return it. See `docs/training.md`.

    Args:
        out: The run folder. It must be new, unless `resume` is true.
        workers: How many local processes train, or `"torchrun"` to join those that it started.
        command: A command line to note in the run's `run.json`.
        watcher: It is called after each update, with the progress and the share of the run done.
    """
    if not isinstance(config, TrainConfig):
        raise OspreyError(f"config must be a TrainConfig, not {brief(config)}")
    path, config = checked_path("out", out), _with_code_as_policy(config)
    with contextlib.ExitStack() as stack:
        if workers == TORCHRUN and int(os.environ.get("RANK", 0)):
            return follow(stack.enter_context(joined(workers, follow)))
        saved, folder = None, run_folder.RunFolder(path)
        if yes_or_no("resume", resume):
            config = resumed_config(read_config(path), config)
            stack.enter_context(folder.held())
            saved = _saved_state(path)
        else:
            run_folder.check_unused(path)
        config, init = _settled(config, needs_init=saved is None)
        if config.algorithm == "sb3" and workers != 1:
            raise OspreyError(
                "the algorithm sb3 uses one core; --workers needs move-ppo or --seeds"
            )

        stack.enter_context(one_thread())
        team = stack.enter_context(joined(workers, follow))
        trainer = Trainer(team.from_leader(Briefing(config, init, saved)), team)
        if not resume:  # Only now, so that bad settings leave nothing behind.
            stack.enter_context(folder.held())
            run_folder.check_unused(path)
        folder.describe(config, command, team.size)
        return trainer.run(folder, watcher)


def check_named_agents(config: TrainConfig) -> None:
    """Refuse now what would be refused when this config's turn came."""
    _settled(_with_code_as_policy(config), needs_init=True)
    for source in set(config.opponents) - {SELF}:
        load(source)


def _saved_state(path: Path) -> SavedState | None:
    state = path / run_folder.STATE
    if not state.exists() and run_files.checkpoints_of(path):
        raise OspreyError(f"{state} is missing; --init can start a new run from a checkpoint")
    return read_state(state) if state.exists() else None


def _with_code_as_policy(config: TrainConfig) -> TrainConfig:
    """`init=run@py:net.py:Net` stands for `init=run` with that policy."""
    path, code = split_code(config.init or "")
    if code and config.policy not in (code, TrainConfig.policy):
        raise OspreyError(f"init names {code}, but the policy is {config.policy}")
    return dataclasses.replace(config, init=path, policy=code) if code else config


def _settled(config: TrainConfig, *, needs_init: bool) -> tuple[TrainConfig, Any]:
    """The config with nothing left open, and the network to start from."""
    init = None
    if config.init is not None and needs_init:
        needs_code = is_code(config.policy) and Path(config.init).expanduser().exists()
        source = f"{config.init}@{config.policy}" if needs_code else config.init
        if source == "ppo" and config.layers == _FIRST_PPO_LAYERS:
            source = "champion"  # Its network for two players still has those widths.
        init = load_network(source, config.all_rules()[0])
        if init.is_wide != config.is_wide:
            if init.is_wide or init.kind == "module":
                game = config.all_rules()[0].game_name
                raise OspreyError(
                    f"{config.init} cannot start a run of {game}: it has another game's inputs"
                )
            init = init.widened()
        if init.kind == "module":
            own = {"policy": init.code}
        else:
            own = {"policy": init.kind, "layers": init.hidden_widths}
        for name, value in own.items():
            if getattr(config, name) not in (value, getattr(TrainConfig, name)):
                raise OspreyError(f"{config.init} has {name} {value}, which cannot be changed")
        config = dataclasses.replace(config, **own)
    algorithm = config.algorithm or ("sb3" if config.policy == "mlp" else "move-ppo")
    return dataclasses.replace(config, algorithm=algorithm), init


def resumed_config(stored: TrainConfig, asked: TrainConfig) -> TrainConfig:
    if asked.init is not None and not is_code(stored.policy):  # It set these when the run began.
        unset = (
            name
            for name in ("policy", "layers")
            if getattr(asked, name) == getattr(TrainConfig, name)
        )
        asked = dataclasses.replace(asked, **{name: getattr(stored, name) for name in unset})
    if asked.algorithm is None and not is_code(stored.algorithm):
        asked = dataclasses.replace(asked, algorithm=stored.algorithm)
    if asked.all_rules() == stored.all_rules():  # However they were written.
        asked = dataclasses.replace(asked, **{n: getattr(stored, n) for n in (*SETTINGS, "mix")})
    for name, old in dataclasses.asdict(stored).items():
        new = getattr(asked, name)
        is_moved_code = is_code(old) and is_code(new)
        if new != old and name not in _RESUMABLE_CHANGES and not is_moved_code:
            raise OspreyError(f"the run has {name} {brief(old)}, which cannot become {brief(new)}")
    return asked
