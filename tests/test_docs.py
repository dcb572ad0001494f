import importlib
import re
import runpy
import shlex
import tomllib

import numpy as np
import pytest

import agents
import osprey_env
from agents.arena.planning.schedule import Schedule
from agents.cli import flags
from agents.interactive.position import Position
from osprey_env.engine.encoding import APPENDED_FIELDS, CLASSIC_FIELDS, EXTENDED_OBSERVATION
from osprey_env.support.settings import read_settings, validated
from tests.helpers import EXAMPLE_GAMES, INTERFACES, ROOT, code_blocks

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if code_blocks(p, language)], ids=lambda p: p.name
    )


@pages_with("python")
def test_the_code_runs(page, tmp_path, monkeypatch, fresh_decks_only):
    if extra := {"jax.md": "jax", "openspiel.md": "pyspiel"}.get(page.name):
        pytest.importorskip(extra)
    monkeypatch.chdir(tmp_path)
    for block in code_blocks(page, "python"):
        exec(compile(block, page.name, "exec"), {})


@pages_with("sh")
def test_the_commands_have_only_flags_and_targets_that_exist(page):
    for line in "".join(code_blocks(page, "sh")).replace("\\\n", "").splitlines():
        program, name, *rest = shlex.split(line, comments=True)
        if program == "osprey":
            flags.parse(importlib.import_module(f"agents.cli.{name}").Options, name, rest)
        elif program == "make":
            target = rest[0] if name.startswith("-") else name
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()


@pytest.mark.parametrize(
    ("page", "kind"), [("playing.md", Position), ("training.md", agents.TrainConfig)]
)
def test_the_settings_files_are_valid(page, kind, tmp_path):
    (block,) = code_blocks(DOCS / page, "toml")
    (tmp_path / "file.toml").write_text(block)
    settings = validated(kind, read_settings(tmp_path / "file.toml"))
    assert settings.view(np.random.default_rng(0)) if kind is Position else settings.all_rules()


def test_the_definitions_and_the_lines_for_regional_rules_are_valid():
    (block,) = code_blocks(DOCS / "own-games.md", "toml")
    assert osprey_env.Rules(variant=tomllib.loads(block)) == osprey_env.Rules.from_file(
        EXAMPLE_GAMES[0]
    )
    for base in ("scopa", "escoba"):
        section = (DOCS / "games.md").read_text().split(f"\n## {base.title()}\n")[1]
        lines = re.findall(r"\| `(.* = .*)` \|$", section.split("\n## ")[0], re.M)
        games = {osprey_env.Rules(variant={"base": base} | tomllib.loads(line)) for line in lines}
        assert len(games - {osprey_env.Rules(variant=base)}) == len(lines) >= 3


def test_the_table_of_the_observation_is_the_codes():
    written = re.findall(
        r"^\| `(\w+)` \| [^|\n]+ \| (\d+) \| ([\d x]+) \| ([\d, ]+) \|$",
        (DOCS / "environment.md").read_text(),
        re.M,
    )
    assert written == [
        (
            name,
            str(EXTENDED_OBSERVATION.fields[name][1]),
            " x ".join(map(str, shape or [1])),
            str(high).strip("()"),
        )
        for name, (shape, high) in (CLASSIC_FIELDS | APPENDED_FIELDS).items()
    ]


def test_the_list_of_features_is_the_codes():
    suffixes = {
        "1": [""],
        "summary": [".cards", ".clubs", ".two_of_clubs", ".ten_of_diamonds"],
        "ranks": [f".{rank}" for rank in ["A", *range(2, 11), "J", "Q", "K"]],
        "race": [".lead", ".chance", ".settled"],
        "count": [".0", ".1", ".2", ".3"],
        "suits": [".0", ".1", ".2", ".3"],
        "places": [".won", ".table", ".hand"],
    }
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \|", (DOCS / "features.md").read_text(), re.M)
    written = [name + suffix for name, columns in rows for suffix in suffixes[columns]]
    assert written == osprey_env.feature_names(osprey_env.Rules(sweep=1))


def test_the_table_of_cycles_is_the_codes():
    page = (DOCS / "tournaments.md").read_text()
    for row, entrants in (("two entrants", [2] * 5), ("one entrant a side", range(2, 7))):
        schedules = (
            Schedule("round-robin", count, sides) for sides, count in enumerate(entrants, 2)
        )
        assert f"{row} | {' | '.join(str(each.decks_per_cycle) for each in schedules)} |" in page


def test_the_reference_is_what_the_docstrings_give():
    pytest.importorskip("griffe")
    make = runpy.run_path(str(DOCS / "tools/make_reference.py"))["reference"]
    assert (DOCS / "reference.md").read_text() == make(), "run make reference"


@pytest.mark.parametrize("release", INTERFACES)
def test_every_released_name_is_in_the_reference(release):
    page = (DOCS / "reference.md").read_text()
    for path in INTERFACES[release]["names"]:
        is_only_stored = path.endswith(("CardSpace", "cli.main.main"))
        assert is_only_stored or re.search(rf"`(\w+\.)?{path.rpartition('.')[2]}[`(:]", page), path


def test_the_changelog_starts_with_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.search(r"^## (\d.*)", (DOCS / "changelog.md").read_text(), re.M)[1] == version


def test_the_readmes_links_lead_somewhere():
    """`make docs` checks those of the other pages."""
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", (ROOT / "README.md").read_text()):
        assert (ROOT / path).is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
