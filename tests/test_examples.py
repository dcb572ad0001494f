import runpy

import numpy as np
import pytest

import agents
from osprey_env import Game, Rules
from tests.helpers import ROOT, slow_except

EXAMPLES = {path.stem: path for path in sorted((ROOT / "examples").glob("*.py"))}
WRAPPER, BOT = EXAMPLES.pop("pettingzoo_in_torchrl"), EXAMPLES.pop("bot")
NEEDS = {
    "ppo_in_jax": "optax",
    "with_torchrl": "torchrl",
    "with_tianshou": "tianshou",
    "openspiel_cfr": "pyspiel",
    "openspiel_deep_cfr": "pyspiel",
}
BUDGETS = {
    "centralised_critic": "100000 --decks 500",
    "openspiel_cfr": "10 --decks 600",
    "openspiel_deep_cfr": "5 --decks 600",
    "ppo_in_jax": "40000 --seeds 1 --decks 500",
    "ppo_on_moves": "60000 --decks 500",
    "remembering_agent": "--decks 300",
    "stock_maskable_ppo": "50000 --decks 500",
    "text_agent": "--decks 300",
    "with_tianshou": "20000 --decks 1000",
    "with_torchrl": "40000 --decks 500",
}


@pytest.mark.slow
def test_the_torchrl_wrapper_plays_a_whole_game():
    pytest.importorskip("torchrl")
    assert runpy.run_path(str(WRAPPER))["games"].game.is_over


@pytest.mark.parametrize("name", slow_except(["remembering_agent"], EXAMPLES))
def test_an_example_clearly_beats_random(name, tmp_path, monkeypatch, fresh_decks_only):
    if name in NEEDS:
        pytest.importorskip(NEEDS[name])
    played, tournament = [], agents.tournament

    def noting(*arguments, **options):
        played.append(tournament(*arguments, **options))
        return played[-1]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(agents, "tournament", noting)
    monkeypatch.setattr("sys.argv", [name, *BUDGETS.get(name, "").split()])
    runpy.run_path(str(EXAMPLES[name]), run_name="__main__")
    (against_random,) = (results for results in played if results.names[1] == "random")
    assert against_random.score_of(0).low > 0.53
    assert not any(results.faults for results in played)


def test_the_docs_list_every_example():
    page = (ROOT / "docs" / "examples.md").read_text()
    assert all(f"`{path.name}`" in page for path in [*EXAMPLES.values(), WRAPPER, BOT])


def test_the_card_counter_keeps_count_over_several_rounds():
    rules, rng = Rules(players=3, rounds=2), np.random.default_rng(0)
    agent, game = (
        runpy.run_path(str(EXAMPLES["remembering_agent"]))["CardCounter"](),
        Game(rules, 0),
    )
    players = [agent.new_game(rules, seat) for seat in range(rules.players)]
    while not game.is_over:
        view, player = game.view(), players[game.seat]
        game.play(player.act(view, rng))
        assert player.unseen == set(range(52)).difference(view.hand, view.table, *view.piles)
