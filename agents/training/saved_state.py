"""All that a run needs in order to go on, as one file that is replaced whole."""

import dataclasses
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import MaskablePPO

from agents.players.networks.agent_file import (
    Tensors,
    network_from,
    read_tensors,
    tensors_of,
    write_tensors,
)
from agents.training.league import League, Member
from agents.training.progress import Progress
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import header, reading
from osprey_env.support.settings import validated

STATE_VERSION = 1


@dataclasses.dataclass(frozen=True)
class _Seat:
    name: str
    edge: float
    policy: str | None  # Of a past self.


def save_state(path: Path, model: MaskablePPO, league: League, progress: Progress) -> None:
    tensors = {f"policy/{name}": value for name, value in model.policy.state_dict().items()}
    for number, moments in model.policy.optimizer.state_dict()["state"].items():
        tensors |= {f"optimiser/{number}/{name}": value for name, value in moments.items()}
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    seats = []
    for place, member in enumerate(league.members):
        seats.append(
            vars(_Seat(member.name, member.edge, member.network.kind if member.network else None))
        )
        if member.network:
            arrays |= tensors_of(member.network, f"league/{place}/")
    description = {"progress": dataclasses.asdict(progress), "league": seats}
    write_tensors(path, header("training-state", STATE_VERSION) | description, arrays)


def restore_state(path: Path, model: MaskablePPO, league: League) -> Progress:
    """`model` and `league` must be fresh ones, made from the run's config."""
    with reading(path):
        description, arrays = read_tensors(path, "training-state", STATE_VERSION)
        progress = validated(Progress, description.get("progress"))
        try:
            _restore_model(model, arrays)
            for place, seat in enumerate(validated(list[_Seat], description.get("league"))):
                if seat.policy:
                    network = network_from(seat.policy, arrays, f"league/{place}/")
                    league.members.append(Member(seat.name, network.agent(), network))
                league.members[place].edge = seat.edge
        except (RuntimeError, IndexError):
            raise OspreyError("it does not fit the run's config") from None
    model.num_timesteps = progress.steps
    return progress


def _restore_model(model: MaskablePPO, arrays: Tensors) -> None:
    def under(prefix: str) -> dict[str, Any]:
        names = (name for name in arrays if name.startswith(prefix))
        return {name.removeprefix(prefix): torch.tensor(arrays[name]) for name in names}

    model.policy.load_state_dict(under("policy/"))
    optimiser = model.policy.optimizer.state_dict()
    for number, weights in enumerate(model.policy.parameters() if under("optimiser/") else ()):
        moments = optimiser["state"][number] = under(f"optimiser/{number}/")
        shapes = {name: moment.shape for name, moment in moments.items()}
        if shapes != {"step": (), "exp_avg": weights.shape, "exp_avg_sq": weights.shape}:
            raise OspreyError("it is damaged: it lacks a part of the optimiser")
    model.policy.optimizer.load_state_dict(optimiser)
