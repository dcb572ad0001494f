"""`from_text` takes what a reply gives as its answer, and nothing else."""

import json

import numpy as np
import pytest

import agents
from agents.arena.results.saved_games import saved_games
from osprey_env import Game, IllegalMove, Move, Rules
from osprey_env.text.replies import read_reply

MOVES = [Move.parse(text) for text in ("lay 3c", "9h takes 6c 3s", "10s takes 7d 2h As")]
WRAPPINGS = [
    "{}",
    "  {}.\n",
    "**{}**",
    "`{}`",
    '"{}"',
    "({})",
    "I would not lay 3c, as move 1 is weak.\n\n{}",
    "```\n{}\n```",
    "Here is my move:\n```text\n{}\n```\n",
    "So: \\boxed{{{}}}",
    "$$\\boxed{{\\text{{{}}}}}$$",
    "\\[ \\boxed{{ {} }} \\]",
    "<answer>{}</answer>",
    "<think>lay 3c? Final answer: 1</think>\n<move>\n{}\n</move>",
    "lay 3c would lose.</think>{}",
    '{{"move": "{}"}}',
    '```json\n{{"answer": "{}", "why": "Final answer: 1 is weak; so is lay 3c"}}\n```',
    "Option 1 is weak. Final answer: {}",
    "**Final Answer:** {}",
    "### Final answer:\n{}",
    "The final answer is {}.",
    "1. lay 3c is weak.\n2. The other takes more.\n\nAnswer: {}",
    "Final answer: {}\nIt takes the most clubs.",
    "Answer: 1\nNo, wait.\nFinal answer: {}",
    "I choose {}",
    "Move {}",
    "Final answer: {} (captures the most cards)",
    "Answer: {}. It wins 3 cards.",
    "Final answer: {} ✅",
    "My analysis:\n- It is early.\n- Clubs count.\n\n**{}**",
    "<answer>{}</answer>\n<reasoning>Move 1 is weak.</reasoning>",
    "Therefore, the answer is {}.",
    "Final Answer: The final answer is {}. I hope it is correct.",
    "- **Move:** {}",
    "  ```\n  {}\n  ```\nThat wins most.",
]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_an_answer_is_read_in_the_usual_wrappings(wrapping):
    for answer in (
        "2",
        "9h takes 6c 3s",
        "2. 9H takes 3s and 6c",
        "2) 9♥ takes 6♣, 3♠",
        "2 — 9h takes 6c 3s",
    ):
        assert read_reply(wrapping.format(answer), MOVES) == MOVES[1], answer
    for answer in ("3", "10s takes 7d 2h As", "3. 10s takes 7d 2h As"):
        assert read_reply(wrapping.format(answer), MOVES) == MOVES[2], answer
    for answer in ("4", "0", "lay Kd"):
        assert read_reply(wrapping.format(answer), MOVES) == "illegal move", answer


@pytest.mark.parametrize(
    "answer", [2, {"card": "9h", "captured": ["6c", "3s"]}], ids=["a number", "an object"]
)
def test_json_needs_no_string(answer):
    assert read_reply(json.dumps({"reasoning": "not 1", "move": answer}), MOVES) == MOVES[1]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I could play 9h takes 6c 3s, but I am not sure.",
        "I should not lay 3c",
        "There are 3",
        "-1",
        "1.5",
        "1 or 2",
        "<think>The best is\n2",
        "<think>Final answer: 2</think>I do not know.",
        "My moves are:\n1. lay 3c\n2. 9h takes 6c 3s",
        "Let me see.\n1. lay 3c\nIt gives a club away.\n2. 9h takes 6c 3s",
        "2\nis tempting, but",
        "1. 9h takes 6c 3s",
        "Answer: 1\nHmm, 9h takes 6c 3s is better.",
        "\\boxed{1} or rather option 2, I think",
        '{"rejected": 2}',
        "Final answer: 1\n\nOn reflection, 2 is better.",
        "Answer: 1\nCorrection: 2",
        "My answer is 1.\nNo... I'll take 2.",
        "Move: lay 3c\nThis is bad.\n\nThe best is 9h takes 6c and 3s.",
        "The count of cards is $\\boxed{3}$, so I play 9h takes 6c and 3s.",
        "**Move 1: lay 3c**\nBad.\n\n**Move 2: 9h takes 6c 3s**",
        "Let me list the options.\n\n1. lay 3c",
        "1. lay 3c\n   - The best so far.\n2. 9h takes 6c 3s",
        "\\boxed{2} or \\boxed{3}",
        '[{"move": 2, "score": 0.9},\n{"move": 1, "score": 0.1}]',
        'The last move was {"seat": 1, "card": "3c", "captured": []}. I need more time.',
        "I should reply like <answer>1</answer>. I think the capture is best",
        "Answer: 3 cards are on the table",
        "Final answer: 2?\nI cannot tell.",
        "If the answer is 2, then I lose a club.",
        "Final answer: 1 or 2",
        '{"move": true}',
        '{"a":' * 5000,
        "9" * 50_000,
        "final answer" + " " * 50_000 + "?",
    ],
    ids=lambda reply: reply[:30],
)
def test_no_move_is_guessed(reply):
    assert not isinstance(read_reply(reply, MOVES), Move)


def test_it_asks_again_and_then_forfeits():
    view, prompts, replies = (
        Game(Rules(capture="optional"), 1).view(),
        [],
        iter(["hmm", "2", "99", None]),
    )
    agent = agents.from_text(lambda prompt: prompts.append(prompt) or next(replies))
    assert agent.act(view, np.random.default_rng(0)) == view.legal_moves()[1]
    assert view.text() in prompts[0] and "'hmm', which names no move" in prompts[1]
    with pytest.raises(IllegalMove, match="names no move"):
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
    agent = agents.from_text(lambda prompt: prompts.append(prompt) or "2")
    advice = agents.advise(agent, view, np.random.default_rng(0))
    assert advice.ranking[0] == (view.legal_moves()[1], 1) and len(prompts) == 1
