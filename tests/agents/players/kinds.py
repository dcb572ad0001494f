"""One agent of every kind, and one behind every wrapper. Add a new kind to `KINDS`."""

import functools
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import agents
from agents.arena.running.time_limits import TimedPlayer
from agents.players.wrappers.error_handling import ForfeitOnError, RaiseOnError
from osprey_env import Rules
from osprey_env.core.players.player_agent import PlayerAgent
from tests.helpers import EVERY_AGENT, ROOT, SAMPLES, player


class Acting:
    def act(self, view, rng):
        moves = view.legal_moves()
        return moves[rng.integers(len(moves))]


class Batching(Acting):
    def act_batch(self, views, seeds):
        return [*map(self.act, views, map(np.random.default_rng, seeds))]


class Telling(Acting):
    def probabilities(self, view):
        return np.full(len(view.legal_moves()), 1 / len(view.legal_moves()))


class Remembering:
    def new_game(self, rules, seat):
        return OneSeat(seat)


class OneSeat:
    """Its move depends on its memory, and it fails on a view of another seat or an earlier turn."""

    def __init__(self, seat):
        self.seat, self.turns = seat, [()]

    def act(self, view, rng):
        assert view.seat == self.seat and (view.round, view.turn) > self.turns[-1]
        self.turns.append((view.round, view.turn))
        return view.legal_moves()[len(self.turns) % len(view.legal_moves())]


def any_card(observations, masks, seeds):
    return (masks.cumsum(1) > (seeds % masks.sum(1))[:, None]).argmax(1)


def any_place(observations, masks, seeds):
    return seeds % masks.sum(1)


@functools.cache
def recurrent_model():
    import gymnasium  # noqa: PLC0415
    from sb3_contrib import RecurrentPPO  # noqa: PLC0415 (workers have no use for it)

    env = gymnasium.make("osprey_env:Osprey-v0", actions="moves")
    options = {"lstm_hidden_size": 4, "net_arch": []}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.zip")
        RecurrentPPO("MultiInputLstmPolicy", env, seed=0, policy_kwargs=options).save(path)
        return agents.load(f"sb3:{path}")


def openspiel_policy():
    pytest.importorskip("pyspiel")
    return agents.from_openspiel(UniformPolicy())


class UniformPolicy:
    def action_probabilities(self, state, player):
        return dict.fromkeys(state.legal_actions(), 1)


def openspiel_bot():
    class LowestCard(pytest.importorskip("pyspiel").Bot):
        def step(self, state):
            return state.legal_actions()[0]

    return agents.from_openspiel(LowestCard())


def mock_bot(*options):
    script = Path(__file__).with_name("mock_bot.py")
    return f"cmd:{shlex.join([sys.executable, '-S', str(script), *map(str, options)])}"


SOURCES = {name: name for name in EVERY_AGENT} | {
    "scorer file": f"{SAMPLES}/run-1",
    "mlp file": f"{SAMPLES}/agent-1-mlp.safetensors",
    "module file": f"{SAMPLES}/agent-2-module.safetensors@py:{ROOT}/examples/own_network.py:Net:width=4",  # noqa: E501
    "sb3": f"sb3:{SAMPLES}/sb3-stock.zip",
    "py function": f"py:{__name__}:first_move",
    "program": mock_bot("mixes=1"),
    "team with a program": f"{mock_bot()}+greedy",
    "nash": "nash",
    "mixed": "ppo@mixed",
    "endgame over code": f"endgame:base=py:{__name__}:Remembering",
    "endgame over a program": f"endgame:base={mock_bot()}",
    "team of built-ins": "ppo+greedy",
}
KINDS = {name: functools.partial(agents.load, source) for name, source in SOURCES.items()} | {
    "act": Acting,
    "act_batch": Batching,
    "probabilities": Telling,
    "new_game": Remembering,
    "from_policy on cards": lambda: agents.from_policy(any_card),
    "from_policy on moves": lambda: agents.from_policy(any_place, actions="moves"),
    "from_scorer": lambda: agents.from_scorer(lambda features: features.sum(1)),
    "from_scorer with seeds": lambda: agents.from_scorer(lambda features, seeds: seeds),
    "from_text": lambda: agents.from_text(lambda prompt: "Final answer: 2"),
    "recurrent sb3": recurrent_model,
    "OpenSpiel policy": openspiel_policy,
    "OpenSpiel bot": openspiel_bot,
    "team with code": lambda: agents.partners(Telling(), agents.load("greedy")),
    "team that remembers": lambda: agents.partners(Remembering(), Batching()),
    "timed": lambda: PlayerAgent(TimedPlayer(player(Remembering()), "it").limited(60, 1)),
    "refereed": lambda: PlayerAgent(ForfeitOnError(player(Batching()))),
    "blamed": lambda: PlayerAgent(RaiseOnError(player(Remembering()), "it failed")),
}


def first_move(view, rng):
    return view.legal_moves()[0]


def rules_for(kind):
    if kind == "nash":
        return Rules(variant="mini")
    return Rules(4, 2) if kind.startswith("team") else Rules()
