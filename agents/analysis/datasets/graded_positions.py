"""Positions with a value for every legal move, as rows for training language models."""

import functools
import hashlib
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from agents.arena.running.executors import Pool, open_pool
from agents.arena.running.serialization import adviser_for_jobs
from agents.players.loading import Source, load_player
from agents.players.solving.endgame import Endgame
from agents.players.solving.minimax import exact_values
from agents.players.solving.solution_player import SolutionPlayer
from osprey_env import text
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.one_game.game import View
from osprey_env.core.players.player import Player
from osprey_env.core.players.traits import EXPECTED_SCORE
from osprey_env.core.ruleset.rules import Rules, listed_rules
from osprey_env.core.seeds import MAX_KEY, MAX_SEED, seed_for
from osprey_env.support.checks import one_of, real_number, whole_number
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import header
from osprey_env.support.outputs import FileKind, starts_with, writing

MAX_POSITIONS = 1_000_000
POSITIONS = FileKind(
    "graded positions", starts_with(rb'\{"format":"osprey-positions"'), is_costly=True
)
_TEST_SHARE = 5  # One position in this many belongs to the test split. It must never change.
_RANDOM_SHARE = 0.25  # This share of the moves is random, so that the positions are varied.
_GAMES_IF_EXACT, _GAMES_IF_SEARCHED = 256, 8  # A batch has this many games.
_PATIENCE, _LEAST_NEW = 20, 5  # A game has run out if so many batches bring fewer new positions.

Row = dict[str, Any]


class _Graded(NamedTuple):
    """A position, with the values of its sorted legal moves."""

    digest: bytes
    view: View
    values: list[float]
    is_exact: bool


class _Wanted(NamedTuple):
    """What every batch of one call shares."""

    seed: int
    split: str
    least_gap: float


def graded_positions(
    rules: Rules | Sequence[Rules] | None = None,
    count: int = 1000,
    *,
    seed: int = 0,
    split: str = "train",
    adviser: Source | None = None,
    least_gap: float = 0.1,
    workers: int = 1,
) -> list[Row]:
    """Distinct positions as JSON rows, each with a prompt and the value of every legal move.

    `docs/language-models.md` has the fields. `text.grade` scores a reply to a row.

    Args:
        rules: A game, or a list of games that take turns from row to row.
        split: `"train"` or `"test"`. No position is ever in both, whatever the seeds.
        adviser: Where the values come from: a solution, `"endgame"` or `"champion"`. By default it
            is `nash` in Mini, `endgame` in other games for two that have no target, and otherwise
            `champion`. `endgame` gives only positions of the last deal.
        least_gap: A position is kept if its best and worst moves differ by this share of the win.
    """
    with open_pool(workers) as pool:
        return list(rows_from(pool, rules, count, seed, split, adviser, least_gap))


def rows_from(
    pool: Pool,
    rules: Rules | Sequence[Rules] | None,
    count: int,
    seed: int,
    split: str,
    adviser: Source | None,
    least_gap: float,
    progress: Callable[[int, int, str], None] = lambda *_: None,
) -> Iterator[Row]:
    """Find all the positions, and then return their rows one by one."""
    games, count = (
        list(dict.fromkeys(listed_rules(rules))),
        whole_number("the number of positions", count, 1, MAX_POSITIONS),
    )
    wanted = _Wanted(
        whole_number("seed", seed, 0, MAX_SEED),
        one_of("split", split, ("train", "test")),
        real_number("least_gap", least_gap, 0, 1),
    )
    jobs = []
    for each in games:
        source = _usual_adviser(each) if adviser is None else adviser
        _check_adviser(player := load_player("the adviser", source), each)
        sent = adviser_for_jobs(player, source, is_sent=pool.submit is not None)
        jobs.append(functools.partial(_batch, sent, each, wanted))
    found: list[list[_Graded]] = []
    for place, each in enumerate(games[:count]):
        batches = pool.map(jobs[place], itertools.count())
        found.append([])
        for graded in _distinct(batches, len(range(place, count, len(games))), each):
            found[-1].append(graded)
            progress(sum(map(len, found)), count, "{:,} positions")
    rng = np.random.default_rng(seed_for(seed, "order of moves"))
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*found))
    return (_row_of(graded, rng) for graded in in_turn if graded)


def write_rows(path: Path, rows: Iterable[Row], *, overwrite: bool) -> None:
    with writing(path, POSITIONS, overwrite=overwrite) as file:
        file.writelines(orjson.dumps(row) + b"\n" for row in rows)


def _usual_adviser(rules: Rules) -> str:
    if rules == Rules(variant="mini"):
        return "nash"
    return "endgame" if _has_exact_end(rules) else "champion"


def _has_exact_end(rules: Rules) -> bool:
    return rules.players == 2 and not rules.target


def _check_adviser(adviser: Player, rules: Rules) -> None:
    if isinstance(adviser, Endgame):
        if not _has_exact_end(rules):
            raise OspreyError(f"endgame needs two players and no target, not {rules}")
    elif adviser.traits.unit != EXPECTED_SCORE:
        raise OspreyError("the adviser must be a solution, endgame or champion")
    else:
        adviser.check_rules(rules)


def _distinct(batches: Iterable[list[_Graded]], count: int, rules: Rules) -> Iterator[_Graded]:
    """The first `count` different positions of the batches."""
    seen, totals = set[bytes](), [0]
    for batch in batches:
        for graded in (each for each in batch if each.digest not in seen):
            seen.add(graded.digest)
            yield graded
            if len(seen) == count:
                return
        totals.append(len(seen))
        if len(totals) > _PATIENCE and len(seen) < totals[-1 - _PATIENCE] + _LEAST_NEW:
            raise OspreyError(
                f"only {len(seen):,} of {count:,} positions were found in {rules}; "
                "ask for fewer, or for a smaller gap"
            )


def _batch(sent: Callable[[], Player], rules: Rules, wanted: _Wanted, number: int) -> list[_Graded]:
    """The wanted positions of some games, in a random order."""
    adviser = sent()
    is_search = not isinstance(adviser, Endgame | SolutionPlayer)
    rng = np.random.default_rng([seed_for(wanted.seed, f"{wanted.split} positions"), number])
    views = _choices_in_games(rules, _GAMES_IF_SEARCHED if is_search else _GAMES_IF_EXACT, rng)
    if isinstance(adviser, Endgame):
        views = views.take(np.flatnonzero(views.states["pack"] == 0))
    # An observation counts seats from its own and omits the order of the moves, so positions that
    # differ only in those have one digest.
    digests = [hashlib.blake2b(row, digest_size=16).digest() for row in views.observe().observation]
    is_test = np.array([int.from_bytes(each) % _TEST_SHARE == 0 for each in digests], bool)
    rows = rng.permutation(np.flatnonzero(is_test == (wanted.split == "test")))
    moves = (views := views.take(rows)).legal_moves()
    values = exact_values(views, moves)
    is_open = np.isnan(values)
    if is_open.any() and not isinstance(adviser, Endgame):
        with warnings.catch_warnings(action="ignore"):  # `_check_adviser` has given them.
            values[is_open] = _values_of(adviser, views.take(np.unique(moves.owners[is_open])), rng)
    graded = []
    for index, (start, stop) in enumerate(itertools.pairwise(moves.offsets.tolist())):
        own = values[start:stop].clip(0, 1).round(6)
        if np.ptp(own) >= wanted.least_gap:  # This is false for NaN.
            is_exact = not (is_search and is_open[start])
            graded.append(_Graded(digests[rows[index]], views[index], own.tolist(), is_exact))
    return graded


def _choices_in_games(rules: Rules, games: int, rng: np.random.Generator) -> Views:
    """Every position that offers a choice, in games of `expert` with some random moves."""
    tables, parts = Tables(rules, games, int(rng.integers(MAX_KEY)), autoreset=False), []
    expert, random = load_player("expert", "expert"), load_player("random", "random")
    while len(playing := np.flatnonzero(~tables.is_over)):
        views, seeds = tables.views(playing), rng.integers(MAX_KEY, size=len(playing))
        parts.append(views.take(np.flatnonzero(np.diff(views.legal_moves().offsets) > 1)))
        codes = [player.choose(views, seeds).checked() for player in (random, expert)]
        tables.play_codes(playing, np.where(rng.random(len(playing)) < _RANDOM_SHARE, *codes))
    return Views.joined(parts)


def _values_of(adviser: Player, views: Views, rng: np.random.Generator) -> np.ndarray:
    """A value for every legal move. One that a search passes over is searched again, by itself."""
    moves, seeds = views.legal_moves(), rng.integers(MAX_KEY, size=len(views))
    values = adviser.values(views, seeds)
    if len(missing := np.flatnonzero(np.isnan(values))):
        owners, starts = moves.owners[missing], moves.offsets[:-1]
        again = (repeated := views.take(owners)).legal_moves()
        second = adviser.values(repeated, seeds[owners], moves.codes[missing])
        gaps = again.below_best(np.nan_to_num(second, nan=-np.inf))
        own_rows = again.offsets[:-1] + missing - starts[owners]
        values[missing] = np.fmax.reduceat(values, starts)[owners] + gaps[own_rows]
    return values


def _row_of(graded: _Graded, rng: np.random.Generator) -> Row:
    view = graded.view
    asked = text.question(view, rng)
    values = dict(zip(view.legal_moves(), graded.values, strict=True))
    return header("positions", 1) | {
        "prompt": [{"role": "user", "content": asked.prompt}],
        "moves": [*map(str, asked.moves)],
        "values": [values[move] for move in asked.moves],
        "is_exact": graded.is_exact,
        # As text it has one type in every file. As an object, its empty lists would have none.
        "view": orjson.dumps(view.as_dict()).decode(),
    }
