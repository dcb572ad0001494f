"""A task's environments. They count a learner's choices, and deal only decks of their own."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from osprey_env.core.many_games.learner_steps import PAGES, SAME_STEP
from osprey_env.core.many_games.tables import NO_ACTION, Tables
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import seed_for
from osprey_env.envs.episodes import Episodes, checked_options
from osprey_env.envs.learner_tables import LearnerTables, Step
from osprey_env.envs.multi_agent import OspreyEnv
from osprey_env.envs.single_agent import OspreyGymEnv, OspreyVectorEnv
from osprey_env.support.errors import OspreyError


class Counter(NamedTuple):
    """What one environment gets from its task's run."""

    rules: Sequence[Rules]
    seed: int
    add: Callable[[int], None]  # It is called before the steps, and raises past the budget.

    def seed_for(self, given: int | None) -> int:
        """The seed that takes a given one's place, so that no seed can deal the test decks."""
        return seed_for(self.seed, f"given seed {given and seed_for(given, 'task')}")


class CountedTables(Tables):
    """Tables that count each move. One that is named card by card counts at its first card."""

    def __init__(self, counter: Counter, count: int, **settings: Any) -> None:
        self._counter = counter
        super().__init__(counter.rules, count, counter.seed, skip_forced=True, **settings)

    def play_out(self, *arguments: Any, **options: Any) -> NoReturn:
        raise OspreyError("a task's tables cannot count the steps of play_out")

    def _take_turns(
        self, kernel: Callable[..., None], are_moves: bool, choices: np.ndarray, *rest: Any
    ) -> None:
        self._counter.add(int(np.count_nonzero((choices != NO_ACTION) > self._states["named"])))
        super()._take_turns(kernel, are_moves, choices, *rest)


class CountedGames(LearnerTables):
    """The games of a task's vector environment, which are dealt the task's rules in turn."""

    _skips_forced = True

    def __init__(self, counter: Counter, _: object, *arguments: Any) -> None:
        self._counter = counter
        super().__init__(counter.rules, *arguments)

    def seed(self, seed: int | None, first_deck: int = 0) -> None:
        super().seed(self._counter.seed_for(seed), first_deck)

    def step(self, actions: object, mode: int = SAME_STEP) -> Step:
        is_half_done = self._learners[PAGES] | self.tables.by_table("named") | self.tables.is_over
        self._counter.add(len(self) - int(np.count_nonzero(is_half_done)))
        return super().step(actions, mode)


class CountedVectorEnv(OspreyVectorEnv):
    """Gymnasium's vector environment of a task."""

    def __init__(self, counter: Counter, num_envs: int, **settings: Any) -> None:
        self._make_games = functools.partial(CountedGames, counter)
        super().__init__(num_envs, counter.rules[0], **settings)


class _CountedEpisodes(Episodes):
    """The games of a task's single environment, which take the task's rules in turn."""

    def __init__(self, counter: Counter, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._counter, self.all_rules = counter, counter.rules
        self._rules_in_turn = itertools.cycle(counter.rules)
        self.seed, self._counted_turn = counter.seed, -1

    def start(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        if "deck" in checked_options(options):
            raise OspreyError("a task's environment deals its own decks")
        self.rules, self._counted_turn = next(self._rules_in_turn), -1
        super().start(None if seed is None else self._counter.seed_for(seed), options)

    def act(self, action: Any) -> np.ndarray | None:
        self._count_turn()
        return super().act(action)

    def advance(self, step: Callable[..., Any], action: int, *rest: Any) -> Any:
        if action != NO_ACTION:
            self._count_turn()
        return super().advance(step, action, *rest)

    def _count_turn(self) -> None:
        if self.game.turn != self._counted_turn and len(self.game.legal_moves()) > 1:
            self._counter.add(1)
            self._counted_turn = self.game.turn


class _CountsEpisodes:
    """A mixin that makes a single environment that of a task."""

    def __init__(self, counter: Counter, **settings: Any) -> None:
        self._counter = counter
        super().__init__(counter.rules[0], **settings)  # type: ignore[call-arg]

    def _make_episodes(self, *arguments: Any) -> Episodes:
        return _CountedEpisodes(self._counter, *arguments)


class CountedGymEnv(_CountsEpisodes, OspreyGymEnv):
    """Gymnasium's single environment of a task."""

    def __init__(self, counter: Counter, **settings: Any) -> None:
        super().__init__(counter, **settings)
        self.np_random, self._others_rng = np.random.default_rng(counter.seed).spawn(2)


class CountedAecEnv(_CountsEpisodes, OspreyEnv):
    """PettingZoo's AEC environment of a task."""
