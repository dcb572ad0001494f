"""The teacher of a distillation, and the training labels that are made from its answers."""

from typing import NamedTuple

import numpy as np

from agents.players.base.trained_player import TrainedPlayer
from agents.players.loading import load_player
from agents.players.search.champion import Champion
from agents.players.solving.endgame import Endgame
from agents.players.solving.minimax import exact_values
from agents.training.config import TrainConfig
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.players.player import Player
from osprey_env.core.players.traits import EXPECTED_SCORE
from osprey_env.features.lead_estimates import lead_values
from osprey_env.support.errors import OspreyError
from osprey_env.support.settings import parse_options

_SHARPNESS = 50  # A teacher's values are multiplied by this to make logits.
_LEAST_SHARE = 1e-9  # This keeps a best move possible where the base of `endgame` rules it out.


class TeacherLabels(NamedTuple):
    """A teacher's training targets for the rows of a `MoveBatch`."""

    probabilities: np.ndarray
    regrets: np.ndarray  # Each move's value is this far below the best, or 0 if it has no values.
    estimates: np.ndarray  # This is the reward to expect after the move, or NaN if it is not known.


def load_teacher(config: TrainConfig, learner: TrainedPlayer) -> Player:
    """The run's teacher. `learner` plays by the network that is being trained, as it is now."""
    name = str(config.teacher)
    if config.searches_over_self:
        if config.policy != "scorer":
            raise OspreyError("champion:network=self needs the policy scorer")
        if not config.value_weight:
            raise OspreyError("champion:network=self needs estimates, so value_weight cannot be 0")
        options = parse_options("champion", name.partition(":")[2], ("worlds", "network"))
        return Champion(options.get("worlds", Champion.worlds), learner)
    teacher = load_player(name, name)
    if teacher.traits.memory == "turns":
        raise OspreyError(f"{name} cannot teach, because it must be shown every turn of a game")
    for rules in config.all_rules():
        teacher.check_rules(rules, name)
    return teacher


def labels_of(teacher: Player, views: Views, moves: MoveBatch, seeds: np.ndarray) -> TeacherLabels:
    """Its probabilities if it has any, or else a softmax of its values, or else its move."""
    if isinstance(teacher, Endgame):
        return _with_exact_values(labels_of(teacher.inner, views, moves, seeds), views, moves)
    traits, regrets, estimates = teacher.traits, np.zeros(len(moves)), np.full(len(moves), np.nan)
    gives_scores = traits.unit == EXPECTED_SCORE
    if gives_scores or (traits.unit and not traits.has_policy):
        values = teacher.values(views, seeds)
    if gives_scores:
        estimates = _rewards_to_come(values, views, moves)

    if traits.has_logits:
        probabilities = moves.softmax(teacher.logits(views, moves))
    elif traits.has_policy:
        probabilities = teacher.policy(views, moves)
    elif traits.unit == "share of visits":
        probabilities = moves.normalised(np.nan_to_num(values))
    elif traits.unit:
        # A move that a search passed over is never made, and is as bad as the worst that it valued.
        gaps = -moves.below_best(np.nan_to_num(values, nan=-np.inf))
        probabilities, is_valued = moves.softmax(-_SHARPNESS * gaps), np.isfinite(gaps)
        worst = np.maximum.reduceat(np.where(is_valued, gaps, 0), moves.offsets[:-1])
        regrets = np.minimum(np.where(is_valued, gaps, worst[moves.owners]), 1)
    else:
        probabilities = moves.certain(teacher.choose(views, seeds).checked())
    return TeacherLabels(probabilities, regrets, estimates)


def _with_exact_values(labels: TeacherLabels, views: Views, moves: MoveBatch) -> TeacherLabels:
    """Where a view is solved, keep only its best moves, in the proportions of `labels`."""
    values = exact_values(views, moves)
    is_exact, regrets = ~np.isnan(values), -moves.below_best(np.nan_to_num(values))
    probabilities = moves.normalised((labels.probabilities + _LEAST_SHARE) * (regrets == 0))
    exact = probabilities, regrets, _rewards_to_come(values, views, moves)
    return TeacherLabels(*np.where(is_exact, exact, labels))


def _rewards_to_come(scores: np.ndarray, views: Views, moves: MoveBatch) -> np.ndarray:
    """Expected scores, less the lead from earlier rounds, for which a learner has been paid."""
    leads = np.empty(len(views))
    lead_values(views.states, views.states["seat"].astype(np.int64), leads)
    return scores - leads[moves.owners]
