"""A program written against a release keeps working. The samples list what each one offered."""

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
from tests.helpers import INTERFACES

# None gives release 1's default wherever that gave a right answer. Other tests hold them to it.
DEFAULTS_NOW_NONE = {
    "agents.statistics.mean_interval": ("low", "high"),
    "agents.TrainConfig": ("players", "capture"),
    "osprey_env.Rules": ("players", "capture"),
    "osprey_env.legal_moves": ("capture",),
}
# With no seed, a tournament is played on the test decks, and no longer on those of seed 0.
SEED_NOW_NONE = ("agents.tournament", "evaluate")
# `osprey exploit` now chooses these to suit its target, its attack and the machine.
FLAGS_NOW_NONE = {"exploit": ("--decks", "--workers")}
# People get these classes from calls, and no doc names their modules, so the modules may move.
MOVED = {
    "osprey_env.core.observation": "osprey_env.core.one_game.observation",
    "osprey_env.core.public_state": "osprey_env.core.one_game.public_state",
    "osprey_env.core.tally": "osprey_env.core.one_game.tally",
    "osprey_env.core.tables": "osprey_env.core.many_games.tables",
    "agents.arena.reviews.findings": "agents.analysis.reviews.rows",
    "agents.training.studies.comparison": "agents.analysis.comparisons.comparison",
}
KINDS = {
    Parameter.POSITIONAL_OR_KEYWORD: "place",
    Parameter.KEYWORD_ONLY: "name",
    Parameter.VAR_POSITIONAL: "many",
    Parameter.VAR_KEYWORD: "rest",
}


def each_of_the_released(part):
    cases = [
        pytest.param(release, name, released, id=f"{release}-{name}")
        for release, interface in INTERFACES.items()
        for name, released in interface.get(part, {}).items()
    ]
    return pytest.mark.parametrize(("release", "name", "released"), cases)


def resolve(name):
    if name.startswith("osprey_env.jax"):
        pytest.importorskip("jax")
    for old, new in MOVED.items():
        name = name.replace(f"{old}.", f"{new}.")
    return pkgutil.resolve_name(name)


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
    now = [each[:2] if each[:2] in released else each for each in now]  # It may gain a default.
    by_place = [each for each in released if each[1] in ("place", "many")]
    added = [each for each in now if each not in released]
    return (
        now[: len(by_place)] == by_place
        and all(each in now for each in released)
        and all(len(each) == 3 or each[1] in ("many", "rest") for each in added)
    )


@each_of_the_released("names")
def test_a_released_name_takes_the_released_arguments(release, name, released):
    found = resolve(name)
    released = released and [each for each in released if not each[0].startswith("_")]
    for parameter in released or ():
        if release == 1 and parameter[0] in DEFAULTS_NOW_NONE.get(name, ()):
            parameter[2] = "None"
        if name in SEED_NOW_NONE and parameter[0] == "seed":
            parameter[2] = "None"
    assert released is None or takes_every_call(parameters_of(found), released)


@pytest.mark.parametrize(
    ("function", "is_compatible"),
    [
        (lambda a, b=1, d=0, *, c=2, e=3: 0, True),
        (lambda a=0, b=1, *, c=2: 0, True),
        (lambda a, d=0, b=1, *, c=2: 0, False),
        (lambda a, b=9, *, c=2: 0, False),
        (lambda a, b=1: 0, False),
        (lambda a, b=1, *, c=2, e: 0, False),
    ],
)
def test_that_check_tells_an_addition_from_a_break(function, is_compatible):
    released = parameters_of(lambda a, b=1, *, c=2: 0)
    assert takes_every_call(parameters_of(function), released) == is_compatible


def test_a_new_parameter_may_not_take_the_place_of_the_many():
    released = parameters_of(lambda *many: 0)
    assert takes_every_call(parameters_of(lambda *many, a=1: 0), released)
    assert not takes_every_call(parameters_of(lambda a=1, *many: 0), released)


@each_of_the_released("fields")
def test_a_released_class_keeps_its_fields_in_order(release, name, released):
    found = resolve(name)
    if dataclasses.is_dataclass(found):
        now = [field.name for field in dataclasses.fields(found)]
        assert [field for field in now if field in released] == released
    else:  # Programs unpack a tuple, so it cannot even grow.
        assert list(found._fields) == released


@each_of_the_released("flags")
def test_a_command_keeps_its_flags_and_their_defaults(release, name, released, osprey, capsys):
    with pytest.raises(SystemExit):
        osprey(name, "--help")
    assert released.keys() <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    fields = dataclasses.fields(importlib.import_module(f"agents.cli.{name}").Options)
    defaults = {f"--{field.name.replace('_', '-')}": field.default for field in fields}
    for setting in DEFAULTS_NOW_NONE["osprey_env.Rules"] if release == 1 else ():
        defaults[f"--{setting}"] = defaults.get(f"--{setting}") or getattr(Rules(), setting)
    released = released | ({"--seed": None} if name in SEED_NOW_NONE else {})
    released |= {flag: None for flag in FLAGS_NOW_NONE.get(name, ()) if flag in released}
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


def test_rules_that_are_not_given_are_the_classic_ones():
    assert agents.TrainConfig().rules() == Rules()
    assert repr(Rules()) == "Rules(players=2, teams=None, capture='forced', rounds=1, target=None)"
