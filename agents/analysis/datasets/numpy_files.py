"""Writing a dataset as NumPy's .npz or .npy files."""

import contextlib
import json
import shutil
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import numpy as np

from agents.analysis.datasets.collection import Arrays, Collection
from osprey_env.support.files import draft_beside, new_folder, open_bytes
from osprey_env.support.outputs import FileKind, writing

_LARGEST = "observations.npy"


def _holds_dataset(path: Path) -> bool:
    with open_bytes(path) as file, np.lib.npyio.NpzFile(file) as arrays:
        return json.loads(arrays["description"].item())["format"] == "osprey-dataset"


DATASET = FileKind("a dataset of Osprey's", _holds_dataset, is_costly=True)


def write_npz(
    path: Path, parts: Iterable[Arrays], collection: Collection, *, overwrite: bool = False
) -> None:
    """Write one compressed file.

    A zip file takes one array at a time, so the largest goes straight in, and the others are
    gathered in a temporary folder first.
    """
    with (
        writing(path, DATASET, overwrite=overwrite) as file,
        draft_beside(path) as draft,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):

        def open_file(name: str) -> IO[bytes]:
            if name == _LARGEST:
                return archive.open(name, "w", force_zip64=True)
            return (draft / name).open("wb")

        _write_arrays(open_file, parts, collection)
        for waiting in sorted(draft.iterdir()):
            with (
                waiting.open("rb") as source,
                archive.open(waiting.name, "w", force_zip64=True) as member,
            ):
                shutil.copyfileobj(source, member)


def write_npy(path: Path, parts: Iterable[Arrays], collection: Collection) -> None:
    with new_folder(path) as draft:
        _write_arrays(lambda name: (draft / name).open("wb"), parts, collection)


def _write_arrays(
    open_file: Callable[[str], IO[bytes]], parts: Iterable[Arrays], collection: Collection
) -> None:
    """Stream each array to its own .npy file, whose header gives the final shape in advance."""
    with open_file("description.npy") as file:
        np.save(file, json.dumps(collection.description()))
    with contextlib.ExitStack() as stack:
        files: dict[str, IO[bytes]] = {}
        for arrays in parts:
            for name, rows in arrays.items():
                if name not in files:
                    files[name] = stack.enter_context(open_file(f"{name}.npy"))
                    facts = np.lib.format.header_data_from_array_1_0(rows)
                    shape = collection.rows_of(name), *rows.shape[1:]
                    np.lib.format.write_array_header_1_0(files[name], {**facts, "shape": shape})
                files[name].write(rows.data)
