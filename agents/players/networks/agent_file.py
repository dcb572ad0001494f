"""Networks on disk: safetensors, with a JSON description and a checksum."""

import hashlib
import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from agents.players.networks.network import Layer, Network
from osprey_env.core.ruleset.rules import Rules, rules_from
from osprey_env.support.errors import OspreyError, brief, printable
from osprey_env.support.files import (
    check_header,
    header,
    parse_json,
    read_bytes,
    reading,
    write_bytes,
)

AGENT_VERSION = 2
_FEATURES_VERSIONS = 1, 2  # By whether they are wide.
# A state holds the largest network, its optimiser and five past selves.
MAX_FILE_BYTES = {"agent": 256_000_000, "training-state": 1_000_000_000}
MAX_HEADER_BYTES = 10_000_000
_LENGTH_BYTES = 8

Tensors = dict[str, np.ndarray]


def save_network(path: Path, network: Any, steps: int) -> None:
    """`network` is a `Network` or a `ModuleNetwork`. Only the latter needs version 2."""
    description = header("agent", 1) | {
        "policy": network.kind,
        "features": _FEATURES_VERSIONS[network.is_wide],
        "rules": [rules.stored() for rules in network.trained_on],
        "steps": steps,
    }
    if not isinstance(network, Network):
        description |= {"version": AGENT_VERSION, "code": network.code}
    write_tensors(path, description, network.tensors())


def read_network(path: Path, code: str | None = None) -> Any:
    """A person's own module needs its `code`. What the file names is shown, and never run."""
    with reading(path):
        description, tensors = read_tensors(path, "agent", AGENT_VERSION)
        if description.get("features") not in _FEATURES_VERSIONS:
            version = brief(description.get("features"))
            raise OspreyError(f"it has features version {version}, from a newer Osprey")
        trained_on = _rules_in(description.get("rules"))
        if description.get("policy") != "module":
            if code is not None:
                raise OspreyError(f"it has Osprey's own layers, which take no {code}")
            return network_from(description.get("policy"), tensors, trained_on)
        if code is None:
            named = printable(str(description.get("code"))[:200])
            raise OspreyError(f"it needs the code of its network; if you trust that, add @{named}")

        from agents.players.external import torch_module  # noqa: PLC0415 (imports torch)

        is_wide = description["features"] == _FEATURES_VERSIONS[True]
        blank = torch_module.make_module(code, is_wide)
        return torch_module.ModuleNetwork(code, blank, is_wide, trained_on).restored(tensors)


def _rules_in(stored: Any) -> tuple[Rules, ...]:
    if not isinstance(stored, list) or not all(isinstance(each, dict) for each in stored):
        raise OspreyError("it is damaged: it does not list its rules")
    return tuple(rules_from(each, {}) for each in stored)


def network_from(kind: Any, tensors: Tensors, trained_on: tuple[Rules, ...] = ()) -> Network:
    layers = []
    for number in itertools.count():
        names = [f"{number}.{name}" for name in Layer._fields]
        if not all(name in tensors for name in names):
            break
        layers.append(Layer(*(tensors[name] for name in names)))
    return Network(kind, tuple(layers), trained_on)


def write_tensors(path: Path, description: Mapping[str, Any], tensors: Tensors) -> None:
    text = json.dumps({**description, "checksum": checksum(tensors)})
    content = safetensors.numpy.save(tensors, {"osprey": text})
    if len(content) > (limit := MAX_FILE_BYTES[description["format"].removeprefix("osprey-")]):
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


def checksum(tensors: Tensors) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()
