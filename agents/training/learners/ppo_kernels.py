"""The softmax over each choice's moves: to draw from it, and for the gradient of PPO's loss.

`outputs` has a preference and an estimate for each move, in the order of the choices.
"""

import math

import numpy as np

from agents.players.networks.forward_pass import ESTIMATE, PREFERENCE
from agents.players.networks.torch_module import ESTIMATE_GAIN
from osprey_env.jit.compiler import inline, kernel

CLIP_RANGE = 0.2
FIGURES = ("policy_gradient_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")


@inline
def _log_softmax(outputs: np.ndarray, logs: np.ndarray, chances: np.ndarray) -> None:
    peak, total = -np.inf, 0.0
    for move in range(len(outputs)):
        logs[move] = outputs[move, PREFERENCE] + ESTIMATE_GAIN * outputs[move, ESTIMATE]
        peak = max(peak, logs[move])
    for move in range(len(outputs)):
        chances[move] = math.exp(logs[move] - peak)
        total += chances[move]
    shift = peak + math.log(total)
    for move in range(len(outputs)):
        logs[move] -= shift
        chances[move] /= total


@kernel
def draw_moves(
    outputs: np.ndarray, lots: np.ndarray, room: np.ndarray, choices: np.ndarray
) -> None:
    """Fill in each choice's move, by a lot from 0 to 1. Its value is its moves' mean estimate.

    `room` is scratch memory of [2, rows].
    """
    row, logs, chances = 0, room[0], room[1]
    for index, choice in enumerate(choices):
        own, lot = outputs[row : row + choice.rows], lots[index]
        _log_softmax(own, logs, chances)
        choice.value = choice.taken = 0
        for move in range(choice.rows):
            choice.value += chances[move] * own[move, ESTIMATE]
            if lot >= 0 and chances[move] > 0:
                choice.taken = move
            lot -= chances[move]
        choice.log_chance = logs[choice.taken]
        row += choice.rows


@kernel
def loss_gradient(
    outputs: np.ndarray,
    choices: np.ndarray,
    advantages: np.ndarray,
    entropy_weight: float,
    value_weight: float,
    room: np.ndarray,
    gradient: np.ndarray,
    figures: np.ndarray,
) -> None:
    """Write the gradient by `outputs` of the mean loss, and add the mean of each of FIGURES.

    The loss is PPO's clipped objective, with an entropy bonus and the squared error of
    the estimate of the move taken. No gradient reaches an estimate through its logit.
    """
    row, logs, chances, share = 0, room[0], room[1], 1 / len(choices)
    for index, choice in enumerate(choices):
        own, advantage = outputs[row : row + choice.rows], advantages[index]
        _log_softmax(own, logs, chances)
        entropy = 0.0
        for move in range(choice.rows):
            entropy -= chances[move] * logs[move]
        log_ratio = logs[choice.taken] - choice.log_chance
        ratio = math.exp(log_ratio)
        clipped = min(max(ratio, 1 - CLIP_RANGE), 1 + CLIP_RANGE)
        pull = advantage * ratio if advantage * ratio <= advantage * clipped else 0.0
        error = own[choice.taken, ESTIMATE] - choice.target

        for move in range(choice.rows):
            is_taken = move == choice.taken
            slope = pull * (chances[move] - is_taken)
            slope += entropy_weight * chances[move] * (logs[move] + entropy)
            gradient[row + move, PREFERENCE] = share * slope
            gradient[row + move, ESTIMATE] = share * 2 * value_weight * error * is_taken
        row += choice.rows

        objective = min(advantage * ratio, advantage * clipped)
        own_figures = -objective, error**2, entropy, ratio - 1 - log_ratio, 1.0 * (clipped != ratio)
        for place, figure in enumerate(own_figures):
            figures[place] += share * figure
