import runpy

import numpy as np
import pytest

import agents
from osprey_env import Game, Rules, text
from tests.helpers import ROOT, slow_except

EXAMPLES = {path.stem: path for path in sorted((ROOT / "examples").glob("*.py"))}
WRAPPER, BOT = EXAMPLES.pop("pettingzoo_in_torchrl"), EXAMPLES.pop("bot")
GRPO, ARENA = EXAMPLES.pop("grpo_on_positions"), EXAMPLES.pop("textarena_self_play")
CARDS = EXAMPLES.pop("learn_from_cards")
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


@pytest.mark.slow
def test_the_example_for_cards_learns_and_ends_in_a_table_and_a_figure(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["cards", "300000", "--seeds", "2"])
    found = runpy.run_path(str(CARDS), run_name="__main__")["result"].tasks["cards"]
    assert min(seed.score for seed in found.seeds) > agents.task("cards").anchors[0] + 0.03
    assert "move-ppo" in capsys.readouterr().out and any(tmp_path.glob("runs/sarsa-*.png"))


@pytest.fixture
def tiny_model(tmp_path):
    """A chat model with random weights, whose tokens are words. It stands in for a real one."""
    transformers, tokenizers = map(pytest.importorskip, ("transformers", "tokenizers"))
    words = [
        "<unknown>",
        "<end>",
        *["user", "assistant", "Final", "answer", ":", "1", "2", "3", "4"],
    ]
    vocabulary = {word: number for number, word in enumerate(words)}
    splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unknown>"))
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    template = (
        "{% for m in messages %}{{ m.role }} {{ m.content }} <end> {% endfor %}"
        "{% if add_generation_prompt %}assistant {% endif %}"
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter, eos_token="<end>", pad_token="<end>", chat_template=template
    ).save_pretrained(tmp_path / "model")
    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(
        vocab_size=len(words), num_attention_heads=2, eos_token_id=1, **sizes
    )
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.slow
def test_the_warm_up_teaches_the_form_and_grpo_gets_the_grades(tiny_model, tmp_path, monkeypatch):
    pytest.importorskip("trl")
    flags = f"--model {tiny_model} --warm-up 60 --steps 3 --tests 8 --learning-rate 0.03"
    monkeypatch.setattr("sys.argv", ["grpo", *flags.split(), "--out", str(tmp_path / "out")])
    ran = runpy.run_path(str(GRPO), run_name="__main__")
    assert (ran["warm"] >= -1).all() and (tmp_path / "out/model.safetensors").exists()
    rewards = [log["reward"] for log in ran["trainer"].state.log_history if "reward" in log]
    assert rewards and all(-1.5 < reward <= 0 for reward in rewards)


@pytest.mark.slow
def test_self_play_in_textarena(tiny_model, monkeypatch, capsys):
    pytest.importorskip("textarena")
    monkeypatch.setattr("sys.argv", ["arena", "--variant", "scopa"])
    ran, game = runpy.run_path(str(ARENA), run_name="__main__"), text.TextGame(variant="scopa")
    for seed, rewards in enumerate(ran["results"]):
        turn = game.reset(seed)
        while not turn.done:
            turn = game.step(ran["stand_in"](turn.prompt))
        assert [*rewards.values()] == [2 * share - 1 for share in turn.rewards]
    babbler = ran["model_named"](str(tiny_model))
    assert sorted(ran["play"](babbler, 0, variant="mini").values()) == [-1, 1]
    assert capsys.readouterr().out.count("Game over") == 4


def test_the_docs_list_every_example():
    page = (ROOT / "docs" / "tutorial.md").read_text()
    assert all(
        f"`{path.name}`" in page for path in [*EXAMPLES.values(), WRAPPER, BOT, GRPO, ARENA, CARDS]
    )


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
