"""Everything that plays, learns or compares. Names load on first use, so torch is optional here."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agents.arena import statistics
    from agents.arena.results.html_report import write_report
    from agents.arena.results.store import open_results
    from agents.arena.results.summary import Results
    from agents.arena.tournament import checkpoints, tournament
    from agents.interactive.advice import advise
    from agents.players.loading import load
    from agents.players.policy_agent import from_policy
    from agents.training.config import TrainConfig
    from agents.training.policy import MoveScorerPolicy
    from agents.training.trainer import train
    from agents.training.vec_env import OspreyVecEnv

_HOMES = {
    "MoveScorerPolicy": "training.policy",
    "OspreyVecEnv": "training.vec_env",
    "Results": "arena.results.summary",
    "TrainConfig": "training.config",
    "advise": "interactive.advice",
    "checkpoints": "arena.tournament",
    "from_policy": "players.policy_agent",
    "load": "players.loading",
    "open_results": "arena.results.store",
    "tournament": "arena.tournament",
    "train": "training.trainer",
    "write_report": "arena.results.html_report",
}

__all__ = [
    "MoveScorerPolicy",
    "OspreyVecEnv",
    "Results",
    "TrainConfig",
    "advise",
    "checkpoints",
    "from_policy",
    "load",
    "open_results",
    "statistics",
    "tournament",
    "train",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name == "statistics":
        return importlib.import_module("agents.arena.statistics")
    if name not in _HOMES:
        raise AttributeError(f"module 'agents' (of Osprey) has no attribute {name!r}")
    return getattr(importlib.import_module(f"agents.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
