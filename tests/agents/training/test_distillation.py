import agents
from agents.players.networks.shipped import read_shipped
from agents.training.learners.distillation import distil
from agents.training.learners.modules import one_thread


def test_a_short_distillation_already_beats_greedy():
    with one_thread():
        student = distil(read_shipped("duel"), updates=90, games=512)
    assert agents.tournament([student.agent(), "greedy"], decks=500).score_of(0).low > 0.55
