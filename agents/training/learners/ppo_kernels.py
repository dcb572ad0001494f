"""Kernels that sample from the softmax over each choice's moves, and that differentiate the loss.

`outputs` has a row for each move, in the order of the choices, with a preference and an estimate.
`buffer` is working memory of the shape [2, rows].
"""

import math

import numpy as np

from agents.players.networks.forward_pass import ESTIMATE, ESTIMATE_GAIN, PREFERENCE
from agents.training.learners.rollout import ChoiceRecords
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.signatures import Float32Rows, FloatRows, Floats

CLIP_RANGE = 0.2
METRICS = ("policy_gradient_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")


@inline
def _log_softmax(outputs: np.ndarray, logprobs: np.ndarray, probabilities: np.ndarray) -> None:
    """Write the log-probability and the probability of each move of one choice."""
    peak, total = -np.inf, 0.0
    for move in range(len(outputs)):
        logprobs[move] = outputs[move, PREFERENCE] + ESTIMATE_GAIN * outputs[move, ESTIMATE]
        peak = max(peak, logprobs[move])
    for move in range(len(outputs)):
        probabilities[move] = math.exp(logprobs[move] - peak)
        total += probabilities[move]
    shift = peak + math.log(total)
    for move in range(len(outputs)):
        logprobs[move] -= shift
        probabilities[move] /= total


@kernel
def draw_moves(
    outputs: Float32Rows, uniforms: Floats, buffer: FloatRows, choices: ChoiceRecords
) -> None:
    """Sample each choice's move, by its entry of `uniforms`, which lie from 0 to 1.

    Also record the move's log-probability, and the position's value, which is the mean of its
    moves' estimates under the policy.
    """
    row, logprobs, probabilities = 0, buffer[0], buffer[1]
    for index, choice in enumerate(choices):
        move_outputs, uniform = outputs[row : row + choice.rows], uniforms[index]
        _log_softmax(move_outputs, logprobs, probabilities)
        choice.value = choice.taken = 0
        for move in range(choice.rows):
            choice.value += probabilities[move] * move_outputs[move, ESTIMATE]
            if uniform >= 0 and probabilities[move] > 0:
                choice.taken = move
            uniform -= probabilities[move]
        choice.logprob = logprobs[choice.taken]
        row += choice.rows


@kernel
def loss_gradient(
    outputs: Float32Rows,
    choices: ChoiceRecords,
    advantages: Floats,
    entropy_weight: float,
    value_weight: float,
    buffer: FloatRows,
    gradient: Float32Rows,
    metrics: Floats,
) -> None:
    """Write the mean loss's gradient with respect to `outputs`, and add the means of METRICS.

    The loss is PPO's clipped surrogate objective (Schulman and others, 2017), with an entropy bonus
    and the squared error of the taken move's estimate. An estimate is a part of its move's logit,
    but no gradient reaches it that way.
    """
    row, logprobs, probabilities, scale = 0, buffer[0], buffer[1], 1 / len(choices)
    for index, choice in enumerate(choices):
        move_outputs, advantage = outputs[row : row + choice.rows], advantages[index]
        _log_softmax(move_outputs, logprobs, probabilities)
        entropy = 0.0
        for move in range(choice.rows):
            entropy -= probabilities[move] * logprobs[move]
        log_ratio = logprobs[choice.taken] - choice.logprob
        ratio = math.exp(log_ratio)
        clipped = min(max(ratio, 1 - CLIP_RANGE), 1 + CLIP_RANGE)
        policy_weight = advantage * ratio if advantage * ratio <= advantage * clipped else 0.0
        error = move_outputs[choice.taken, ESTIMATE] - choice.lambda_return

        for move in range(choice.rows):
            is_taken = move == choice.taken
            by_logit = policy_weight * (probabilities[move] - is_taken)
            by_logit += entropy_weight * probabilities[move] * (logprobs[move] + entropy)
            gradient[row + move, PREFERENCE] = scale * by_logit
            gradient[row + move, ESTIMATE] = scale * 2 * value_weight * error * is_taken
        row += choice.rows

        objective = min(advantage * ratio, advantage * clipped)
        choice_metrics = (
            -objective,
            error**2,
            entropy,
            ratio - 1 - log_ratio,
            1.0 * (clipped != ratio),
        )
        for place, metric in enumerate(choice_metrics):
            metrics[place] += scale * metric
