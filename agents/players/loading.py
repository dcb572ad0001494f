"""From a name, a path or a prefix to an agent."""

import dataclasses
import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agents.players import mixed
from agents.players.baselines import Expert, Greedy
from agents.players.external.python_code import load_code
from agents.players.networks.agent_file import read_network
from agents.players.networks.shipped import FirstPpo, Ppo
from agents.players.partners import JOINT, team_of
from agents.players.search.champion import Champion
from agents.players.search.ismcts import Ismcts
from agents.players.search.rollouts import Search
from agents.run_files import agent_of_run
from osprey_env.core.agent import Agent, RandomAgent, checked_agent
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError, brief, hint
from osprey_env.support.settings import parse_options

BUILT_IN: dict[str, Callable[..., Agent]] = {
    "random": RandomAgent,
    "greedy": Greedy,
    "expert": Expert,
    "ismcts": Ismcts,
    "search": Search,
    "ppo-1": FirstPpo,
    "ppo": Ppo,
    "champion": Champion,
}


def load(source: str | os.PathLike[str]) -> Agent:
    """An agent from a name, a path or a prefix. See `docs/tournaments.md`.

    - A built-in agent may have options, as in `search:worlds=256`. `./` forces a path.
    - A path is a run folder or an agent file. `runs/a@py:net.py:Net` names its own network.
    - `py:file.py:Name` and `sb3:model.zip` run code.
    - A last `@mixed` plays a network's mixed strategy in place of its favourite move.
    - `a+b` is a team, in which each of the two plays one seat.
    """
    if isinstance(source, os.PathLike):
        return _stored(os.fspath(source))
    if not isinstance(source, str):
        raise OspreyError(f"an agent is loaded from a name or a path, not {brief(source)}")
    if len(sources := _partners_in(source)) > 1:
        return team_of([load(each) for each in sources], sources)
    if (plain := source.removesuffix(mixed.SUFFIX)) != source and not os.path.exists(source):
        return mixed.Mixed(load(plain), plain)
    name, _, rest = source.partition(":")
    if name in BUILT_IN:
        return load_built_in(source)
    if name == "py":
        return load_code(rest)
    if name == "sb3":
        from agents.players.external.sb3_model import load_model  # noqa: PLC0415 (imports torch)

        return load_model(Path(rest).expanduser())
    path, code = split_code(source)
    if not path or not os.path.exists(os.path.expanduser(path)):
        known = ", ".join(BUILT_IN)
        raise OspreyError(
            f"there is no agent, run folder or file {brief(path)} (built in: {known})"
            f"{hint(name, BUILT_IN)}"
        )
    return _stored(path, code)


def load_or_check(role: str, source: Any) -> Agent:
    """The agent that `load` gives for a name or a path, or else the agent object itself."""
    return load(source) if isinstance(source, str | os.PathLike) else checked_agent(role, source)


def _partners_in(source: str) -> list[str]:
    """A path or an option can hold a plus too, so only one that stands beside an agent counts."""
    cuts = [place for place, letter in enumerate(source) if letter == JOINT]
    if not cuts or _is_stored(source):
        return [source]
    for cut in cuts:
        first, rest = source[:cut], source[cut + 1 :]
        starts = itertools.accumulate(rest.split(JOINT), lambda *pieces: JOINT.join(pieces))
        if any(map(_starts_an_agent, starts)) or first in BUILT_IN:
            return [first, *_partners_in(rest)]
    return [source]


def _starts_an_agent(text: str) -> bool:
    name = text.removesuffix(mixed.SUFFIX).partition(":")[0]
    return name in (*BUILT_IN, "py", "sb3") or _is_stored(split_code(text)[0])


def _is_stored(source: str) -> bool:
    plain = source.removesuffix(mixed.SUFFIX).removeprefix("sb3:")
    return os.path.exists(source) or os.path.exists(os.path.expanduser(plain))


def split_code(source: str) -> tuple[str, str | None]:
    """`runs/first@py:net.py:Net` as a path and its network's code."""
    path, mark, code = source.partition("@py:")
    return (path, f"py:{code}") if mark and not os.path.exists(source) else (source, None)


def _stored(where: str, code: str | None = None) -> Agent:
    path = Path(os.path.expanduser(where))
    return read_network(agent_of_run(path) if os.path.isdir(path) else path, code).agent()


def load_built_in(source: str) -> Agent:
    """Never a file or a person's code, because a name may come from a stored Gymnasium spec."""
    if len(sources := re.split(r"\+(?=[a-z])", source)) > 1:
        return team_of([load_built_in(each) for each in sources], sources)
    if (plain := source.removesuffix(mixed.SUFFIX)) != source:
        return mixed.Mixed(load_built_in(plain), plain)
    name, _, options = source.partition(":")
    if name not in BUILT_IN:
        advice = hint(name, BUILT_IN) or f"; for any other, pass agents.load({brief(source)})"
        raise OspreyError(f"{brief(name)} is not a built-in agent{advice}")
    maker: Any = BUILT_IN[name]
    fields = dataclasses.fields(maker) if dataclasses.is_dataclass(maker) else ()
    return maker(**parse_options(name, options, [field.name for field in fields]))


def load_network(source: str, rules: Rules) -> Any:
    """The weights with which an agent plays under these rules."""
    agent = load(source)
    if not hasattr(agent, "network_for"):
        raise OspreyError(f"{source} is not an Osprey network, so it has no weights to start from")
    return agent.network_for(rules)
