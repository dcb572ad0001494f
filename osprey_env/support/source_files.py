"""Telling a person's own source files from all others."""

import os
from pathlib import Path


def is_users_file(path: str | None) -> bool:
    """Whether a source file is neither Python's, nor Osprey's, nor an installed library's."""
    ours = (Path(__file__).parents[2] / name for name in ("agents", "osprey_env"))
    folders = Path(os.__file__).parent, *ours
    is_library = not path or "site-packages" in path or "dist-packages" in path
    return not (is_library or any(map(Path(str(path)).is_relative_to, folders)))
