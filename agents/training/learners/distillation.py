"""Makes the network of `ppo` for two-player Osprey, by distillation. `make agents` runs it.

In the last deal, where no card is hidden, the network imitates the solver of `search`, which allows
for an opponent's mistakes. Elsewhere it imitates `duel`, the network that self-play trained. The
rewards of self-play are too noisy to teach the last deal's fine points.
"""

import argparse
import collections
import dataclasses
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from agents.players.baselines import Expert
from agents.players.networks.agent_file import save_network
from agents.players.networks.forward_pass import ESTIMATE, PREFERENCE
from agents.players.networks.network import Network
from agents.players.networks.shipped import WEIGHTS, read_shipped
from agents.players.search.rollouts import Search
from agents.training.learners.modules import adopt, network_of, one_thread, scorer_layers
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.ruleset.rules import CLASSIC

LAYERS, UPDATES, GAMES = (256, 256, 256), 90_000, 8192
_LEARNING_RATE, _WARM_UP = 1.5e-3, 200
_SOLVED, _IMITATED = 448, 160  # A batch has this many positions of each kind.
_UPDATES_PER_PLAY, _PLAYS_KEPT = 45, 100
_MOST_MOVES = 8
# The last deal starts on this turn.
_LAST_DEAL = CLASSIC.turns - CLASSIC.players * CLASSIC.hand_size
_LEAST_STAKE = 0.03  # Moves that differ by less than this chance of the win count as equal.
_SHARPNESS = 20  # The solver's values are multiplied by this to make logits.
_IMITATION_WEIGHT, _ESTIMATE_WEIGHT, _REGRET_WEIGHT = 1.0, 10.0, 3.0
# Only one game in this many is used for imitation, because positions in which the solver sees a
# stake are far rarer than the others.
_GAMES_PER_IMITATED = 32


class Positions(NamedTuple):
    """Training positions, with one row of `features` and `targets` for each legal move.

    Position i has counts[i] rows, from starts[i] on. A row's target is the move's regret in a
    solved position, and the teacher's two outputs in an imitated one.
    """

    features: torch.Tensor
    targets: torch.Tensor
    starts: torch.Tensor
    counts: torch.Tensor

    @classmethod
    def of(cls, parts: Sequence[tuple[np.ndarray, ...]]) -> "Positions":
        features, targets, counts = (
            torch.tensor(np.concatenate(each)) for each in zip(*parts, strict=True)
        )
        return cls(features.half(), targets.float(), counts.cumsum(0) - counts, counts)


def _kept(moves: MoveBatch, is_kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the rows of the positions to keep, and how many rows each of those has."""
    counts = np.diff(moves.offsets)
    is_kept = is_kept & (counts > 1) & (counts <= _MOST_MOVES)
    return is_kept[moves.owners], counts[is_kept]


def _regrets(views: Views, moves: MoveBatch) -> np.ndarray:
    """How much less each move is worth to the solver than the best one."""
    return np.minimum(-moves.below_best(Search(1).logits(views, moves)), 1)


def _play(teacher: Network, seed: int, games: int) -> tuple[Positions, Positions]:
    """Play games, and return the positions to learn from the solver and those from the teacher.

    The solver teaches where it sees a *stake*, which is a move that is clearly worse than the best.
    The teacher teaches the other positions of a few games. The rest of the games get to their last
    deal by `expert`, which is far quicker than the teacher.
    """
    tables, everywhere = Tables(CLASSIC, games, seed), np.arange(games)
    module, solved, imitated, few = _module_of(teacher), [], [], games // _GAMES_PER_IMITATED
    for turn in range(CLASSIC.turns):
        views, has_stake = tables.views(everywhere), np.zeros(games, bool)
        codes = (Expert() if turn < _LAST_DEAL else teacher.agent()).choose(views, everywhere).codes
        if turn >= _LAST_DEAL:
            moves = views.legal_moves()
            regrets = _regrets(views, moves)
            has_stake = np.maximum.reduceat(regrets, moves.offsets[:-1]) > _LEAST_STAKE
            is_kept, counts = _kept(moves, has_stake)
            solved.append((moves.features()[is_kept], regrets[is_kept], counts))
        moves = views[:few].legal_moves()
        outputs = module(torch.tensor(features := moves.features())).detach().numpy()
        is_kept, counts = _kept(moves, ~has_stake[:few])
        imitated.append((features[is_kept], outputs[is_kept], counts))
        codes[:few] = moves.best_codes(outputs[:, PREFERENCE])
        tables.play_codes(everywhere, codes)
    return Positions.of(solved), Positions.of(imitated)


def _module_of(network: Network) -> nn.Module:
    module = scorer_layers(network.hidden_widths, is_wide=False, orthogonal=False)
    adopt(network, module, estimate_gain=0)
    return module


Sample = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def _sample(student: nn.Module, plays: list[Positions], count: int) -> Sample:
    """Draw `count` positions, and return a mask of their moves, the student's outputs and targets.

    Each of the three is indexed by position and move.
    """
    positions = plays[int(torch.randint(len(plays), ()))]
    chosen, places = torch.randint(len(positions.starts), (count,)), torch.arange(_MOST_MOVES)
    exists = places < positions.counts[chosen, None]
    rows = (positions.starts[chosen, None] + places) * exists
    outputs = torch.zeros(count, _MOST_MOVES, 2)
    outputs[exists] = student(positions.features[rows[exists]].float())
    return exists, outputs, positions.targets[rows]


def _logprobs(logits: torch.Tensor, exists: torch.Tensor) -> torch.Tensor:
    return logits.masked_fill(~exists, -1e4).log_softmax(1)


def _solver_loss(
    exists: torch.Tensor, outputs: torch.Tensor, regrets: torch.Tensor, share_done: float
) -> torch.Tensor:
    """The cross-entropy with the solver's policy, weighted by each position's greatest regret.

    The student's expected regret is added, with a weight that grows as the training goes on.
    """
    logprobs = _logprobs(outputs[..., PREFERENCE], exists)
    solver_logprobs = _logprobs(-_SHARPNESS * regrets, exists)
    cross_entropy = -(solver_logprobs.exp() * logprobs).sum(1) * (regrets * exists).amax(1)
    return (cross_entropy + share_done * _REGRET_WEIGHT * (logprobs.exp() * regrets).sum(1)).mean()


def _imitation_loss(
    exists: torch.Tensor, outputs: torch.Tensor, targets: torch.Tensor
) -> torch.Tensor:
    """The KL divergence from the teacher's policy, plus the squared error of the estimates."""
    logprobs, teacher_logprobs = (
        _logprobs(each[..., PREFERENCE], exists) for each in (outputs, targets)
    )
    errors = (outputs - targets)[..., ESTIMATE][exists]
    divergence = (teacher_logprobs.exp() * (teacher_logprobs - logprobs)).sum(1).mean()
    return _IMITATION_WEIGHT * divergence + _ESTIMATE_WEIGHT * errors.square().mean()


def distil(teacher: Network, updates: int = UPDATES, games: int = GAMES) -> Network:
    torch.manual_seed(0)
    student = scorer_layers(LAYERS, is_wide=False, orthogonal=False)
    optimiser = torch.optim.AdamW(student.parameters(), weight_decay=0.05, fused=True)
    plays: collections.deque[tuple[Positions, Positions]] = collections.deque(maxlen=_PLAYS_KEPT)
    for update in range(updates):
        if update % _UPDATES_PER_PLAY == 0:
            plays.append(_play(teacher, 10**6 + update, games))
        (solved, imitated), share_done = map(list, zip(*plays, strict=True)), update / updates
        loss = _solver_loss(*_sample(student, solved, _SOLVED), share_done)
        loss += _imitation_loss(*_sample(student, imitated, _IMITATED))
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(
            1 - share_done, (update + 1) / _WARM_UP
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if update % 1000 == 0:
            print(f"{share_done:4.0%} loss {loss.item():.3f}", file=sys.stderr)
    return dataclasses.replace(
        network_of("scorer", student, estimate_gain=0), trained_on=(CLASSIC,)
    )


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with one_thread():
        student = distil(read_shipped("duel"))
    save_network(WEIGHTS / "distilled.safetensors", student, steps=UPDATES * _SOLVED)
