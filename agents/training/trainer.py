"""One training run, from its first rollout to its final agent."""

import contextlib
import dataclasses
import os
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from agents import run_files
from agents.arena.statistics import Estimate
from agents.arena.tournament import named, tournament
from agents.players.loading import load, load_network
from agents.players.networks.network import Network
from agents.training import run_folder
from agents.training.config import SELF, TrainConfig, read_config
from agents.training.curve import draw_curve
from agents.training.league import League, LeagueEnv
from agents.training.learners.sb3 import make_model, one_torch_thread
from agents.training.policy import adopt_network, network_of
from agents.training.progress import YARDSTICKS, Check, Progress, Watcher
from agents.training.saved_state import restore_state, save_state
from osprey_env.core.agent import Agent
from osprey_env.core.players import blamed
from osprey_env.core.rules import Rules
from osprey_env.core.seeds import seed_for
from osprey_env.support.checks import checked_path
from osprey_env.support.errors import IllegalMove, OspreyError, brief

DECKS_PER_START = 2**40
_CHECK_GAMES = 2000  # Of one round each, against each yardstick.
_SAVE_SECONDS = 10
_RESUMABLE_CHANGES = ("steps", "minutes", "device", "learning_rate")
_LOG_STEPS = 32_768
_LAST_RATE = 0.05  # Of the first learning rate.


def train(
    config: TrainConfig,
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    command: str | None = None,
    watcher: Watcher | None = None,
) -> Agent:
    """Train into the run folder `out`, and return the final agent.

    `watcher(progress, share_done)` is called after each update. See `docs/training.md`.
    """
    if not isinstance(config, TrainConfig):
        raise OspreyError(f"config must be a TrainConfig, not {brief(config)}")
    path = checked_path("out", out)
    if resume:
        config = _resumed(read_config(path), config)
    else:
        run_folder.check_unused(path)
    with one_torch_thread():
        trainer = Trainer(config, path)
        with trainer.folder.held():
            if not resume:
                run_folder.check_unused(path)
            trainer.start(command)
            return trainer.run(watcher or (lambda *_: None))


class Trainer:
    def __init__(self, config: TrainConfig, path: Path) -> None:
        """Touches no file, so that bad settings leave nothing behind."""
        init = None
        if config.init is not None and not (path / run_folder.STATE).exists():
            init = load_network(config.init, config.all_rules()[0])
            for name, own in (("policy", init.kind), ("layers", init.hidden_widths)):
                if getattr(config, name) not in (own, getattr(TrainConfig, name)):
                    raise OspreyError(f"{config.init} has {name} {own}, which cannot be changed")
            config = dataclasses.replace(config, policy=init.kind, layers=init.hidden_widths)
        self.config, self.progress = config, Progress()
        self.folder = run_folder.RunFolder(path, config)
        fixed = named([source for source in config.opponents if source != SELF])
        agents = {
            name: blamed(load(str(source)), f"the opponent {name} failed")
            for name, source in fixed.items()
        }
        self.league = League(agents, has_self=SELF in config.opponents)
        self.env = LeagueEnv(config.all_rules(), config.tables, self.league)
        self.model = make_model(config, self.env, self._learning_rate)
        if init:
            adopt_network(self.model.policy, init)

    def start(self, command: str | None) -> None:
        state = self.folder.path / run_folder.STATE
        if state.exists():
            self.progress = restore_state(state, self.model, self.league)
        elif run_files.checkpoints_of(self.folder.path):
            raise OspreyError(f"{state} is missing; --init can start a new run from a checkpoint")
        self.folder.describe(command)
        self.folder.rewind_to(self.progress.steps)
        start = self.progress.starts
        self.env.deal_from(seed_for(self.config.seed, "training"), start * DECKS_PER_START)
        self.model.set_random_seed(seed_for(self.config.seed, f"start {start}") % 2**31)
        self.progress.starts += 1
        self._save()
        if not self.progress.steps:  # So that the folder loads as an agent from the first moment.
            self._save_agent(run_files.checkpoint_path(self.folder.path, 0))
        if self._share_done() < 1:
            (self.folder.path / run_files.FINAL_AGENT).unlink(missing_ok=True)

    def run(self, watcher: Watcher) -> Agent:
        self._compile()
        clock = saved_at = time.monotonic()
        with _deferred_interrupt() as interrupted:
            while self._share_done() < 1 or not self.progress.steps:
                self._update()
                if self.progress.is_check_due:
                    self._check()
                before, clock = clock, time.monotonic()
                self.progress.seconds += clock - before
                if interrupted.is_set() or clock - saved_at > _SAVE_SECONDS:
                    self._save()
                    saved_at = clock
                if interrupted.is_set():
                    raise KeyboardInterrupt
                watcher(self.progress, min(self._share_done(), 1))
            self._finish()
        watcher(self.progress, 1)
        return self._network().agent()

    def _finish(self) -> None:
        path, rules = self.folder.path, self.config.all_rules()[0]
        if self.progress.last_checked < self.progress.steps:
            self._check()
        self._save()
        self._save_agent(path / run_files.FINAL_AGENT)
        draw_curve(path / run_folder.CURVE, self.progress.checks, 1 / rules.sides, str(rules))

    def _compile(self) -> None:
        """Run every kernel once on throwaway games, so that `minutes` are spent on training."""
        agent, env = self._network().agent(), LeagueEnv([Rules()], 2, League({}, has_self=True))
        env.seat_league(agent)
        env.reset()
        seen = env.step(env.action_masks().argmax(axis=1))[0]
        assert isinstance(seen, dict)
        self.model.predict(seen, deterministic=True)
        tournament([agent, *YARDSTICKS], decks=1)

    def _update(self) -> None:
        """One rollout, and the gradient steps on it."""
        self.env.seat_league(self._network().agent())
        try:
            self.model.learn(self.config.rollout, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except IllegalMove:
            self._check_finite()
            raise
        except FloatingPointError:
            raise self._diverged() from None
        self._check_finite()
        before, self.progress.steps = self.progress.steps, self.model.num_timesteps
        if before // _LOG_STEPS < self.progress.steps // _LOG_STEPS:
            self.folder.log(self.progress.steps, self.model.logger.name_to_value)

    def _check_finite(self) -> None:
        buffer = self.model.rollout_buffer
        weights = all(tensor.isfinite().all() for tensor in self.model.policy.parameters())
        if not (weights and np.isfinite(buffer.values).all()):
            raise self._diverged()

    def _diverged(self) -> OspreyError:
        return OspreyError(
            f"training stopped on a NaN after step {self.progress.steps:,}; "
            f"{self.folder.path} keeps the last good checkpoint. Try a lower --learning-rate"
        )

    def _check(self) -> None:
        """Save a checkpoint, score it, and add it to the league."""
        progress, network, path = self.progress, self._network(), self.folder.path
        scores = {name: self._score(network.agent(), name) for name in YARDSTICKS}
        check = Check(progress.steps, progress.seconds, **scores)
        self._save_agent(run_files.checkpoint_path(path, progress.steps))
        if all(check.merit >= earlier.merit for earlier in progress.checks):
            self._save_agent(path / run_files.BEST_AGENT)
        progress.checks.append(check)
        self.folder.log(progress.steps, {f"score/{name}": s.value for name, s in scores.items()})
        self.league.admit(f"self@{progress.steps}", network)
        self._save()

    def _score(self, agent: Agent, yardstick: str) -> Estimate:
        """Under the first rules, on decks that neither training nor any plain seed deals."""
        rules, seed = self.config.all_rules()[0], seed_for(self.config.seed, "validation")
        decks = max(_CHECK_GAMES // (rules.sides * rules.usual_rounds), 2)
        return tournament([agent, yardstick], rules, decks=decks, seed=seed).score_of(0)

    def _save_agent(self, path: Path) -> None:
        self.folder.save_agent(path, self._network(), self.progress.steps)

    def _save(self) -> None:
        save_state(self.folder.path / run_folder.STATE, self.model, self.league, self.progress)
        self.folder.save_progress(self.progress)

    def _network(self) -> Network:
        return network_of(self.model.policy)

    def _share_done(self) -> float:
        return self.config.share_done(self.progress.steps, self.progress.seconds)

    def _learning_rate(self) -> float:
        return self.config.learning_rate * (1 - (1 - _LAST_RATE) * min(self._share_done(), 1))


def _resumed(stored: TrainConfig, asked: TrainConfig) -> TrainConfig:
    if asked.init is not None:  # It set these when the run began.
        asked = dataclasses.replace(asked, policy=stored.policy, layers=stored.layers)
    for name, old in dataclasses.asdict(stored).items():
        new = getattr(asked, name)
        if name not in _RESUMABLE_CHANGES and new != old:
            raise OspreyError(f"the run has {name} {brief(old)}, which cannot become {brief(new)}")
    return asked


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that no update is left half made."""
    interrupted = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return

    def defer(*_: Any) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
