import pytest

import agents
from agents.players.networks.shipped import read_shipped
from agents.training.learners.distillation import distil
from agents.training.learners.modules import one_thread


@pytest.mark.slow
def test_a_short_distillation_already_beats_greedy():
    with one_thread():
        student = distil(read_shipped("duel"), updates=90, games=512)
    assert agents.tournament([student.agent(), "greedy"], decks=500).score_of(0).low > 0.55


def test_a_tiny_distillation_learns_and_plays():
    with one_thread():
        first, later = (distil(read_shipped("duel"), updates=n, games=64) for n in (1, 3))
    assert first.digest != later.digest
    assert not agents.tournament([later.agent(), "greedy"], decks=2).faults
