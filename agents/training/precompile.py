"""The kernels of a training run. This module needs no torch, so it can run while pip installs that.

`python -m agents.training.precompile` compiles those of the default learner.
"""

from agents.players import compiled_dispatcher
from agents.training.config import TrainConfig
from agents.training.learners import ppo_kernels, rollout, sparse_kernels, turn_kernel
from osprey_env.core import kernel_sets
from osprey_env.features.move_features import describe_any_moves, describe_classic_moves
from osprey_env.jit.building import Kernels, entries_of, finish


def kernels_for(config: TrainConfig) -> Kernels:
    """The kernels to compile ahead, in the order in which a run needs them.

    The learner's come first, since some of the league's are not called until the first check.
    """
    return [
        *_learners_kernels(config),
        *compiled_dispatcher.MOVE_KERNELS,
        *compiled_dispatcher.ROUND_KERNELS,
    ]


def _learners_kernels(config: TrainConfig) -> Kernels:
    is_classic = config.inputs == "features" and not config.has_extended_encoding
    describe = describe_classic_moves if is_classic else describe_any_moves
    by_moves = describe, *kernel_sets.TABLES_BY_MOVES
    if config.algorithm not in (None, "move-ppo", "distil") or config.policy == "mlp":
        return by_moves
    playing: Kernels
    if not sparse_kernels.can_train(config):
        playing = *by_moves, ppo_kernels.draw_moves, rollout.open_choices
    else:
        passes = turn_kernel.take_turns, sparse_kernels.backward, sparse_kernels.forward
        playing = *passes, *kernel_sets.TABLES
    return [*playing, ppo_kernels.loss_gradient, *rollout.KERNELS]


if __name__ == "__main__":
    finish(entries_of(_learners_kernels(TrainConfig())))
