"""Writing a run's folder, which only one process may do at a time."""

import contextlib
import dataclasses
import platform
import time
import uuid
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path

import filelock
import torch
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from agents import run_files
from agents.players.networks.agent_file import AnyNetwork, save_network
from agents.training.config import TrainConfig
from agents.training.league.members import League
from agents.training.progress import PROGRESS_VERSION, Progress
from agents.training.storage.saved_state import prefixed, save_state
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import acquire_lock, header, reading, write_json

STATE = "state.safetensors"
CURVE = "curve.png"
_LOCK = ".lock"
_TEMPORARY_FILES = ".*.tmp"
_LIBRARIES = ("numpy", "numba", "torch", "stable-baselines3", "sb3-contrib", "gymnasium")


def check_unused(folder: Path) -> None:
    if not folder.exists():
        return
    if (folder / run_files.DESCRIPTION).exists():
        raise OspreyError(f"{folder} already holds a run; use --resume, or another --out")
    if not folder.is_dir() or any(
        p.stem != _LOCK and not p.match(_TEMPORARY_FILES) for p in folder.iterdir()
    ):
        raise OspreyError(f"{folder} already exists, and is not an empty folder")


class RunFolder:
    """The writer of a run's folder: its description, checkpoints, state and logs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._log_path = (
            path / "tensorboard" / f"events.out.tfevents.{time.time_ns()}.{uuid.uuid4().hex[:8]}"
        )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder, and delete the temporary files that a killed run left in it.

        The operating system frees the lock when its process ends, however that ends.
        """
        with reading(self.path, "write"):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock = acquire_lock(self.path / _LOCK, blocking=False)
            except filelock.Timeout:
                raise OspreyError("another process is training there") from None
        try:
            for leftover in self.path.rglob(_TEMPORARY_FILES):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def describe(self, config: TrainConfig, command: str | None, workers: int) -> None:
        """Write the config, and add this start's command and versions to those of earlier ones."""
        path, self._config = self.path / run_files.DESCRIPTION, config
        start = {"command": command, "workers": workers, "versions": _versions()}
        if path.exists():
            description = run_files.read_description(self.path)
            description["version"] = run_files.RUN_VERSION
            description["resumed"] = [*description.get("resumed", []), start]
        else:
            description = header("run", run_files.RUN_VERSION) | start
        write_json(path, description | {"config": dataclasses.asdict(self._config)})
        with reading(self.path, "write"):
            (self.path / run_files.CHECKPOINTS).mkdir(exist_ok=True)
            self._log_path.parent.mkdir(exist_ok=True)

    def change_config(self, config: TrainConfig) -> None:
        """Store the settings with which the run is to go on, without starting it."""
        changes = {"version": run_files.RUN_VERSION, "config": dataclasses.asdict(config)}
        write_json(
            self.path / run_files.DESCRIPTION, run_files.read_description(self.path) | changes
        )

    def rewind_to(self, steps: int, *, is_finished: bool) -> None:
        """Delete what a killed run wrote after its last saved state, which was at `steps`."""
        for path in run_files.checkpoints_of(self.path):
            if (run_files.steps_of(path) or 0) > steps:
                path.unlink()
        if not is_finished:
            (self.path / run_files.FINAL_AGENT).unlink(missing_ok=True)
        self._log(Event(file_version="brain.Event:2"))
        self._log(Event(step=steps + 1, session_log=SessionLog(status=SessionLog.START)))

    def save_checkpoint(self, network: AnyNetwork, progress: Progress) -> None:
        """Save a checkpoint, and also save it as the best agent if no check has scored higher.

        Call it only at the start or just after a check, since it takes the last check to be of this
        network.
        """
        self._save_agent(run_files.checkpoint_path(self.path, progress.steps), network, progress)
        if checks := progress.checks:
            if progress.is_last_check_best:
                self._save_agent(self.path / run_files.BEST_AGENT, network, progress)
            scores = {f"score/{name}": each.value for name, each in checks[-1].main_scores.items()}
            self.log(progress.steps, scores | prefixed("exploitability/", checks[-1].exact))

    def save_state(
        self, learner: Mapping[str, torch.Tensor], league: League, progress: Progress
    ) -> None:
        save_state(self.path / STATE, learner, league, progress)
        write_json(
            self.path / run_files.PROGRESS,
            header("progress", PROGRESS_VERSION) | dataclasses.asdict(progress),
        )

    def finish(self, network: AnyNetwork, progress: Progress) -> None:
        if not (self.path / run_files.FINAL_AGENT).exists():  # A finished run keeps its file.
            self._save_agent(self.path / run_files.FINAL_AGENT, network, progress)
        from agents.training.curves import draw_curve  # noqa: PLC0415 (slow to import)

        rules = self._config.all_rules()[0]
        draw_curve(self.path / CURVE, progress.checks, 1 / rules.sides, str(rules))

    def log(self, steps: int, scalars: Mapping[str, float]) -> None:
        values = [
            Summary.Value(tag=tag, simple_value=float(value)) for tag, value in scalars.items()
        ]
        self._log(Event(step=steps, summary=Summary(value=values)))

    def _save_agent(self, path: Path, network: AnyNetwork, progress: Progress) -> None:
        has_estimates = progress.steps and self._config.value_weight and network.kind != "mlp"
        save_network(path, network, progress.steps, self._config.reward if has_estimates else None)

    def _log(self, event: Event) -> None:
        # TensorBoard's own writers use a thread, where a full disk could not be reported.
        event.wall_time = time.time()
        with reading(self._log_path, "write"), self._log_path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in ("osprey-env", *_LIBRARIES):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
