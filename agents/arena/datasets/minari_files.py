"""A dataset in Minari's format, with the environment that its episodes are of."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from agents.arena.datasets.collection import Arrays, Collection
from agents.players.loading import load_built_in
from osprey_env.support.errors import OspreyError, brief, missing_extra
from osprey_env.support.files import new_folder

try:
    import h5py  # noqa: F401 (Minari would ask for it only after the games were played.)
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.dataset.minari_storage import MinariStorage
    from minari.storage import get_dataset_path
except ImportError:
    raise missing_extra("a Minari dataset", "minari") from None


def place_of(out: str) -> tuple[str, Path]:
    """The dataset's id and its folder. `out` is an id, unless it starts as only a path can."""
    is_path = out.startswith((".", "~")) or Path(out).is_absolute()
    name = Path(out).name if is_path else out
    try:
        parse_dataset_id(name)
    except (ValueError, TypeError):
        raise OspreyError(
            f"a Minari dataset is named as in osprey/ppo-v0, with a version, not {brief(name)}"
        ) from None
    return name, Path(out).expanduser() if is_path else get_dataset_path(name)


def write_minari(name: str, path: Path, parts: Iterable[Arrays], collection: Collection) -> None:
    with new_folder(path) as draft:
        storage = MinariStorage.new(
            draft / "data", env_spec=_spec_of(collection), data_format="hdf5"
        )
        storage.update_metadata(
            {
                "dataset_id": name,
                "minari_version": minari.__version__,
                "algorithm_name": ", ".join(each.name for each in collection.entrants),
                "description": json.dumps(collection.description()),
                "requirements": ["osprey-env"],
            }
        )
        for arrays in parts:
            storage.update_episodes(_buffers(arrays))


def _spec_of(collection: Collection) -> Any:
    """The other seats are the dataset's agent if that is one built-in agent, and else `expert`."""
    opponent, *others = {each.source or "" for each in collection.entrants}
    try:
        load_built_in(opponent)
    except OspreyError:
        others.append(opponent)
    settings: dict[str, Any] = {"rules": collection.rules.stored(), "reward": collection.reward}
    return gymnasium.make("Osprey-v0", opponent="expert" if others else opponent, **settings).spec


def _buffers(arrays: Arrays) -> Iterator[EpisodeBuffer]:
    ends = arrays["lengths"].cumsum().tolist()
    for episode, rows in enumerate(map(slice, [0, *ends], ends)):
        seen = np.vstack([arrays["observations"][rows], arrays["final_observations"][episode]])
        yield EpisodeBuffer(
            observations={
                "observation": seen,
                "action_mask": np.pad(arrays["masks"][rows], ((0, 1), (0, 0))),
            },
            actions=arrays["actions"][rows],
            rewards=arrays["rewards"][rows],
            terminations=arrays["terminals"][rows],
            truncations=np.zeros(len(seen) - 1, bool),
            infos={
                key: np.full(len(seen), arrays[f"{key}s"][episode]) for key in ("seat", "agent")
            },
        )
