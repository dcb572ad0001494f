"""Tiny training runs, and what they leave in their folders."""

import json

import agents
from agents.training.storage.saved_state import read_state
from tests.helpers import wait_for

TINY = agents.TrainConfig(steps=1024, tables=32, rollout_steps=16, batch_size=256)
TINY_FLAGS = ["--tables", "32", "--rollout-steps", "16", "--batch-size", "256"]


def progress_of(folder):
    return json.loads((folder / "progress.json").read_text())


def state_of(folder):
    return read_state(folder / "state.safetensors")


def wait_until_past(folder, steps):
    wait_for(lambda: (folder / "progress.json").exists() and progress_of(folder)["steps"] > steps)
