"""Getting an adviser's move values, from the review's cache or by searching."""

import functools
import importlib.metadata
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from agents.analysis.reviews.cache import WHOLE_GAME, ReviewCaches, Topic, digest_of_game
from agents.arena.running.executors import Pool
from agents.arena.running.serialization import adviser_for_jobs
from agents.players.loading import Source
from agents.players.solving.minimax import exact_values
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.move import code_of
from osprey_env.core.players.player import Player
from osprey_env.core.seeds import derive_keys, key_of
from osprey_env.data.records import Record

_VIEWS_IN_A_JOB = 256


class Question(NamedTuple):
    """Some positions, and the code of the move that was played in each."""

    topic: Topic
    views: Views
    played: np.ndarray


def question_on(record: Record) -> Question:
    """One search of every move of a game."""
    positions = itertools.islice(record.positions(), len(record.moves))
    views = Views.of([game.view() for game in positions])
    played = np.array([*map(code_of, record.moves)], np.int64)
    return Question(Topic(digest_of_game(record), WHOLE_GAME, 1), views, played)


class Adviser:
    """The source of a review's move values: its cache, or else a search here or on workers.

    A view that `exact_values` solves has those values, whoever the adviser is.
    A search's seed comes from the review's seed and the view, so workers change nothing.
    """

    def __init__(
        self, player: Player, source: Source, seed: int, pool: Pool, cache: ReviewCaches
    ) -> None:
        self._pool, self._cache = pool, cache
        version = importlib.metadata.version("osprey-env")
        own = player.identity
        # Without its last word, a key is that of figures that are not exact in the last deal.
        self.key = f"{own.weights_hash} {own.effort} {version} {seed} exact"
        adviser = adviser_for_jobs(player, source, is_sent=pool.submit is not None)
        self._work = functools.partial(_search, adviser, key_of(seed, "review"))

    def move_values(self, questions: Iterable[Question]) -> Iterator[tuple[Question, np.ndarray]]:
        """Yield each question with its expected scores, by search and legal move.

        A move that the adviser passed over has NaN. The move that was played never does.
        """
        jobs, again = itertools.tee(map(self._with_cached, _in_jobs(questions)))
        missing = ([each for each in job if each.topic not in kept] for job, kept in again)
        for (job, kept), new in zip(jobs, self._pool.map(self._work, missing), strict=True):
            self._cache.add(self.key, new)
            known = kept | new
            yield from ((question, known[question.topic]) for question in job)

    def _with_cached(self, job: list[Question]) -> tuple[list[Question], dict[Topic, np.ndarray]]:
        """A topic is searched unless every file that has its game has kept it."""
        kept: dict[Topic, np.ndarray] = {}
        by_game = {
            game: {cache: cache.opinions(self.key, game) for cache in self._cache.of(game)}
            for game in {question.topic.game for question in job}
        }
        for topic, views, _ in job:
            for cache, opinions in by_game[topic.game].items():
                if (move_values := opinions.get(topic)) is None:
                    kept.pop(topic, None)
                    break
                if move_values.shape[1] != len(views.legal_moves()):
                    raise cache.damaged()
                kept[topic] = move_values
        return job, kept


def _in_jobs(questions: Iterable[Question]) -> Iterator[list[Question]]:
    job, size = [], 0
    for question in questions:
        job.append(question)
        size += len(question.views) * question.topic.searches
        if size >= _VIEWS_IN_A_JOB:
            yield job
            job, size = [], 0
    yield job


def _search(
    adviser: Callable[[], Player], key: int, questions: Sequence[Question]
) -> dict[Topic, np.ndarray]:
    opinions = {}
    for topic, views, played in questions:
        exact = exact_values(views, moves := views.legal_moves())
        opinions[topic], is_open = np.tile(exact, (topic.searches, 1)), np.isnan(exact)
        if not len(unsolved := np.unique(moves.owners[is_open])):
            continue
        # The searches are numbered from their count on, so no two topics of a view share a seed.
        numbers = np.arange(topic.searches).repeat(len(unsolved))
        rows = np.tile(unsolved, topic.searches)
        seeds = derive_keys(derive_keys(key, views.hashes())[rows], topic.searches + numbers)
        with warnings.catch_warnings(action="ignore"):  # The review has given the adviser's own.
            values = adviser().values(views.take(rows), seeds, played[rows])
        # A search also rewards the margin, which can take its value past 0 or 1.
        opinions[topic][:, is_open] = values.clip(0, 1).reshape(topic.searches, -1)
    return opinions
