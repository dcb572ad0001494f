"""`from_text`. `tests/osprey_env/text` checks the prompts and the reader that it is built on."""

import numpy as np
import pytest

import agents
from agents.arena.results.saved_games import saved_games
from osprey_env import Game, IllegalMove, Rules


def test_it_asks_again_and_then_forfeits():
    view, prompts, replies = (
        Game(Rules(capture="optional"), 1).view(),
        [],
        iter(["hmm", "2", "99", None]),
    )
    agent = agents.from_text(lambda prompt: prompts.append(prompt) or next(replies))
    move = agent.act(view, np.random.default_rng(0))
    assert f"\n2. {move}\n" in prompts[0] and prompts[1].startswith(prompts[0])
    assert "'hmm', which does not end with a move" in prompts[1]
    with pytest.raises(IllegalMove, match="does not end with a move"):
        agent.act(view, np.random.default_rng(0))


@pytest.mark.filterwarnings("ignore:.*random move")
@pytest.mark.parametrize("on_failure", ["forfeit", "random"])
def test_bad_answers_are_counted_stored_and_shown(on_failure, osprey, tmp_path):
    prompts = []

    def ask(prompt):
        prompts.append(prompt)
        return (
            "1" if "Your hand: Ac" not in prompt else "99" if "You answered" in prompt else "pass"
        )

    entrants = {"it": agents.from_text(ask, on_failure=on_failure), "greedy": "greedy"}
    results = agents.tournament(entrants, decks=10, out="results")
    failures = sum("You answered" in prompt for prompt in prompts)
    kinds = ["illegal move", "no move", *["random move"] * (on_failure == "random")]
    counts = {each["kind"]: each["count"] for each in results.bad_answers}
    assert failures and counts == dict.fromkeys(kinds, failures)
    assert results["it"].forfeits == failures * (on_failure == "forfeit")
    assert all("\n2. " in prompt for prompt in prompts)
    notes = [text for record in saved_games(tmp_path / "results") for _, text in record.notes]
    assert len(notes) == len(prompts) - failures
    assert sum("pass\n\nAsked again: 99" in text for text in notes) == failures
    shown = osprey("report", "results", "--report", "report.html").out
    assert f"it had {failures} bad answers (no move): 'pass'" in shown
    assert "Bad answers" in (tmp_path / "report.html").read_text()


def test_a_random_move_is_never_made_in_silence():
    with pytest.warns(UserWarning, match="random move"):
        agent = agents.from_text(lambda prompt: "pass", on_failure="random")
        agent.act(Game(Rules(capture="optional")).view(), np.random.default_rng(0))


def test_advice_costs_one_call():
    prompts, view = [], Game(Rules(capture="optional"), 1).view()
    agent = agents.from_text(lambda prompt: prompts.append(prompt) or str(view.legal_moves()[1]))
    advice = agents.advise(agent, view, np.random.default_rng(0))
    assert advice.ranking[0] == (view.legal_moves()[1], 1) and len(prompts) == 1
