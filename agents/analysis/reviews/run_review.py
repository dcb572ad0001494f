"""Reviewing a file of games."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from agents.analysis.reviews.adviser import Adviser, Question, question_on
from agents.analysis.reviews.cache import Latest, ReviewCaches, digest_of_file
from agents.analysis.reviews.losses import LossTable
from agents.analysis.reviews.review import Review, Scope
from agents.arena.planning.entrants import named
from agents.arena.results.saved_games import count_by_rules, saved_games
from agents.arena.running.executors import open_pool
from agents.display.status import reporting
from agents.players.base.value_player import kernels_to_play
from agents.players.loading import Source, load_player
from agents.players.solving.minimax import score_last_moves
from osprey_env.core.players.traits import EXPECTED_SCORE
from osprey_env.core.seeds import MAX_SEED
from osprey_env.data.records import Record
from osprey_env.jit.building import compile_ahead
from osprey_env.support.checks import checked_path, whole_number
from osprey_env.support.errors import OspreyError

# The greatest of many noisy losses are too great on average (the winner's curse). So each entrant's
# worst moves are searched afresh, in two steps. Each step has its number of moves and of searches.
_SECOND_LOOKS = (100, 4), (20, 32)
_WORST_LISTED = 10
_SEARCHES_IN_A_GAME = 48  # Progress counts this many searches of a second look as one game.


def review(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    adviser: Source = "champion",
    *,
    games: int | None = None,
    seed: int = 0,
    workers: int = 1,
    progress: Callable[[int, int], None] | bool | None = None,
) -> Review:
    """Judge every move in a file of games by an adviser's opinion. See `docs/reviews.md`.

    The last deal of a two-player game is judged by exact minimax, whoever the adviser is.
    What it finds is kept in a file beside that one, and is used again.

    Args:
        path: A tournament's results, or a file of records. The games of a list of files are
            numbered one after another, as `Review.files` shows.
        adviser: An agent whose values are expected scores: `champion`, or a solution.
        games: How many of each file's first games to review. By default, all.
        seed: Seeds the adviser's searches.
        workers: How many local processes search.
        progress: True shows a progress bar. A function is called with the work done and planned.
    """
    paths, seed = _distinct_paths(path), whole_number("seed", seed, 0, MAX_SEED)
    most = None if games is None else whole_number("games", games, 1, 2**62)
    reports = reporting(progress, "reviewing")
    player, (name,) = load_player("the adviser", adviser), named([adviser])
    if player.traits.unit != EXPECTED_SCORE:
        raise OspreyError(
            f"{name} cannot review, because its figures are not expected scores; "
            "champion's and a solution's are, and every review is exact in the last deal"
        )
    digests = [*map(digest_of_file, paths)]
    by_rules = {each: count_by_rules(each, most) for each in paths}
    counts = {each: own.total() for each, own in by_rules.items()}
    all_rules = dict.fromkeys(itertools.chain(*by_rules.values()))
    for rules in all_rules:
        player.check_rules(rules, name)
    warned = (player.check_rules(rules, name, dry_run=True) for rules in all_rules)
    caveats, title = [*dict.fromkeys(filter(None, warned))], ", ".join(map(str, paths))
    if not any(_is_played_out(record) for _, record in _games_in(counts)):
        raise OspreyError(f"{title} has no game to review that was played to its end")
    with (
        open_pool(workers) as pool,
        contextlib.closing(ReviewCaches(paths)) as caches,
        reports as tell,
    ):
        compile_ahead((*kernels_to_play([player]), score_last_moves))
        asked, total = Adviser(player, adviser, seed, pool, caches), sum(counts.values())
        loss_table = _judged(counts, caches, asked, tell)
        starts = [*itertools.accumulate(counts.values(), initial=0)][:-1]
        by_file = np.split(loss_table.losses_by_side(total), starts[1:])
        for cache, digest, losses in zip(caches.by_path.values(), digests, by_file, strict=True):
            cache.set_latest(Latest(name, asked.key, digest, caveats, losses))
    left_out = total - len({each.game for each in loss_table.appearances})
    scope = Scope(title, name, player.identity.weights_hash, seed, left_out, caveats)
    worst = [each.row for each in loss_table.worst_candidates(_WORST_LISTED)]
    return Review(scope, loss_table, worst, dict(zip(map(str, paths), starts, strict=True)))


def _distinct_paths(given: object) -> list[Path]:
    listed = given if isinstance(given, list | tuple) else [given]
    paths = [checked_path("the file", each) for each in listed]
    if not paths:
        raise OspreyError("name a file of games to review")
    real = [*map(os.path.realpath, paths)]
    for place, path in enumerate(paths):
        if real[place] in real[:place]:
            raise OspreyError(f"{path} is named twice")
    return paths


def _games_in(counts: Mapping[Path, int]) -> Iterator[tuple[Path, Record]]:
    for path, count in counts.items():
        yield from ((path, record) for record in itertools.islice(saved_games(path), count))


def _is_played_out(record: Record) -> bool:
    return not record.forfeit and record.replay().is_over


def _judged(
    counts: Mapping[Path, int],
    caches: ReviewCaches,
    adviser: Adviser,
    tell: Callable[[int, int], None],
) -> LossTable:
    loss_table, count = LossTable(candidates_kept=_SECOND_LOOKS[0][0]), sum(counts.values())

    def work_of(looks: Iterable[tuple[int, int]]) -> int:
        searches = sum(moves * each for moves, each in looks) * len(loss_table.entrants)
        return searches // _SEARCHES_IN_A_GAME

    def question_in(path: Path, record: Record) -> Question:
        caches.note_file((question := question_on(record)).topic.game, path)
        return question

    numbered = enumerate(_games_in(counts))
    games, again = itertools.tee(each for each in numbered if _is_played_out(each[1][1]))
    answers = adviser.move_values(question_in(*game) for _, game in again)
    for (number, (_, record)), answer in zip(games, answers, strict=True):
        loss_table.add(number, record, *answer)
        tell(number + 1, count + work_of(_SECOND_LOOKS))
    loss_table.close()
    total = count + work_of(_SECOND_LOOKS)
    for step, (moves, searches) in enumerate(_SECOND_LOOKS):
        candidates, start = (
            loss_table.worst_candidates(moves),
            count + work_of(_SECOND_LOOKS[:step]),
        )
        answers = adviser.move_values(loss_table.question_on(each, searches) for each in candidates)
        for done, (candidate, answer) in enumerate(zip(candidates, answers, strict=True)):
            loss_table.judge_again(candidate, *answer)
            tell(start + done * searches // _SEARCHES_IN_A_GAME, total)
    tell(total, total)
    return loss_table
