"""Loading an agent from its name, its path, or a prefix such as `py:`."""

import dataclasses
import inspect
import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import cast

from agents.players.base.trained_player import TrainedPlayer
from agents.players.baselines import Expert, Greedy
from agents.players.networks.agent_file import AnyNetwork, check_estimates_the_win, read_network
from agents.players.networks.pretrained import FirstPpo, Ppo
from agents.players.networks.tensor_file import kind_of
from agents.players.search.champion import Champion
from agents.players.search.ismcts import Ismcts
from agents.players.search.rollouts import Search
from agents.players.solving import endgame
from agents.players.wrappers import mixed
from agents.players.wrappers.team import JOINT, Team
from agents.run_files import agent_of_run
from agents.user_code.loading import load_code
from osprey_env.core.players.adapters import as_player
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.player import Player
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.players.random_player import RandomAgent
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError, brief, hint
from osprey_env.support.settings import parse_options

Source = str | os.PathLike[str] | Agent | Player
_Exists = Callable[[str], bool]  # It tells whether a text is the path of a file or a folder.


def _nash() -> Player:
    from agents.players.solving.solution import nash  # noqa: PLC0415 (slow to import)

    return nash()


def _champion(worlds: int = Champion.worlds, network: object = None) -> Player:
    if network is None:
        return Champion(worlds)
    source = str(network)
    path, code = split_code(source)
    guide = None if code else (_built_in(path) if path in BUILT_IN else _run_or_file(path))
    if not isinstance(guide, TrainedPlayer) or guide.compiled.strategy != "network":
        raise OspreyError(f"champion needs a network of the move scorer, and {source} is not one")
    if path not in BUILT_IN:
        file = Path(os.path.expanduser(path))
        check_estimates_the_win(agent_of_run(file) if file.is_dir() else file)
    return Champion(worlds, guide)


def _endgame(base: object = endgame.USUAL_BASE) -> Player:
    """`_composed` loads any other base, in the way that its caller allows."""
    return endgame.Endgame(_with_source(_without_files(str(base)), str(base)))


BUILT_IN: dict[str, Callable[..., Player]] = {
    "random": RandomAgent,
    "greedy": Greedy,
    "expert": Expert,
    "ismcts": Ismcts,
    "search": Search,
    "ppo-1": FirstPpo,
    "ppo": Ppo,
    "endgame": _endgame,
    "champion": _champion,
    "nash": _nash,
}


def _load_sb3(path: str) -> Player:
    from agents.players.external.sb3_model import load_model  # noqa: PLC0415 (imports torch)

    return load_model(Path(os.path.expanduser(path)))


def _load_program(command: str) -> Player:
    from agents.players.programs.program import Program  # noqa: PLC0415 (slow to import)

    return Program(command)


# Each loader is given what follows its prefix and the colon.
_PREFIXES: dict[str, Callable[[str], Agent | Player]] = {
    "py": load_code,
    "sb3": _load_sb3,
    "cmd": _load_program,
}


def load(source: str | os.PathLike[str]) -> Agent:
    """An agent from a name, a path or a prefix. See `docs/tournaments.md`.

    - A built-in agent may have options, as in `search:worlds=256`. `./` forces a path.
    - A path is a run, an agent file or a solution. `runs/a@py:net.py:Net` names its network.
    - `py:file.py:Name` and `sb3:model.zip` run code.
    - `cmd:node bot.js` is a program that speaks the protocol of `docs/programs.md`.
    - A last `@mixed` plays a network's mixed strategy in place of its favourite move.
    - `endgame:base=AGENT` is any single agent, with exact play in the last deal.
    - `a+b` is a team, in which each of the two plays one seat.

    A run that has not finished plays its latest checkpoint, with a warning. A plus in an existing
    path or in a number does not make a team.

    `sb3:` takes MaskablePPO, RecurrentPPO, PPO, A2C and DQN, and plays the favourite legal action.
    The model may have trained behind a wrapper that flattens, filters or casts observations. One
    that normalises, rescales or stacks them is not in the file, so use `from_policy` for such a
    model.

    A recurrent model, and a team with a partner that remembers, have `act` as well as `new_game`.
    That `act` follows one game in each seat, so call `new_game` to play several at once.
    """
    if isinstance(source, os.PathLike):
        return _as_agent(_stored(os.fspath(source)))
    if not isinstance(source, str):
        raise OspreyError(f"an agent is loaded from a name or a path, not {brief(source)}")
    return _as_agent(_composed(source, _single, os.path.exists))


def load_built_in(source: str) -> Agent:
    """It reads no file and runs no code, because a name may come from a stored Gymnasium spec."""
    return _as_agent(_composed(source, _without_files, lambda _: False))


def load_player(role: str, source: Source) -> Player:
    """The player for a name, a path or an agent. `role` says in a refusal what it was given as."""
    if not isinstance(source, str | os.PathLike):
        return as_player(role, source)
    return _with_source(as_player(role, load(source)), os.fspath(source))


def load_network(source: str, rules: Rules, code: str | None = None) -> AnyNetwork:
    """The weights with which an agent plays under these rules. Only a path can have `code`."""
    player = _stored(source, code) if code else load_player(source, source)
    if player.compiled.network_for is None:
        raise OspreyError(f"{source} is not an Osprey network, so it has no weights to start from")
    return cast(AnyNetwork, player.compiled.network_for(rules))


def is_code_alone(source: str) -> bool:
    """Whether a source names one agent, and does so as `py:` code."""
    is_code = endgame.base_source(source).startswith("py:")
    return is_code and len(partners_in(source, os.path.exists)) == 1


def _as_agent(found: Agent | Player) -> Agent:
    return PlayerAgent(found) if isinstance(found, Player) else found


def _with_source(player: Player, source: str) -> Player:
    """Record where a single player came from. A team's members have their own sources."""
    if len(player.members) == 1:  # Some players are frozen dataclasses.
        vars(player)["identity"] = dataclasses.replace(player.identity, source=source)
    return player


def _composed(
    source: str, load_single: Callable[[str], Agent | Player], exists: _Exists
) -> Agent | Player:
    """Make the teams and the wrapped players that a source names, out of single agents."""

    def player(text: str) -> Player:
        return _with_source(as_player(text, _composed(text, load_single, exists)), text)

    if len(sources := partners_in(source, exists)) > 1:
        return Team([*map(player, sources)])
    if source.startswith(endgame.PREFIX):
        return endgame.Endgame(player(source.removeprefix(endgame.PREFIX)))
    if (plain := source.removesuffix(mixed.SUFFIX)) != source and not exists(source):
        return mixed.MixedStrategy(player(plain), plain)
    return load_single(source)


def _single(source: str) -> Agent | Player:
    name, _, rest = source.partition(":")
    if name in BUILT_IN:
        return _built_in(source)
    if name in _PREFIXES:
        return _PREFIXES[name](rest)
    return _run_or_file(*split_code(source))


def _run_or_file(path: str, code: str | None = None) -> Player:
    is_code = re.search(r"\.py(:|$)", path) and not os.path.isdir(path)
    if is_code and kind_of(Path(path)) is None:
        raise OspreyError(
            f"{brief(path)} is Python code: enter it as py:FILE:NAME, or put a program's whole "
            "command in quotes, as in 'cmd:python3 bot.py'"
        )
    if not path or not os.path.exists(os.path.expanduser(path)):
        known = ", ".join(BUILT_IN)
        raise OspreyError(
            f"there is no agent, run folder or file {brief(path)} (built in: {known})"
            f"{hint(path.partition(':')[0], BUILT_IN)}"
        )
    return _stored(path, code)


def partners_in(source: str, exists: _Exists) -> list[str]:
    """A path or an option can hold a plus too, so only one that stands beside an agent counts."""
    cuts = [place for place, letter in enumerate(source) if letter == JOINT]
    if not cuts or _is_stored(source, exists):
        return [source]
    for cut in cuts:
        first, rest = source[:cut], source[cut + 1 :]
        starts = itertools.accumulate(rest.split(JOINT), lambda *pieces: JOINT.join(pieces))
        if any(_starts_an_agent(each, exists) for each in starts) or first in BUILT_IN:
            return [first, *partners_in(rest, exists)]
    return [source]


def _starts_an_agent(text: str, exists: _Exists) -> bool:
    name = text.removesuffix(mixed.SUFFIX).partition(":")[0]
    return name in (*BUILT_IN, *_PREFIXES) or _is_stored(split_code(text)[0], exists)


def _is_stored(source: str, exists: _Exists) -> bool:
    plain = source.removesuffix(mixed.SUFFIX).removeprefix("sb3:")
    return exists(source) or exists(os.path.expanduser(plain))


def split_code(source: str) -> tuple[str, str | None]:
    """Split `runs/first@py:net.py:Net` into the path and the code of its network."""
    path, mark, code = source.partition("@py:")
    return (path, f"py:{code}") if mark and not os.path.exists(source) else (source, None)


def _stored(where: str, code: str | None = None) -> Player:
    path = Path(os.path.expanduser(where))
    if code is None and os.path.isfile(path) and kind_of(path) == "solution":
        from agents.players.solving.solution import read_solution  # noqa: PLC0415

        return as_player(where, read_solution(path).agent)
    return read_network(agent_of_run(path) if os.path.isdir(path) else path, code).player()


def _without_files(source: str) -> Player:
    name, _, options = source.partition(":")
    if name in BUILT_IN and "network" in parse_options(name, options):
        raise OspreyError(f"a name cannot open a network here; pass agents.load({brief(source)})")
    return _built_in(source)


def _built_in(source: str) -> Player:
    name, _, options = source.partition(":")
    if name not in BUILT_IN:
        advice = hint(name, BUILT_IN) or f"; for any other, pass agents.load({brief(source)})"
        raise OspreyError(f"{brief(name)} is not a built-in agent{advice}")
    maker = BUILT_IN[name]
    return maker(**parse_options(name, options, list(inspect.signature(maker).parameters)))


def is_built_in(source: Source) -> bool:
    return isinstance(source, str) and source.partition(":")[0] in BUILT_IN
