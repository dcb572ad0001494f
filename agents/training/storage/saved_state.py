"""The file that a run resumes from, which is always replaced whole."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from agents.players.networks.tensor_file import Tensors, read_tensors, write_tensors
from agents.players.networks.torch_module import arrays_of
from agents.training.league.members import League
from agents.training.progress import Progress
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import header, reading
from osprey_env.support.settings import validated

_Value = TypeVar("_Value")

STATE_VERSION = 2  # Version 1 was written by the SB3 learner, and is read in the same way.


@dataclasses.dataclass(frozen=True)
class SavedMember:
    """One opponent of the league, as a saved state holds it."""

    name: str
    edge: float
    policy: str | None  # It is the kind of a past self's network, and None for any other opponent.


@dataclasses.dataclass(frozen=True)
class SavedState:
    """The content of a run's state file: its progress, its league and its tensors."""

    path: Path
    progress: Progress
    league: list[SavedMember]
    # These are the learner's tensors, and under `league/` those of its past selves.
    tensors: Tensors


def save_state(
    path: Path, learner: Mapping[str, torch.Tensor], league: League, progress: Progress
) -> None:
    if not isinstance(learner, Mapping) or not all(map(torch.is_tensor, learner.values())):
        raise OspreyError("a learner's state_dict must be one flat dict of tensors")
    arrays, members = arrays_of(learner), []
    if any(np.isnan(array).any() for array in arrays.values()):
        raise FloatingPointError
    for place, member in enumerate(league.members):
        kind = member.network.kind if member.network else None
        members.append(vars(SavedMember(member.name, member.edge, kind)))
        if member.network:
            arrays |= prefixed(f"league/{place}/", member.network.tensors())
    description = {"progress": dataclasses.asdict(progress), "league": members}
    write_tensors(path, header("training-state", STATE_VERSION) | description, arrays)


def read_state(path: Path) -> SavedState:
    with reading(path):
        description, arrays = read_tensors(path, "training-state", STATE_VERSION)
        progress = validated(Progress, description.get("progress"))
        league = validated(list[SavedMember], description.get("league"))
    return SavedState(path, progress, league, arrays)


def prefixed(prefix: str, tensors: Mapping[str, _Value]) -> dict[str, _Value]:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def unprefixed(prefix: str, tensors: Mapping[str, _Value]) -> dict[str, _Value]:
    """The tensors whose names start with `prefix`, with that removed. This undoes `prefixed`."""
    return {name[len(prefix) :]: each for name, each in tensors.items() if name.startswith(prefix)}
