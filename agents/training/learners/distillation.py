"""Makes the network of `ppo` for two-player Osprey, by distillation. `make agents` runs it.

In the last deal no card is hidden, and it imitates the solver of `search`, which allows for an
opponent's mistakes. Elsewhere it imitates `duel`, the network that self-play trained. The rewards
of self-play are too noisy to teach the last deal's fine points.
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
_SOLVED, _IMITATED = 448, 160  # Positions in a batch.
_UPDATES_PER_PLAY, _PLAYS_KEPT = 45, 100
_MOST_MOVES = 8
_LAST_DEAL = CLASSIC.turns - CLASSIC.players * CLASSIC.hand_size  # Its first turn.
_LEAST_STAKE = 0.03  # Moves that differ by less than this chance of the win count as equal.
_SHARPNESS = 20  # Turns the solver's values into logits.
_IMITATION_WEIGHT, _ESTIMATE_WEIGHT, _REGRET_WEIGHT = 1.0, 10.0, 3.0
_GAMES_PER_IMITATED = 32  # A position with a stake is far rarer than another.


class Positions(NamedTuple):
    """Position i has the rows from starts[i] on. A row's target is its regret, or two outputs."""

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
    """Whether each row is kept, and how many rows each kept position has."""
    counts = np.diff(moves.offsets)
    is_kept = is_kept & (counts > 1) & (counts <= _MOST_MOVES)
    return is_kept[moves.owners], counts[is_kept]


def _regrets(views: Views, moves: MoveBatch) -> np.ndarray:
    """How much less each move is worth to the solver than the best one."""
    return np.minimum(-moves.below_best(Search(1).values(views, moves)), 1)


def _play(teacher: Network, seed: int, games: int) -> tuple[Positions, Positions]:
    """Positions in which the solver sees a stake, and others from a few of the games.

    The rest of the games get to their last deal by `expert`, which is far quicker than the teacher.
    """
    tables, everywhere = Tables(CLASSIC, games, seed), np.arange(games)
    module, solved, imitated, few = _module_of(teacher), [], [], games // _GAMES_PER_IMITATED
    for turn in range(CLASSIC.turns):
        views, has_stake = tables.views(everywhere), np.zeros(games, bool)
        codes = (Expert() if turn < _LAST_DEAL else teacher.agent()).choose(views, everywhere)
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
        codes[:few] = moves.codes[moves.offsets[:-1] + moves.best(outputs[:, PREFERENCE])]
        tables.play_codes(everywhere, codes)
    return Positions.of(solved), Positions.of(imitated)


def _module_of(network: Network) -> nn.Module:
    module = scorer_layers(network.hidden_widths, is_wide=False, orthogonal=False)
    adopt(network, module, estimate_gain=0)
    return module


Sample = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def _sample(student: nn.Module, plays: list[Positions], count: int) -> Sample:
    """By position and move: whether there is such a move, the student's outputs and the targets."""
    positions = plays[int(torch.randint(len(plays), ()))]
    chosen, places = torch.randint(len(positions.starts), (count,)), torch.arange(_MOST_MOVES)
    exists = places < positions.counts[chosen, None]
    rows = (positions.starts[chosen, None] + places) * exists
    outputs = torch.zeros(count, _MOST_MOVES, 2)
    outputs[exists] = student(positions.features[rows[exists]].float())
    return exists, outputs, positions.targets[rows]


def _log_chances(logits: torch.Tensor, exists: torch.Tensor) -> torch.Tensor:
    return logits.masked_fill(~exists, -1e4).log_softmax(1)


def _solver_loss(
    exists: torch.Tensor, outputs: torch.Tensor, regrets: torch.Tensor, share_done: float
) -> torch.Tensor:
    """Cross-entropy, weighted by the stake; and, more and more, the expected regret itself."""
    own = _log_chances(outputs[..., PREFERENCE], exists)
    best = _log_chances(-_SHARPNESS * regrets, exists)
    cross_entropy = -(best.exp() * own).sum(1) * (regrets * exists).amax(1)
    return (cross_entropy + share_done * _REGRET_WEIGHT * (own.exp() * regrets).sum(1)).mean()


def _imitation_loss(
    exists: torch.Tensor, outputs: torch.Tensor, targets: torch.Tensor
) -> torch.Tensor:
    own, taught = (_log_chances(each[..., PREFERENCE], exists) for each in (outputs, targets))
    errors = (outputs - targets)[..., ESTIMATE][exists]
    divergence = (taught.exp() * (taught - own)).sum(1).mean()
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
