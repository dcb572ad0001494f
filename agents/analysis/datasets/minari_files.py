"""Writing a dataset in Minari's format, with the spec of a matching Gymnasium environment."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from agents.analysis.datasets.collection import Arrays, Collection
from agents.analysis.datasets.reference_scores import reference_scores
from agents.players.loading import load_built_in
from osprey_env.support.errors import OspreyError, brief, missing_extra
from osprey_env.support.files import new_folder, write_json

try:
    import h5py  # noqa: F401 (Minari would ask for it only after the games were played.)
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import NAMESPACE_METADATA_FILENAME
    from minari.storage import get_dataset_path
except ImportError:
    raise missing_extra("a Minari dataset", "minari") from None


_OWN_NAMESPACE = "osprey"
_COMMON_OPPONENT = "expert"


def place_of(out: str) -> tuple[str, Path]:
    """The dataset's id and folder. `out` is an id, unless it is absolute or starts `.` or `~`."""
    is_path = out.startswith((".", "~")) or Path(out).is_absolute()
    path = Path(os.path.expanduser(out))
    name = _id_at(Path(os.path.abspath(path))) if is_path else out
    try:
        parse_dataset_id(name)
    except (ValueError, TypeError):
        raise OspreyError(
            f"a Minari dataset is named as in osprey/ppo-v0, with a version, not {brief(name)}"
        ) from None
    return name, path if is_path else get_dataset_path(name)


def _id_at(path: Path) -> str:
    """A path does not say where its id begins, so look for Minari's folder or for a namespace."""
    root = Path(os.path.abspath(get_dataset_path()))
    if not path.is_relative_to(root):
        root = path.parent.parent if path.parent.name == _OWN_NAMESPACE else path.parent
        while (root / NAMESPACE_METADATA_FILENAME).exists() and root != root.parent:
            root = root.parent
    return path.relative_to(root).as_posix()


def write_minari(name: str, path: Path, parts: Iterable[Arrays], collection: Collection) -> None:
    opponent = _opponent_in(collection)
    with new_folder(path) as draft:
        # Minari combines only datasets with equal specs, so the dataset's own opponent goes into
        # the spec for evaluation.
        spec = _spec_of(collection, _COMMON_OPPONENT)
        storage = MinariStorage.new(draft / "data", env_spec=spec, data_format="hdf5")
        for arrays in parts:
            storage.update_episodes(_buffers(arrays))
        storage.update_metadata(
            {
                "dataset_id": name,
                "minari_version": minari.__version__,
                "algorithm_name": ", ".join(each.name for each in collection.entrants),
                "description": json.dumps(collection.description()),
                "requirements": ["osprey-env"],
                "eval_env_spec": _spec_of(collection, opponent).to_json(),
                **reference_scores(collection.rules, collection.reward, opponent),
            }
        )
    # `minari.namespace.create_namespace` would work only inside Minari's own folder.
    for folder in Path(os.path.abspath(path)).parents[: name.count("/")]:
        if not (marker := folder / NAMESPACE_METADATA_FILENAME).exists():
            write_json(marker, {})


def _opponent_in(collection: Collection) -> str:
    """The dataset's agent if that is one built-in agent, since a spec can hold only such a name."""
    opponent, *others = {each.source or "" for each in collection.entrants}
    try:
        load_built_in(opponent)
    except OspreyError:
        return _COMMON_OPPONENT
    return _COMMON_OPPONENT if others else opponent


def _spec_of(collection: Collection, opponent: str) -> EnvSpec:
    settings = {"rules": collection.rules.stored(), "reward": collection.reward}
    spec = gymnasium.make("Osprey-v0", opponent=opponent, **settings).spec  # type: ignore[arg-type]
    assert spec is not None
    return spec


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
