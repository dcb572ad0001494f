"""Imitating a teacher in the positions of the learner's own games, as in DAgger (Ross, 2011)."""

import collections
from typing import NamedTuple

import numpy as np
from scipy import special

from agents.players.networks.forward_pass import ESTIMATE, PREFERENCE
from agents.training.config import TrainConfig
from agents.training.learners.modules import frozen
from agents.training.learners.move_learner import MoveLearner
from agents.training.learners.protocol import Setup
from agents.training.learners.teacher import TeacherLabels, labels_of, load_teacher
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import blaming
from osprey_env.core.players.player import Player
from osprey_env.core.seeds import MAX_KEY

METRICS = ("teacher_kl", "regret", "value_loss")
_CHOICES_KEPT = 2**19  # A teacher may be slow, so this many of its latest answers are used again.
_LEAST_PRIORITY = 0.02
_REGRET_WEIGHT = 3.0


class _LabelledRollout(NamedTuple):
    """A rollout's views, and the teacher's labels for their moves."""

    views: Views
    offsets: np.ndarray
    labels: TeacherLabels
    # A view is drawn in proportion to its greatest regret, so that the costly mistakes count most.
    odds: np.ndarray


class Distillation(MoveLearner):
    """The learner of `--algorithm distil`, which imitates a teacher."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, keeps_views=True)
        kept = max(_CHOICES_KEPT // self._config.rollout, 1)
        self._replay = collections.deque[_LabelledRollout](maxlen=kept)
        self._teacher = self._new_teacher()

    def _new_teacher(self) -> Player:
        return load_teacher(self._config, frozen(self._config, self.policy()).player())

    def _learn(self, choices: np.ndarray, learning_rate: float) -> dict[str, float]:
        config, metrics = self._config, np.zeros(len(METRICS))
        if config.searches_over_self:
            self._teacher = self._new_teacher()
        self._replay.append(self._labelled(choices))
        batches = config.epochs * -(-len(choices) // config.batch_size)
        for _ in range(batches):
            metrics += self._find_gradient(self._replay[self._rng.integers(len(self._replay))])
            self._optimiser.step(learning_rate)
        return dict(zip(METRICS, (metrics / batches).tolist(), strict=True))

    def _labelled(self, choices: np.ndarray) -> _LabelledRollout:
        views = self._rollout.views_of(choices)
        seeds = self._rng.integers(MAX_KEY, size=len(choices))
        assert views is not None
        starts = (moves := views.legal_moves()).offsets[:-1]
        with blaming(f"the teacher {self._config.teacher} failed"):
            labels = labels_of(self._teacher, views, moves, seeds)
        if self._config.reward != "win":
            labels.estimates[:] = np.nan
        # Where the teacher has no estimates, the critic learns from the games, as in PPO.
        has_none = np.logical_and.reduceat(np.isnan(labels.estimates), starts)
        labels.estimates[(starts + choices["taken"])[has_none]] = choices["lambda_return"][has_none]
        odds = _priorities(labels, moves)
        return _LabelledRollout(views, moves.offsets, labels, odds / odds.sum())

    def _find_gradient(self, batch: _LabelledRollout) -> np.ndarray:
        drawn = self._rng.choice(len(batch.odds), self._config.batch_size, p=batch.odds)
        moves = (views := batch.views.take(drawn)).legal_moves()
        places = np.arange(len(moves))
        rows = places + (batch.offsets[drawn] - moves.offsets[:-1])[moves.owners]
        outputs = self._passes.forward(moves.inputs(self._config.inputs), places, views)
        if not np.isfinite(outputs).all():
            raise FloatingPointError
        labels = TeacherLabels(*(column[rows] for column in batch.labels))
        gradient, metrics = loss_gradient(self._config, outputs, moves, labels)
        self._passes.backward(gradient)
        return metrics


def _priorities(labels: TeacherLabels, moves: MoveBatch) -> np.ndarray:
    return np.maximum.reduceat(labels.regrets, moves.offsets[:-1]) + _LEAST_PRIORITY


def loss_gradient(
    config: TrainConfig, outputs: np.ndarray, moves: MoveBatch, labels: TeacherLabels
) -> tuple[np.ndarray, np.ndarray]:
    """The mean loss's gradient with respect to `outputs`, and the means of METRICS.

    A view's loss is the cross-entropy with the teacher, plus the policy's expected regret over the
    view's priority, plus the mean squared error of the estimates that have a target.
    """
    owners, count, (targets, regrets, estimates) = moves.owners, len(moves.offsets) - 1, labels
    policy = moves.softmax(outputs[:, PREFERENCE] + config.estimate_gain * outputs[:, ESTIMATE])
    expected = np.bincount(owners, policy * regrets)
    by_regret = policy * (regrets - expected[owners]) / _priorities(labels, moves)[owners]
    has_target = ~np.isnan(estimates)
    errors = np.where(has_target, outputs[:, ESTIMATE] - estimates, 0)
    shares = moves.normalised(1.0 * has_target)

    gradient = np.empty_like(outputs)
    gradient[:, PREFERENCE] = (policy - targets + _REGRET_WEIGHT * by_regret) / count
    gradient[:, ESTIMATE] = 2 * config.value_weight * shares * errors / count
    divergence = special.rel_entr(targets, np.maximum(policy, 1e-300)).sum()
    return gradient, np.array([divergence, expected.sum(), shares @ errors**2]) / count
