"""The loop of a run, which every worker runs in step: updates, checks and the league."""

import contextlib
import functools
import itertools
import signal
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsFloat

import numpy as np
import torch
from numba.core import event

from agents.arena.best_response import is_duel_of_one_round, score_from, seatings_for
from agents.arena.entrants import named
from agents.arena.statistics import Estimate
from agents.arena.tournament import tournament
from agents.players.external.python_code import loading
from agents.players.loading import load
from agents.players.mixed import Mixed
from agents.players.networks.agent_file import network_from
from agents.training.config import SELF, TrainConfig
from agents.training.league import League, Member
from agents.training.learners.modules import agent_on, frozen, new_module, one_thread
from agents.training.learners.move_ppo import MovePpo
from agents.training.learners.protocol import Learner, Setup
from agents.training.loop.clock import Clock
from agents.training.loop.signals import STOP_SIGNALS, deferred_signals
from agents.training.progress import YARDSTICKS, Check, Progress, Watcher
from agents.training.storage.saved_state import SavedState, prefixed, under
from agents.training.team import Team, WorkerLost
from osprey_env.core.agent import Agent
from osprey_env.core.many_games.worlds import has_more_leaves
from osprey_env.core.players import blamed
from osprey_env.core.seeds import seed_for
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.files import reading

if TYPE_CHECKING:  # Only the leader needs its libraries.
    from agents.training.storage.run_folder import RunFolder

_CHECK_GAMES = 2000  # Of one round each, against each yardstick.
_EXACT_LEAVES = 5_000_000
_SAVE_SECONDS = 10
_LOG_STEPS = 32_768
_LAST_RATE = 0.05  # Of the first learning rate.


class Briefing(NamedTuple):
    """What the leader reads from files, and sends to the other workers."""

    config: TrainConfig
    init: Any = None  # The network to start from.
    saved: SavedState | None = None


class Trainer:
    def __init__(self, briefing: Briefing, team: Team) -> None:
        config, init, saved = briefing
        self.config, self._team = config, team
        self.progress = saved.progress if saved else Progress()
        self._folder: RunFolder | None = None
        if config.device == "cuda" and torch.cuda.is_available():
            torch.cuda.set_device(team.rank % team.local_size % torch.cuda.device_count())
        fixed = named([source for source in config.opponents if source != SELF])
        agents = {name: _opponent(name, str(source)) for name, source in fixed.items()}
        self.league = League(agents, has_self=SELF in config.opponents)

        module, start = new_module(config, init), self.progress.starts
        seed = seed_for(config.seed, f"start {start}, worker {team.rank}")
        torch.manual_seed(seed)
        self.learner = _learner(Setup(config, module, seed, self.league, team, start, init))
        self.progress.starts += 1
        if saved:
            self._restore(saved, module)

    def run(self, folder: "RunFolder | None", watcher: Watcher | None) -> Agent:
        """Only the leader has a folder."""
        self._folder, watch = folder, watcher or (lambda *_: None)
        try:
            if folder:
                folder.rewind_to(self.progress.steps, is_finished=self._share_done() >= 1)
                self._save()
                if not self.progress.steps:  # So that the folder loads as an agent from the start.
                    folder.save_checkpoint(self._network(), self.progress)
            with (
                deferred_signals() as signals,
                event.install_listener("numba:compiler_lock", Clock()) as clock,
            ):
                self._train(signals, clock, watch)
                if self.progress.last_checked < self.progress.steps:
                    self._check(clock)
                self._save()
                if folder:
                    folder.finish(self._network(), self.progress)
        except FloatingPointError:
            raise OspreyError(
                f"training stopped on a NaN after step {self.progress.steps:,}, and keeps the last "
                "good checkpoint. Try a lower --learning-rate"
            ) from None
        except WorkerLost as loss:
            with contextlib.suppress(FloatingPointError):
                self._save()
            raise OspreyError(
                f"{loss}; --resume goes on from step {self.progress.steps:,}"
            ) from None
        watch(self.progress, 1)
        return self._network().agent()

    def _train(self, signals: list[int], clock: Clock, watch: Watcher) -> None:
        progress, saved_at = self.progress, self.progress.seconds
        while self._share_done() < 1 or not progress.steps:
            figures = self._update()
            # All must agree on when to stop, so they go by the leader's clock.
            lap = clock.lap() if self._team.rank == 0 else 0
            own = [figures.pop("steps"), lap, *(each in signals for each in STOP_SIGNALS)]
            steps, seconds, *stops = self._team.sum(np.array(own, float)).tolist()
            before = progress.steps
            progress.steps, progress.seconds = before + int(steps), progress.seconds + seconds
            if self._folder and before // _LOG_STEPS < progress.steps // _LOG_STEPS:
                self._folder.log(progress.steps, prefixed("train/", figures))
            if is_check_due := progress.is_check_due(self.config):
                self._check(clock)
            if is_check_due or any(stops) or progress.seconds - saved_at > _SAVE_SECONDS:
                self._save()
                saved_at = progress.seconds
            if any(stops):
                raise KeyboardInterrupt if stops[0] else SystemExit(128 + signal.SIGTERM)
            watch(progress, min(self._share_done(), 1))

    def _update(self) -> dict[str, Any]:
        rate = self.config.learning_rate * (1 - (1 - _LAST_RATE) * min(self._share_done(), 1))
        figures = self.learner.update(rate)
        steps = figures.get("steps") if isinstance(figures, Mapping) else None
        whole_number("the steps that a learner's update returns", steps, 1, 10**12)
        if not all(isinstance(each, SupportsFloat) for each in figures.values()):
            raise OspreyError(f"a learner's figures must be numbers, not {brief(figures)}")
        return {"learning_rate": rate, **figures}

    def _check(self, clock: Clock) -> None:
        """Score the learner, save it as a checkpoint, and add it to the league."""
        if self._team.size > 1 and not self._team.has_averaged:
            raise OspreyError("with workers, a learner must call setup.average before a checkpoint")
        network, progress = self._network(), self.progress
        member = self._past_self(f"self@{progress.steps}", network)
        score = functools.partial(self._score, member.agent)
        scores = self._team.share(score, YARDSTICKS, len(Estimate._fields))
        greedy, expert = map(Estimate._make, scores.tolist())
        with clock.paused():
            exact = self._exploitabilities(member.agent)
        progress.checks.append(Check(progress.steps, progress.seconds, greedy, expert, *exact))
        self.league.admit(member)
        if self._folder:
            self._folder.save_checkpoint(network, progress)

    def _score(self, agent: Agent, yardstick: str) -> Estimate:
        """Under the first rules, on decks that neither training nor any plain seed deals."""
        rules, seed = self.config.all_rules()[0], seed_for(self.config.seed, "validation")
        decks = max(_CHECK_GAMES // (rules.sides * rules.usual_rounds), 2)
        results = tournament([agent, yardstick], rules, decks=decks, seed=seed)
        if results.faults:
            raise OspreyError(f"the learner's policy cannot play: {results.faults[0]['example']}")
        return results.score_of(0)

    def _exploitabilities(self, agent: Agent) -> list[Any]:
        """Of its favourite moves and of its mixed strategy; none unless the game is small."""
        rules = self.config.all_rules()[0]
        if not is_duel_of_one_round(rules) or has_more_leaves(rules, _EXACT_LEAVES):
            return []
        jobs = list(itertools.product((agent, Mixed(agent)), seatings_for(agent)))
        scores = self._team.share(lambda job: score_from(job[0], rules, *job[1]), jobs, 1)
        return (scores.reshape(2, -1).mean(axis=1) - 0.5).tolist()

    def _past_self(self, name: str, network: Any) -> Member:
        return Member(name, agent_on(self.config.device, network), network)

    def _save(self) -> None:
        if self._folder:
            self._folder.save_state(self.learner.state_dict(), self.league, self.progress)

    def _restore(self, saved: SavedState, module: torch.nn.Module) -> None:
        own = {name: each for name, each in saved.tensors.items() if not name.startswith("league/")}
        with reading(saved.path):
            try:
                self.learner.load_state_dict({name: torch.tensor(own[name]) for name in own})
                for place, member in enumerate(saved.league):
                    tensors = under(f"league/{place}/", saved.tensors)
                    if member.policy == "module":
                        network: Any = frozen(self.config, module).restored(tensors)
                    else:
                        network = member.policy and network_from(member.policy, tensors)
                    if network:
                        self.league.members.append(self._past_self(member.name, network))
                    self.league.members[place].edge = member.edge
            except (RuntimeError, LookupError):
                raise OspreyError("it does not fit the run's config") from None

    def _network(self) -> Any:
        return frozen(self.config, self.learner.policy())

    def _share_done(self) -> float:
        return self.config.share_done(self.progress.steps, self.progress.seconds)


def _opponent(name: str, source: str) -> Agent:
    agent = load(source)
    is_foreign = "py:" in source or "sb3:" in source
    return blamed(agent, f"the opponent {name} failed") if is_foreign else agent


def _learner(setup: Setup) -> Learner:
    algorithm = setup.config.algorithm or ""
    if algorithm == "move-ppo":
        return MovePpo(setup)
    if algorithm == "sb3":
        from agents.training.learners.sb3 import Sb3Learner  # noqa: PLC0415 (slow to import)

        return Sb3Learner(setup)
    with loading(algorithm.removeprefix("py:")) as (make, arguments):
        learner = make(setup, **arguments)
        for method in ("update", "policy", "state_dict", "load_state_dict"):
            if not callable(getattr(learner, method, None)):
                raise OspreyError(f"a learner needs a method {method}")
        if repr(learner.policy()) != repr(setup.module):  # An agent file could not rebuild it.
            raise OspreyError("a learner's policy must be setup.module, or a copy of it")
    return learner


def follow(team: Team) -> Agent:
    with one_thread():
        return Trainer(team.from_leader(None), team).run(None, None)
