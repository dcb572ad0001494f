"""Measuring many agents on a pool of workers. Comparisons and the benchmark share this."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from agents.analysis.comparisons.rows import Scores
from agents.arena.running.executors import Pool
from agents.arena.running.serialization import packed
from agents.arena.statistics.methods import method_interval
from agents.arena.tournament import match
from agents.players.loading import Source, load_player
from agents.players.solving.best_response import best_response
from agents.players.wrappers.mixed import MixedStrategy
from agents.players.wrappers.team import Team
from osprey_env.core.ruleset.rules import Rules


class Measure(Protocol):
    """A figure of an agent, as samples. Every agent gets the same luck in each sample."""

    def __call__(self, agent: Source, /) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True)
class Score:
    """The agent's score in each cycle of a match."""

    against: Source
    rules: Rules
    decks: int
    seed: int
    partner: str | None = None

    def __call__(
        self, agent: Source, progress: Callable[[float], None] = lambda _: None
    ) -> np.ndarray:
        if self.partner:
            agent = Team([load_player("a seed", each) for each in (agent, self.partner)])
        return match(agent, self.against, self.rules, self.decks, self.seed, progress)


@dataclasses.dataclass(frozen=True)
class Exploitability:
    """The agent's exact exploitability, twice over, since it has no luck."""

    rules: Rules
    threads: int
    is_mixed: bool = False

    def __call__(self, agent: Source) -> np.ndarray:
        player = load_player("a seed", agent)
        if self.is_mixed and not isinstance(player, MixedStrategy):
            player = MixedStrategy(player, player.identity.source or "a seed")
        return np.full(2, best_response(player, self.rules, self.threads).score - 0.5)


def measured(
    pool: Pool,
    jobs: Sequence[tuple[Measure, Source]],
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Iterator[np.ndarray]:
    """Take each measure of its agent, in order, and call `progress(done, planned)` after each."""
    if pool.submit:
        packed(jobs)  # This refuses an agent that cannot be sent.
    for done, samples in enumerate(pool.map(_take, jobs), 1):
        progress(done, len(jobs))
        yield np.asarray(samples, float)


def summarised(samples: np.ndarray) -> Scores:
    """A method's figure, from a row of samples for each seed."""
    return Scores(samples.mean(axis=1).tolist(), method_interval(samples))


def _take(job: tuple[Measure, Source]) -> np.ndarray:
    return job[0](job[1])
