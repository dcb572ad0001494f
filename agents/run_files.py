"""The names of a run folder's files, and functions that find its agents."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

from osprey_env.support.errors import OspreyError
from osprey_env.support.files import read_json, reading

RUN_VERSION = 3  # Version 2 has no `league_steps`, and version 1 no `algorithm` either.
DESCRIPTION = "run.json"
FINAL_AGENT = "agent.safetensors"
BEST_AGENT = "best.safetensors"
PROGRESS = "progress.json"
CHECKPOINTS = "checkpoints"
QUESTIONS = "questions.json"  # A response's run keeps its `--questions` here.
IMITATION = "imitation"  # A best response keeps the run that imitates its target here.
MAX_DESCRIPTION_BYTES = 1_000_000


def read_description(folder: Path) -> dict[str, Any]:
    if not (folder / DESCRIPTION).exists():
        raise OspreyError(f"{folder} is not a run folder: it has no {DESCRIPTION}")
    with reading(folder / DESCRIPTION):
        return read_json(folder / DESCRIPTION, "run", RUN_VERSION, MAX_DESCRIPTION_BYTES)


def checkpoint_path(folder: Path, steps: int) -> Path:
    return folder / CHECKPOINTS / f"step-{steps:012}.safetensors"


def steps_of(path: Path) -> int | None:
    """The steps of training that a checkpoint's name gives, or None for any other path."""
    match = re.fullmatch(r"step-(\d+)\.safetensors", path.name)
    return int(match[1]) if match else None


def checkpoints_of(folder: Path) -> list[Path]:
    """The paths of a run's checkpoints, oldest first."""
    return sorted(path for path in (folder / CHECKPOINTS).glob("*") if steps_of(path) is not None)


def latest_if_unfinished(folder: Path) -> Path | None:
    """The latest checkpoint of a run that has not finished. Any other path gives None."""
    folder = Path(os.path.expanduser(folder))
    if not os.path.exists(folder / DESCRIPTION) or (folder / FINAL_AGENT).exists():
        return None
    return max(checkpoints_of(folder), default=None)


def agent_of_run(folder: Path) -> Path:
    """The final agent, or with a warning the latest checkpoint of a run that has not finished."""
    read_description(folder)
    if (folder / FINAL_AGENT).exists():
        return folder / FINAL_AGENT
    if not (checkpoint := latest_if_unfinished(folder)):
        raise OspreyError(f"the run in {folder} has no checkpoint yet")
    news = f"{folder} has not finished, so it is taken at step {steps_of(checkpoint):,}"
    warnings.warn(f"{news}, from its latest checkpoint, {checkpoint.name}", stacklevel=1)
    return checkpoint
