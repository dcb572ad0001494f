"""A program written against a release keeps working. The sample lists what the release offered."""

import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
from inspect import Parameter

import pytest

import agents
from agents.cli import flags
from osprey_env import Rules
from tests.helpers import SAMPLES

RELEASED = json.loads((SAMPLES / "interface-1.json").read_text())
# None gives the released default wherever that gave a right answer. Other tests hold them to it.
DEFAULTS_NOW_NONE = {
    "agents.statistics.mean_interval": ("low", "high"),
    "agents.TrainConfig": ("players", "capture"),
    "osprey_env.Rules": ("players", "capture"),
    "osprey_env.legal_moves": ("capture",),
}
KINDS = {
    Parameter.POSITIONAL_OR_KEYWORD: "place",
    Parameter.KEYWORD_ONLY: "name",
    Parameter.VAR_KEYWORD: "rest",
}


def parameters_of(function):
    """Each one's name, how it is passed, and its default if it has one."""
    return [
        [
            "**" if each.kind == each.VAR_KEYWORD else each.name,
            KINDS[each.kind],
            *([] if each.default is each.empty else [repr(each.default)]),
        ]
        for each in inspect.signature(function).parameters.values()
    ]


def takes_every_call(now, released):
    by_place = [each for each in released if each[1] == "place"]
    added = [each for each in now if each not in released]
    return (
        now[: len(by_place)] == by_place
        and all(each in now for each in released)
        and all(len(each) == 3 or each[1] == "rest" for each in added)
    )


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_released_name_takes_the_released_arguments(name):
    found, released = pkgutil.resolve_name(name), RELEASED["names"][name]
    for parameter in released or ():
        if parameter[0] in DEFAULTS_NOW_NONE.get(name, ()):
            parameter[2] = "None"
    assert released is None or takes_every_call(parameters_of(found), released)


@pytest.mark.parametrize(
    ("function", "is_compatible"),
    [
        (lambda a, b=1, d=0, *, c=2, e=3: 0, True),
        (lambda a, d=0, b=1, *, c=2: 0, False),
        (lambda a, b=9, *, c=2: 0, False),
        (lambda a, b=1: 0, False),
        (lambda a, b=1, *, c=2, e: 0, False),
    ],
)
def test_that_check_tells_an_addition_from_a_break(function, is_compatible):
    released = parameters_of(lambda a, b=1, *, c=2: 0)
    assert takes_every_call(parameters_of(function), released) == is_compatible


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags_and_their_defaults(command, osprey, capsys):
    with pytest.raises(SystemExit):
        osprey(command, "--help")
    released = RELEASED["flags"][command]
    assert released.keys() <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    fields = dataclasses.fields(importlib.import_module(f"agents.cli.{command}").Options)
    defaults = {f"--{field.name.replace('_', '-')}": field.default for field in fields}
    for name in DEFAULTS_NOW_NONE["osprey_env.Rules"]:
        defaults[f"--{name}"] = defaults.get(f"--{name}") or getattr(Rules(), name)
    assert json.loads(json.dumps({flag: defaults[flag] for flag in released})) == released


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "train --mix=2,capture=played 3 --rollout_steps=4",
            {"mix": ("2,capture=played", "3"), "rollout_steps": 4},
        ),
        ("evaluate --seed 1 -- greedy -x", {"seed": 1, "entrants": ("greedy", "-x")}),
        ("evaluate greedy --json random", {"json": True, "entrants": ("greedy", "random")}),
    ],
)
def test_flags_are_read_in_each_of_their_spellings(command, expected):
    name, *words = command.split()
    options = importlib.import_module(f"agents.cli.{name}").Options
    assert flags.parse(options, name, words)[1] == expected


def test_settings_that_are_not_given_read_as_they_did():
    for settings in (Rules(), agents.TrainConfig(), agents.TrainConfig(mix=("3", "4"))):
        assert (settings.players, settings.teams, settings.capture) == (2, None, "forced")
    assert repr(Rules()) == "Rules(players=2, teams=None, capture='forced', rounds=1, target=None)"
