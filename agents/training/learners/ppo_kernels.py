"""PPO's loss, with kernels for its gradient and for sampling each choice's move.

`outputs` has a row for each move, in the order of the choices, with a preference and an estimate.
`buffer` is working memory of the shape [4, rows].
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from agents.players.networks.forward_pass import ESTIMATE, PREFERENCE
from agents.training.learners.rollout import ChoiceRecords
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.signatures import Float32Rows, FloatRows, Floats

if TYPE_CHECKING:  # The processes that compile these kernels must not wait for torch to load.
    from torch import Tensor

METRICS = (
    "policy_gradient_loss",
    "value_loss",
    "entropy",
    "approx_kl",
    "clip_fraction",
    "magnet_kl",
)


class Objective(NamedTuple):
    """The settings of the loss, as `TrainConfig` names them."""

    estimate_gain: float
    clip_range: float
    entropy: float
    value_weight: float
    kl_weight: float


@inline
def _log_softmax(
    outputs: np.ndarray, gain: float, logprobs: np.ndarray, probabilities: np.ndarray
) -> None:
    """Write the log-probability and the probability of each move of one choice."""
    peak, total = -np.inf, 0.0
    for move in range(len(outputs)):
        logprobs[move] = outputs[move, PREFERENCE] + gain * outputs[move, ESTIMATE]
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
    outputs: Float32Rows, gain: float, uniforms: Floats, buffer: FloatRows, choices: ChoiceRecords
) -> None:
    """Sample each choice's move, by its entry of `uniforms`, which lie from 0 to 1.

    Also record the move's log-probability, and the position's value, which is the mean of its
    moves' estimates under the policy.
    """
    row, logprobs, probabilities = 0, buffer[0], buffer[1]
    for index, choice in enumerate(choices):
        move_outputs, uniform = outputs[row : row + choice.rows], uniforms[index]
        _log_softmax(move_outputs, gain, logprobs, probabilities)
        choice.value = choice.taken = 0
        for move in range(choice.rows):
            choice.value += probabilities[move] * move_outputs[move, ESTIMATE]
            if uniform >= 0 and probabilities[move] > 0:
                choice.taken = move
            uniform -= probabilities[move]
        choice.logprob = logprobs[choice.taken]
        row += choice.rows


def plain_loss(
    objective: Objective,
    outputs: "Tensor",
    magnet_outputs: "Tensor",
    choice: np.void,
    advantage: float,
) -> "Tensor":
    """The loss of one choice, given its moves' outputs. Training uses `loss_gradient` instead.

    It is PPO's clipped surrogate objective (Schulman and others, 2017), with an entropy bonus and
    the squared error of the taken move's estimate. With a `kl_weight`, it also has the policy's KL
    divergence from the magnet's, as in magnetic mirror descent (Sokota and others, 2023).
    """

    def log_policy(outputs: "Tensor") -> "Tensor":
        # An estimate is a part of its move's logit, but no gradient reaches it that way.
        logits = outputs[:, PREFERENCE] + objective.estimate_gain * outputs[:, ESTIMATE].detach()
        return logits.log_softmax(0)

    logprobs, taken = log_policy(outputs), choice["taken"]
    ratio = (logprobs[taken] - choice["logprob"]).exp()
    clipped = ratio.clamp(1 - objective.clip_range, 1 + objective.clip_range)
    surrogate = (ratio * advantage).minimum(clipped * advantage)
    value_loss = (outputs[taken, ESTIMATE] - choice["lambda_return"]) ** 2
    entropy = -(logprobs.exp() * logprobs).sum()
    divergence = (logprobs.exp() * (logprobs - log_policy(magnet_outputs))).sum()
    return (
        -surrogate
        + objective.value_weight * value_loss
        - objective.entropy * entropy
        + objective.kl_weight * divergence
    )


@kernel
def loss_gradient(
    objective: Objective,
    outputs: Float32Rows,
    magnet_outputs: Float32Rows,
    choices: ChoiceRecords,
    advantages: Floats,
    buffer: FloatRows,
    gradient: Float32Rows,
    metrics: Floats,
) -> None:
    """Write the gradient of the mean `plain_loss` by `outputs`, and add the means of METRICS.

    It is derived by hand, and a test holds it to autograd's gradient of that function.
    """
    row, logprobs, probabilities, scale = 0, buffer[0], buffer[1], 1 / len(choices)
    magnet_logprobs = buffer[2] if objective.kl_weight else logprobs
    gain, clip_range = objective.estimate_gain, objective.clip_range
    for index, choice in enumerate(choices):
        move_outputs, advantage = outputs[row : row + choice.rows], advantages[index]
        _log_softmax(move_outputs, gain, logprobs, probabilities)
        if objective.kl_weight:
            _log_softmax(magnet_outputs[row : row + choice.rows], gain, magnet_logprobs, buffer[3])
        entropy = divergence = 0.0
        for move in range(choice.rows):
            entropy -= probabilities[move] * logprobs[move]
            divergence += probabilities[move] * (logprobs[move] - magnet_logprobs[move])
        log_ratio = logprobs[choice.taken] - choice.logprob
        ratio = math.exp(log_ratio)
        clipped = min(max(ratio, 1 - clip_range), 1 + clip_range)
        policy_weight = advantage * ratio if advantage * ratio <= advantage * clipped else 0.0
        error = move_outputs[choice.taken, ESTIMATE] - choice.lambda_return

        for move in range(choice.rows):
            is_taken = move == choice.taken
            by_logit = policy_weight * (probabilities[move] - is_taken)
            by_logit += objective.entropy * probabilities[move] * (logprobs[move] + entropy)
            excess = logprobs[move] - magnet_logprobs[move] - divergence
            by_logit += objective.kl_weight * probabilities[move] * excess
            gradient[row + move, PREFERENCE] = scale * by_logit
            gradient[row + move, ESTIMATE] = scale * 2 * objective.value_weight * error * is_taken
        row += choice.rows

        surrogate = min(advantage * ratio, advantage * clipped)
        choice_metrics = (
            -surrogate,
            error**2,
            entropy,
            ratio - 1 - log_ratio,
            1.0 * (clipped != ratio),
            divergence,
        )
        for place, metric in enumerate(choice_metrics):
            metrics[place] += scale * metric
