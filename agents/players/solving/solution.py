"""A solved game, the file that holds it, and the call that solves it."""

import contextlib
import dataclasses
import functools
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from agents.display.status import reporting
from agents.display.summaries import HasSummary, Summary, Table
from agents.players.networks.tensor_file import kind_of, read_tensors, write_tensors
from agents.players.solving.deals import Deals
from agents.players.solving.equilibrium import KERNELS, equilibrium_valuer
from agents.players.solving.positions import POSITION, setting_for
from agents.players.solving.size import check_size, deal_sizes
from agents.players.solving.solution_player import SolutionPlayer
from osprey_env.core.players.adapters import as_player
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.player import Player
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.ruleset.notation import set_of
from osprey_env.core.ruleset.rules import Rules, checked_rules, stored_rules
from osprey_env.jit.building import compile_ahead
from osprey_env.support.checks import checked_path, real_number, whole_number
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import header, reading
from osprey_env.support.outputs import FileKind, check_output
from osprey_env.support.settings import validated
from osprey_env.support.threads import MAX_THREADS, USABLE_CORES

KIND, VERSION = "solution", 1
DEFAULT_TOLERANCE = 1e-5
_FILE_KIND = FileKind("a solution", lambda path: kind_of(path) == KIND, is_costly=True)
_TOLERANCES = 1e-8, 0.5  # These are the least and the most.
_COLUMNS = POSITION.itemsize // 8  # A file holds each position as this many int64.
_SAVE_SECONDS = 60
_SAVING_SHARE = 1 / 20  # Saving an unfinished solve takes at most this share of the time.


@dataclasses.dataclass(frozen=True)
class _Description:
    """What a file holds besides its positions."""

    rules: dict[str, Any]
    tolerance: float
    expanded: int
    valued: int
    information_sets: int


class Solution(HasSummary):
    """An equilibrium of a game, as `solve` returns it."""

    def __init__(self, deals: Deals, tolerance: float) -> None:
        self._deals, self._tolerance = deals, tolerance
        lower, upper = deals.bounds()
        self.rules: Rules = deals.rules
        """The game that was solved."""
        self.value: float = (lower + upper) / 2
        """The leader's score at equilibrium. It is right to within `exploitability`."""
        self.exploitability: float = max(upper - lower, 0) / 2
        """How much more than 0.5 a best response scores against `agent`, over both seats."""
        self.positions: int = len(deals.positions)
        """How many different positions between deals had to be solved."""
        self.information_sets: int = deals.information_sets
        """How many information sets with a choice those have, before the last deal."""

    @functools.cached_property
    def agent(self) -> Agent:
        """A player of the equilibrium. It has `probabilities`, and advises with exact values."""
        return PlayerAgent(SolutionPlayer(self.rules, self._tolerance, self._deals.known))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a file that `load` and every command take as an agent.

        An earlier solution is replaced only with `overwrite`, and any other file is refused.
        """
        path = checked_path("the solution's file", path)
        _write(path, self._deals, self._tolerance, overwrite=overwrite)

    def __repr__(self) -> str:
        values = f"value {self.value:.6f}, exploitability {self.exploitability:.1e}"
        return f"<Solution of {self.rules}: {values}>"

    def summary(self) -> Summary:
        rows = [
            ["the leader's score", f"{self.value:.6f}"],
            ["exploitability", f"{self.exploitability:.1e}"],
            ["positions between deals", f"{self.positions:,}"],
            ["information sets before the last deal", f"{self.information_sets:,}"],
        ]
        return Summary([f"{self.rules}.", Table(["at equilibrium", ""], rows)])


def solve(
    rules: Rules,
    tolerance: float = DEFAULT_TOLERANCE,
    *,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | bool | None = None,
) -> Solution:
    """Find an equilibrium of a small game of two players and one round. See `docs/solving.md`.

    Args:
        tolerance: The most that the solution's exploitability may be.
        out: A file that keeps the work as it goes, and then the solution. A later call goes on.
        threads: How many threads share the work; by default, one a core. This changes no result.
        progress: True shows a progress bar. A function is called with the work done and planned.
    """
    check_size(rules := checked_rules(rules), "solving")
    tolerance = real_number("tolerance", tolerance, *_TOLERANCES)
    threads = USABLE_CORES if threads is None else whole_number("threads", threads, 1, MAX_THREADS)
    reports = reporting(progress, "solving")
    path = None if out is None else checked_path("out", out)
    compile_ahead(KERNELS)
    deals, sizes = _begun(rules, tolerance, path), deal_sizes(rules)
    if deals.is_finished and path and path.exists():
        return Solution(deals, tolerance)
    steps = deals.run(equilibrium_valuer(rules, deals.setting, tolerance), threads)
    try:
        save_at = 0.0  # The first save shows at once whether the file can be written.
        with contextlib.closing(steps), reports as tell:
            for _ in steps:
                tell(*deals.work(sizes))
                if path and (start := time.monotonic()) >= save_at:
                    _write(path, deals, tolerance)
                    save_at = start + max(_SAVE_SECONDS, (time.monotonic() - start) / _SAVING_SHARE)
    finally:
        if path:
            _write(path, deals, tolerance)
    if (solution := Solution(deals, tolerance)).exploitability > tolerance:
        reached = f"{solution.exploitability:.1e}"
        warnings.warn(f"the solver stopped at an exploitability of {reached}", stacklevel=2)
    return solution


def read_solution(path: Path) -> Solution:
    with reading(path):
        deals, tolerance = _read(path)
        if not deals.is_finished:
            raise OspreyError("it is not solved yet; give its osprey solve command again")
    return Solution(deals, tolerance)


def _begun(rules: Rules, tolerance: float, path: Path | None) -> Deals:
    if path is None:
        return Deals(rules, setting_for(rules))
    with reading(path, "open"):
        if not path.exists():
            return Deals(rules, setting_for(rules))
        deals, stored_tolerance = _read(path)
        if (deals.rules, stored_tolerance) != (rules, tolerance):
            raise OspreyError(f"it holds another solve: {deals.rules}, to {stored_tolerance:g}")
    return deals


def _write(path: Path, deals: Deals, tolerance: float, *, overwrite: bool = True) -> None:
    counts = deals.expanded, deals.valued, deals.information_sets
    description = header(KIND, VERSION) | vars(
        _Description(deals.rules.stored(), tolerance, *counts)
    )
    numbers = deals.positions.view(np.int64).reshape(-1, _COLUMNS)
    check_output(path, _FILE_KIND, overwrite=overwrite)
    with reading(path, "write"):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_tensors(path, description, {"positions": numbers})


def _read(path: Path) -> tuple[Deals, float]:
    fields, tensors = read_tensors(path, KIND, VERSION)
    stored = validated(_Description, {n: fields.get(n) for n in _Description.__match_args__})
    check_size(rules := stored_rules(stored.rules), "solving")
    numbers = tensors.get("positions", np.empty(0))
    if numbers.dtype != np.int64 or numbers.shape[1:] != (_COLUMNS,):
        raise OspreyError("it is damaged: it has no positions")
    positions = np.require(numbers, requirements=["A", "W"]).reshape(-1).view(POSITION)
    if not _are_possible(positions, rules):
        raise OspreyError("it is damaged: it has positions that its game cannot have")
    deals = Deals(rules, setting_for(rules), positions)
    deals.expanded = whole_number("its expanded positions", stored.expanded, 0, len(positions))
    deals.valued = whole_number("its valued positions", stored.valued, 0, len(deals.positions))
    deals.information_sets = stored.information_sets
    return deals, real_number("its tolerance", stored.tolerance, *_TOLERANCES)


def _are_possible(positions: np.ndarray, rules: Rules) -> bool:
    """Kernels check no bounds, so they must get only positions that the rules can deal."""
    pack, table, pile = positions["pack"], positions["table"], positions["leaders_pile"]
    sizes = np.bitwise_count(pack).astype(np.int8)
    faults = pack & table | (pack | table) & pile | (pack | table | pile) & ~set_of(rules.cards)
    return bool(
        not faults.any()
        and np.isin(sizes, [each.pack for each in deal_sizes(rules)]).all()
        and (np.diff(sizes) <= 0).all()
        and (abs(positions["last_capturer"]) <= 1).all()
    )


def nash() -> Player:
    """Mini's equilibrium, which comes with Osprey."""
    return as_player("nash", read_solution(Path(__file__).with_name("mini.safetensors")).agent)
