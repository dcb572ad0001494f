"""The reader takes what a reply gives as its final answer, and nothing else."""

import json

import pytest

from osprey_env import Move
from osprey_env.text.replies import read_reply

MOVES = [Move.parse(text) for text in ("lay 3c", "9h takes 6c 3s", "10s takes 7d 2h As")]
WRAPPINGS = [
    "{}",
    "  {}.\n",
    "**{}**",
    "`{}`",
    '"{}"',
    "({})",
    "```\n{}\n```",
    "Move:\n```text\n{}\n```\n",
    "[{}]",
    "After comparing them, my final answer is {}.<|im_end|>",
    "### Final Answer\n{}",
    "Hence, the correct answer is {}.",
    "Here is my final answer: {}",
    "Which is best? Step 4: Final answer: {}",
    "> ✅ Final answer: {} ✅",
    "<answer>Final answer: {}</answer>",
    "The final answer is $\\boxed{{{}}}$.",
    "It is close. So I play \\boxed{{{}}}",
    '{{"hand": ["9h"]}}\nI take.\nFinal answer: {}',
    '{{"final_answer": "{}"}}',
    "Final answer: N\nFinal answer: {}",
    "Best move: {}",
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
    "Answer: 1\nNo, wait.\nFinal answer: {}",
    "<answer>{}</answer>\n<reasoning>Move 1 is weak.</reasoning>",
    "Therefore, the answer is {}.",
    "- **Move:** {}",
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
        "Best move: 9h takes 6c 3s\n\nAlternative:\n10s takes 7d 2h As",
        "Best move: 9h takes 6c 3s, for the club.\nAlternative:\nMove: 10s takes 7d 2h As",
        "Move: 2\nAlternative move: 3",
        "Let me think.\n1. Clubs count.\n2. The table is full.\n3.",
        '{"card": "3c", "captures": ["6c", "3s"]}',
        '{"card": "3c", "captured": [], "captures": ["6c"]}',
        '{"card": "3c"}',
        '{"move": 1, "answer": 2}',
        "Final answer: 1\nFinal answer: 2",
        "Final answer: 1\nThat is wrong.",
        "I would not lay 3c.\n\n2",
        "I must not say Final answer: 2",
        "Final answer: N",
        "Final answer: 9h takes 6c 3s or 10s",
        "answer: " * 5000,
        "I choose 2. Avoid \\boxed{1}",
        "The final answer is not \\boxed{1}",
        "Option 2 is best. Do not play <move>1</move>",
        "Final answer: 2 (takes two cards)\n\\boxed{1}",
        "Final answer: 2 (best)\nFinal answer: 1",
        "Best move: 9h takes 6c 3s (wins two cards)\nOr else.\nMove: lay 3c",
        "Let me analyse each option.\n\n1. **Move:** lay 3c",
        "I choose 9h takes 6c 3s.\n\nAlternative:\nMove: lay 3c",
        "**Answer:**\n\n1.",
        "Move 1:",
        "**Move 1: lay 3c**",
        '{"move": 1, "final_answer": 2}',
        "Final answer: \\cancel{1}",
        "Final answer: 1" + "." * 19_000 + "x\nx",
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


def test_a_rank_that_stands_apart_from_its_suit_is_no_number():
    moves = [*map(Move.parse, ("3c takes 3s", "lay 4d", "lay 5d"))]
    assert read_reply("Final answer: 3 ♣ takes 3 ♠", moves) == moves[0]
    assert read_reply("Final answer: 3 ♣", moves) == "no move"


def test_a_number_and_words_must_agree():
    assert read_reply("Final answer: Move 2 (9h takes 6c 3s)", MOVES) == MOVES[1]
    assert read_reply("Final answer: 1 (9h takes 6c 3s)", MOVES) == "several moves"
    assert read_reply("Final answer: 9h takes 6c 3s (move 2)", MOVES) == MOVES[1]
    assert read_reply("Final answer: 9h takes 6c 3s (move 1)", MOVES) == "several moves"
