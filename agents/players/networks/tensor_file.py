"""Named arrays on disk, as safetensors with a JSON description and a checksum."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from osprey_env.support.errors import OspreyError
from osprey_env.support.files import check_header, is_database, parse_json, read_bytes, write_bytes

# A training state must hold the largest network, its optimiser and five past selves.
MAX_FILE_BYTES = {"agent": 256_000_000, "training-state": 1_000_000_000, "solution": 3_000_000_000}
MAX_HEADER_BYTES = 10_000_000
_LENGTH_BYTES = 8  # A safetensors file starts with the length of its header.

Tensors = dict[str, np.ndarray]


def write_tensors(path: Path, description: Mapping[str, object], tensors: Tensors) -> None:
    text = json.dumps({**description, "checksum": checksum(tensors)})
    content = safetensors.numpy.save(tensors, {"osprey": text})
    kind = str(description["format"]).removeprefix("osprey-")
    if len(content) > (limit := MAX_FILE_BYTES[kind]):
        raise OspreyError(f"cannot write {path}: it would pass the limit of {limit:,} bytes")
    write_bytes(path, content)


def read_tensors(path: Path, kind: str, newest: int) -> tuple[dict[str, Any], Tensors]:
    content = read_bytes(path, MAX_FILE_BYTES[kind])
    if content.startswith(b"PK\3\4"):
        raise OspreyError(f"it is a zip file; if it is an SB3 model that you trust, use sb3:{path}")
    length = int.from_bytes(content[:_LENGTH_BYTES], "little")
    damaged = OspreyError(f"it is damaged, or is not an Osprey {kind} file")
    if length > MAX_HEADER_BYTES:
        raise damaged
    try:
        tensors = safetensors.numpy.load(content)
        # The library reads metadata only from a path, and the file may have been replaced since.
        text = json.loads(content[_LENGTH_BYTES:][:length])["__metadata__"]["osprey"]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise damaged from None
    description = parse_json(text)
    check_header(description, kind, newest)
    if description.get("checksum") != checksum(tensors):
        raise OspreyError("it is damaged: its numbers do not match their checksum")
    return description, tensors


def kind_of(path: Path) -> str | None:
    """The kind of Osprey file that this says it is. Only its header is read, unchecked."""
    with contextlib.suppress(Exception):
        if not is_database(path):
            with safetensors.safe_open(path, "numpy") as file:
                return json.loads(file.metadata()["osprey"])["format"].removeprefix("osprey-")
    return None


def checksum(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(np.ravel(tensors[name]).view(np.uint8).data)
    return digest.hexdigest()
