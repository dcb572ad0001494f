"""Write docs/reference.md from the docstrings. What it lists is the public interface."""

import inspect
import pkgutil
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import griffe

from agents.cli.main import COMMANDS
from osprey_env.core.ruleset.rules import SETTINGS, Rules, RuleSettings

ROOT = Path(__file__).parents[2]
PACKAGES = (
    "osprey_env",
    "osprey_env.jax",
    "osprey_env.osprey_v0",
    "osprey_env.text",
    "agents",
    "agents.statistics",
)

# These public classes are in no `__all__`, because people get them from a call.
UNEXPORTED = {
    "osprey_env": "core.one_game.public_state.PublicState core.one_game.observation.Observation "
    "core.many_games.tables.Observations core.many_games.tables.Outcomes "
    "core.one_game.tally.ItemScore core.one_game.tally.Tally data.transitions.Transitions",
    "osprey_env.envs": "single_agent.OspreyGymEnv single_agent.OspreyVectorEnv",
    "agents": "arena.results.standing.Standing analysis.reviews.rows.Assessment "
    "analysis.reviews.rows.ReviewedMove interactive.advice.Advice "
    "analysis.benchmark.tasks.Task analysis.benchmark.report.Benchmark "
    "analysis.comparisons.comparison.Comparison players.solving.solution.Solution",
}
TITLES = {
    "osprey_env.osprey_v0": "PettingZoo: `osprey_env.osprey_v0`",
    "osprey_env.jax": "JAX: `osprey_env.jax`",
    "osprey_env.text": "The game in words: `osprey_env.text`",
    "osprey_env.envs": "Gymnasium: `Osprey-v0`",
}

# These members of each class are public, as are those of its fields that have a docstring.
MEMBERS = {
    "Agent": "act",
    "Game": "from_position seat hands view observe action_mask full_state play step spell forfeit "
    "rewards score_sheets tallies clone",
    "View": "seat to_move hand named observe text as_dict from_dict sample",
    "PublicState": "rules table piles hand_sizes pack_size barred_ranks dealer last_capturer round "
    "turn points sweeps history earlier_rounds is_over scores forfeiter legal_moves",
    "Move": "parse",
    "MoveBatch": "owners cards captured features card_inputs best",
    "Record": "of replay positions",
    "Rules": "from_file sides turns side_of explain",
    "Tables": "seats is_over deck_numbers points scores observe step advance random_actions "
    "legal_moves choose history full_state views play play_out restart game",
    "Views": "of observe history legal_moves sample",
    "Tally": "points",
    "Results": "standings score_of difference gauntlet cross_play verdict faults bad_answers "
    "programs move_seconds point_sources seat_scores rows as_dict",
    "Review": "standings moves rows as_dict",
    "Comparison": "rows as_dict",
    "Task": "config start",
    "TaskRun": "steps is_over is_checkpoint_due save tables make make_vec vec_env pettingzoo_env",
    "Benchmark": "aggregate as_dict",
    "Env": "init step resample observe from_game to_game",
    "State": "replace",
    "Question": "read",
    "TextGame": "reset step game close",
    "Solution": "agent save",
    "MoveScorerPolicy": "agent",
    "OspreyGymEnv": "action_masks",
    "OspreyVectorEnv": "action_masks",
    "OspreyVecEnv": "action_masks",
}
NEVER_CALLED = {
    "Agent",
    "Env",
    "State",
    "IllegalMove",
    "OspreyError",
    "MoveBatch",
    "Question",
    "Results",
    "Review",
    "Solution",
    "Task",
    "TaskRun",
    "Benchmark",
    "View",
    "Views",
    "Evidence",
}

INTRODUCTION = """\
<!-- `make reference` writes this page from the docstrings. -->
# Reference

The names on this page are the public interface, and keep working in later releases. Everything else
may change. `osprey_env` never imports torch, and `agents` does so only to train, or to load
a PyTorch model. `import osprey_env.openspiel` registers [the OpenSpiel game](openspiel.md).

An array is written as its type and shape, such as int8[tables, 52]. "Other games" are all but
[the classic one](games.md#networks-and-other-games). `Cards` are ids, names, or one string of
names. A `Source` is an agent, or a name or a path for `load`. An argument of the type `object`
or `Any` is checked when it is used.
"""
COMMAND_NOTES = """
`osprey COMMAND --help` lists a command's flags. `train.py` and `evaluate.py` are the first two
commands. A flag means the same wherever it appears. Bad input exits with 1, and Ctrl-C with 130.
"""
_WIDTH = 88
_LOADER = griffe.GriffeLoader(search_paths=[ROOT], docstring_parser="google")


def source_of(found: Callable[..., object]) -> griffe.Object:
    return _LOADER.modules_collection[f"{found.__module__}.{found.__qualname__}"]


def prose(text: str) -> str:
    def link(mention: re.Match[str]) -> str:
        title = (ROOT / "docs" / mention[1]).read_text().splitlines()[0].removeprefix("# ")
        return f"[{title}]({mention[1]})"

    return re.sub(r"`docs/([\w-]+\.md)`", link, text)


def described(source: griffe.Object) -> str:
    if not source.docstring:
        raise SystemExit(f"{source.path} is public, so it needs a docstring")
    parts = (
        section.value
        if isinstance(section, griffe.DocstringSectionText)
        else "\n".join(item(each.name, each.description) for each in section.value)
        for section in source.docstring.parse(warnings=False)
    )
    return prose("\n\n".join(parts))


def item(code: str, meaning: str) -> str:
    return f"- `{code}`<br>{' '.join(meaning.split())}"


def parameters_of(function: Callable[..., object], source: griffe.Function | None) -> list[str]:
    """List the parameters with their types as written, which read alike in every Python."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        if each.name.startswith("_"):
            continue
        if each.kind is each.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        if each.name != "self":
            name = str(each.replace(annotation=each.empty, default=each.empty))
            kind, equals = (
                (f": {source.parameters[each.name].annotation}", " = ") if source else ("", "=")
            )
            parameters.append(
                name + kind + f"{equals}{each.default!r}" * (each.default is not each.empty)
            )
    return parameters


def code_block(name: str, parameters: list[str], end: str = "") -> str:
    code = f"{name}({', '.join(parameters)}){end}"
    if len(code) > _WIDTH:
        code = "\n".join([f"{name}(", *(f"    {each}," for each in parameters), f"){end}"])
    return f"```py\n{code}\n```"


def member(owner: type, source: griffe.Object) -> str:
    """Each member has a heading of its full name, which the manual's search ranks first."""
    code = f"{source.name}: {source.annotation}"
    if source.is_function:
        name = f"{owner.__name__}." * ("classmethod" in source.labels) + source.name
        parameters = ", ".join(parameters_of(getattr(owner, source.name), source))
        code = f"{name}({parameters}) -> {source.returns}"
    meaning = described(source)
    return f"#### `{owner.__name__}.{source.name}`\n\n`{code}`<br>{meaning}"


def is_field(source: griffe.Object) -> bool:
    return source.is_attribute and source.has_docstring and "property" not in source.labels


def entry(path: str, *, is_called: bool) -> Iterator[str]:
    name, found = path.rpartition(".")[2], pkgutil.resolve_name(path)
    source = source_of(found)
    yield f"### `{name}`"
    if source.is_function:
        yield code_block(name, parameters_of(found, source), f" -> {source.returns}")
    elif is_called:
        maker = source.all_members.get("__init__")
        yield code_block(name, parameters_of(found, maker if maker and maker.lineno else None))
    yield described(source)
    members = source.members
    if found is Rules:  # Its settings are described where the flags get their help.
        members = {name: each for name, each in members.items() if name not in SETTINGS}
        members |= source_of(RuleSettings).members
    yield from (member(found, each) for each in members.values() if is_field(each))
    yield from (member(found, source.all_members[each]) for each in MEMBERS.get(name, "").split())


def reference() -> str:
    for package in ("osprey_env", "agents"):
        _LOADER.load(package)
    parts = [INTRODUCTION.strip()]
    for package in sorted({*PACKAGES, *UNEXPORTED}, key=lambda each: (each[0] == "a", each)):
        parts.append(f"## {TITLES.get(package, f'`{package}`')}")
        exported = pkgutil.resolve_name(package).__all__ if package in PACKAGES else []
        for name in exported:
            if f"{package}.{name}" not in PACKAGES:
                parts += entry(f"{package}.{name}", is_called=name not in NEVER_CALLED)
        for path in UNEXPORTED.get(package, "").split():
            parts += entry(f"{package}.{path}", is_called=package not in PACKAGES)
    commands = (item(f"osprey {name}", summary) for name, summary in COMMANDS.items())
    return "\n\n".join([*parts, "## Commands", "\n".join(commands), COMMAND_NOTES.strip()]) + "\n"


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(reference())
