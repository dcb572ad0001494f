"""The loop of a run, which every worker runs in step: updates, checks and the league."""

import contextlib
import functools
import itertools
import signal
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple, SupportsFloat

import numpy as np
import torch
from numba.core import event

from agents.arena.planning.entrants import named
from agents.arena.running.block import refuse_forfeits
from agents.arena.running.executors import worker_number
from agents.arena.statistics import Estimate
from agents.arena.tournament import tournament
from agents.players.loading import Source, load_player
from agents.players.networks.agent_file import AnyNetwork, network_from
from agents.players.networks.tensor_file import Tensors
from agents.players.networks.torch_module import ModuleNetwork
from agents.players.solving.best_response import best_response
from agents.players.solving.size import is_duel_of_one_round
from agents.players.wrappers.error_handling import RaiseOnError
from agents.players.wrappers.mixed import MixedStrategy
from agents.training.config import SELF, TrainConfig
from agents.training.league.members import PAST_SELF, League, Member
from agents.training.learners.distillation import Distillation
from agents.training.learners.imitation import Imitation
from agents.training.learners.modules import agent_on, frozen, new_module, one_thread
from agents.training.learners.move_ppo import MovePpo
from agents.training.learners.protocol import Learner, Setup
from agents.training.loop.clock import TrainingClock
from agents.training.loop.signals import STOP_SIGNALS, deferred_signals
from agents.training.loop.worker_group import WorkerGroup, WorkerLost
from agents.training.precompile import kernels_for
from agents.training.progress import (
    OPPONENT_LABELS,
    YARDSTICKS,
    CheckpointScores,
    Progress,
    Watcher,
)
from agents.training.storage.saved_state import SavedState, prefixed, unprefixed
from agents.training.target import LimitedPlayer, TargetUse, load_imitation
from agents.user_code.loading import loading
from osprey_env.core.many_games.game_tree import has_more_leaves
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.player import Player
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import seed_for
from osprey_env.jit.building import compile_ahead
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.files import reading

if TYPE_CHECKING:  # Only the leader needs the libraries that this module imports.
    from agents.training.storage.run_folder import RunFolder

_CHECK_GAMES = 2000  # A check plays about this many rounds against each yardstick.
_EXACT_LEAVES = 5_000_000  # A check computes the exact exploitability of a tree up to this size.
_SAVE_SECONDS = 10
_LOG_STEPS = 32_768
_FINAL_RATE_FRACTION = 0.05  # The learning rate falls linearly to this share of its first value.


class WorkerInit(NamedTuple):
    """A worker's starting state, which the leader reads from files and sends to the others."""

    config: TrainConfig
    init: "AnyNetwork | None" = None  # Training starts from this network.
    saved: SavedState | None = None
    target_use: TargetUse | None = None  # With this, the run is a best response to its opponent.
    imitated: Player | None = None  # With this, the run learns to stand in for that player.


class Trainer:
    """One worker's training loop, with its learner, its league and the run's progress."""

    def __init__(self, worker_init: WorkerInit, group: WorkerGroup) -> None:
        config, init, saved, target_use, imitated = worker_init
        self.config, self._group = config, group
        self.progress = saved.progress if saved else Progress()
        self._folder: RunFolder | None = None
        compile_ahead(kernels_for(config))
        if config.device == "cuda" and torch.cuda.is_available():
            # The workers of one run, or of one study, take the machine's GPUs in turn.
            number = worker_number() + group.rank % group.local_size
            torch.cuda.set_device(number % torch.cuda.device_count())
        fixed = named([source for source in config.opponents if source != SELF])
        loaded = {name: load_player(name, source) for name, source in fixed.items()}
        players = {name: _guarded(name, player) for name, player in loaded.items()}
        self._is_for_exploiting = bool(target_use or imitated)
        self._rivals = _rivals_in_checks(loaded, target_use)
        if target_use and target_use.imitation:
            substitute, questions = load_imitation(target_use.imitation), target_use.questions
            players = {
                name: LimitedPlayer(player, substitute, questions // group.size)
                for name, player in players.items()
            }
        self.league = League(
            players, has_self=SELF in config.opponents, past_selves=config.past_selves
        )

        module, start = new_module(config, init), self.progress.starts
        seed = seed_for(config.seed, f"start {start}, worker {group.rank}")
        torch.manual_seed(seed)
        setup = Setup(config, module, seed, self.league, group, start, init)
        self.learner = Imitation(setup, imitated) if imitated else _learner(setup)
        self.progress.starts += 1
        if saved:
            self._restore(saved, module)

    def run(self, folder: "RunFolder | None", watcher: Watcher | None) -> Agent:
        """Train to the end, and return the agent. Only the leader is given a folder."""
        self._folder, watch = folder, watcher or (lambda *_: None)
        try:
            if folder:
                folder.rewind_to(self.progress.steps, is_finished=self._share_done() >= 1)
                self._save()
                if not self.progress.steps:  # The folder must load as an agent from the start.
                    folder.save_checkpoint(self._network(), self.progress)
            with (
                deferred_signals() as signals,
                event.install_listener("numba:compiler_lock", TrainingClock()) as clock,
            ):
                self._train(signals, clock, watch)
                if self.progress.last_checked < self.progress.steps:
                    self._check(clock)
                if self.league.last_added_at < self.progress.steps:
                    self._add_past_self()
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
        return PlayerAgent(self._network().player())

    def _train(self, signals: list[int], clock: TrainingClock, watch: Watcher) -> None:
        config, progress, saved_at = self.config, self.progress, self.progress.seconds
        while self._share_done() < 1 or not progress.steps:
            metrics = self._update()
            # The workers must agree on when to stop, so all go by the leader's clock.
            lap = clock.lap() if self._group.rank == 0 else 0
            own = [metrics.pop("steps"), lap, *(each in signals for each in STOP_SIGNALS)]
            steps, seconds, *stops = self._group.sum(np.array(own, float)).tolist()
            before = progress.steps
            progress.steps, progress.seconds = before + int(steps), progress.seconds + seconds
            if self._folder and before // _LOG_STEPS < progress.steps // _LOG_STEPS:
                self._folder.log(progress.steps, prefixed("train/", metrics))
            if is_check_due := progress.is_due(
                config, config.checkpoint_steps, progress.last_checked
            ):
                self._check(clock)
            if progress.is_due(config, config.league_steps, self.league.last_added_at):
                self._add_past_self()
            if is_check_due or any(stops) or progress.seconds - saved_at > _SAVE_SECONDS:
                self._save()
                saved_at = progress.seconds
            if any(stops):
                raise KeyboardInterrupt if stops[0] else SystemExit(128 + signal.SIGTERM)
            watch(progress, min(self._share_done(), 1))

    def _update(self) -> dict[str, float]:
        rate = self.config.learning_rate * (
            1 - (1 - _FINAL_RATE_FRACTION) * min(self._share_done(), 1)
        )
        metrics = self.learner.update(rate)
        steps = metrics.get("steps") if isinstance(metrics, Mapping) else None
        whole_number("the steps that a learner's update returns", steps, 1, 10**12)
        if not all(isinstance(each, SupportsFloat) for each in metrics.values()):
            raise OspreyError(f"a learner's figures must be numbers, not {brief(metrics)}")
        return {"learning_rate": rate, **metrics}

    def _check(self, clock: TrainingClock) -> None:
        """Score the learner, and save it as a checkpoint. This changes nothing that it learns."""
        self._require_averaging()
        network, progress = self._network(), self.progress
        player = agent_on(self.config.device, network)
        rivals, score = next(self._rivals), functools.partial(self._score, player)
        rows = self._group.share(score, list(rivals.items()), len(Estimate._fields))
        scores = dict(zip(rivals, map(Estimate._make, rows.tolist()), strict=True))
        with clock.paused():
            favourite, mixed = self._exploitabilities(player) or (None, None)
        progress.checks.append(
            CheckpointScores(
                progress.steps,
                progress.seconds,
                exploitability=favourite,
                mixed_exploitability=mixed,
                **scores,
            )
        )
        if self._folder:
            self._folder.save_checkpoint(network, progress)

    def _add_past_self(self) -> None:
        if self.league.past_selves:
            self._require_averaging()
            name = f"{PAST_SELF}{self.progress.steps}"
            self.league.add_past_self(self._past_self(name, self._network()))

    def _require_averaging(self) -> None:
        if self._group.size > 1 and not self._group.has_averaged:
            raise OspreyError("with workers, a learner must call setup.average before a checkpoint")

    def _score(self, player: Player, rival: tuple[str, Source]) -> Estimate:
        """Score the player under the run's first rules, on decks that are kept for validation."""
        rules, seed = self.config.all_rules()[0], seed_for(self.config.seed, "validation")
        name, source = rival
        # A best response holds one side, as it does in training.
        schedule = "round-robin" if name in YARDSTICKS else "solo"
        entrants = {"the learner's policy": player, OPPONENT_LABELS[name]: source}
        results = tournament(
            entrants, rules, decks=check_decks(rules), seed=seed, schedule=schedule
        )
        refuse_forfeits(results.faults)
        return results.score_of(0)

    def _exploitabilities(self, player: Player) -> list[float]:
        """Return the greedy and the sampled policy's exploitability, or [] for a large game."""
        if self._is_for_exploiting:  # Nobody asks how exploitable an attack or an imitation is.
            return []
        rules = self.config.all_rules()[0]
        if not is_duel_of_one_round(rules) or has_more_leaves(rules, _EXACT_LEAVES):
            return []
        players = [player, MixedStrategy(player)]
        scores = self._group.share(lambda each: best_response(each, rules, 1).score, players, 1)
        return (scores.ravel() - 0.5).tolist()

    def _past_self(self, name: str, network: AnyNetwork) -> Member:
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
                    tensors = unprefixed(f"league/{place}/", saved.tensors)
                    if member.policy:
                        if not member.name.removeprefix(PAST_SELF).isdecimal():
                            raise OspreyError("it is damaged: a past self has no steps")
                        network = self._restored(member.policy, tensors, module)
                        self.league.members.append(self._past_self(member.name, network))
                    self.league.members[place].edge = member.edge
            except torch.OutOfMemoryError:
                raise
            except (RuntimeError, LookupError):
                raise OspreyError("it does not fit the run's config") from None

    def _restored(self, kind: str, tensors: Tensors, module: torch.nn.Module) -> AnyNetwork:
        if kind == "module" and isinstance(blank := frozen(self.config, module), ModuleNetwork):
            return blank.restored(tensors)
        return network_from(kind, tensors)

    def _network(self) -> AnyNetwork:
        return frozen(self.config, self.learner.policy())

    def _share_done(self) -> float:
        return self.config.share_done(self.progress.steps, self.progress.seconds)


def check_decks(rules: Rules) -> int:
    """How many decks a check plays against each opponent."""
    return max(_CHECK_GAMES // (rules.sides * rules.usual_rounds), 2)


def _rivals_in_checks(
    opponents: Mapping[str, Player], use: TargetUse | None
) -> Iterator[dict[str, Source]]:
    """Whom each check plays in turn, by their fields of `CheckpointScores`."""
    yardsticks: dict[str, Source] = {name: name for name in YARDSTICKS}
    if use is None:
        return itertools.repeat(yardsticks)
    (target,) = opponents.values()
    if use.imitation is None:
        return itertools.repeat(yardsticks | {"target": target})
    return itertools.chain(
        itertools.repeat(yardsticks | {"target": target}, use.checks),
        itertools.repeat(yardsticks | {"imitation": load_imitation(use.imitation)}),
    )


def _guarded(name: str, player: Player) -> Player:
    if player.traits.runs_user_code:
        return RaiseOnError(player, f"the opponent {name} failed")
    return player


def _learner(setup: Setup) -> Learner:
    algorithm = setup.config.algorithm or ""
    if algorithm == "move-ppo":
        return MovePpo(setup)
    if algorithm == "distil":
        return Distillation(setup)
    if algorithm == "sb3":
        from agents.training.learners.sb3 import Sb3Learner  # noqa: PLC0415 (slow to import)

        return Sb3Learner(setup)
    with loading(algorithm) as (make, arguments):
        learner = make(setup, **arguments)
        for method in ("update", "policy", "state_dict", "load_state_dict"):
            if not callable(getattr(learner, method, None)):
                raise OspreyError(f"a learner needs a method {method}")
        if repr(learner.policy()) != repr(setup.module):  # Its saved weights would not load.
            raise OspreyError("a learner's policy must be setup.module, or a copy of it")
    return learner


def run_follower(group: WorkerGroup) -> Agent:
    with one_thread():
        worker_init: WorkerInit = group.from_leader(None)
        return Trainer(worker_init, group).run(None, None)
