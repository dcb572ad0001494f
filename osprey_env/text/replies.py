"""Reading the move out of a language model's reply.

A reply counts only if it ends with a labelled or enclosed answer, or is nothing but an answer. Any
other is refused, since the model can then be asked again.
"""

import itertools
import json
import re
from collections.abc import Sequence

from osprey_env.core.one_game.move import Move
from osprey_env.core.players.answers import BadAnswer
from osprey_env.support.errors import OspreyError, brief

_LONGEST = 20_000  # An answer is looked for in this many of a reply's last characters.

# These patterns read text in lower case.
_THOUGHT = re.compile(r"<(/?)(?:think|thinking|thought|reasoning|analysis|scratchpad)>")
_ENCLOSED = re.compile(
    r"\\boxed\{((?:[^{}]|\{[^{}]*\}){1,200})\}|<(answer|move|action)>([^<]{1,200})</\2>"
)
_DECORATION = re.compile(
    r"```(?:[a-z]+\n)?|\\(?:text|math)[a-z]*\{|\\[()\[\] ,]|[{}()\[\]$*_`\"'“”’#>✅\ufe0f]"
    r"|<\|\w+\|>|</s>"
)
_MARK = "\0"  # It takes the place of an enclosure's opening.
_LABEL = re.compile(
    rf"\b(final) (?:answer|move|choice)\b(?: is\b)? ?:?"
    rf"|\b(?:answer|move|choice)(?: is\b ?:?| ?:)|{_MARK}"
)
# A label gives the answer only at the start of a sentence, or after these words.
_LEAD_IN = (
    r"(?:[ ,-]|\b(?:so|therefore|thus|hence|here is|i (?:will )?(?:play|choose))\b:?"
    rf"|\b(?:my|the|best|correct)\b|(?:final )?(?:answer|move|choice)(?: is)? ?:?\s*|{_MARK})*+\Z"
)
_BEFORE_FINAL = re.compile(rf"(?:^|[.!?:,\n]){_LEAD_IN}")
# An item of a list, or the line under a heading such as `Alternative:`, may be only an option.
_BEFORE_OTHER = re.compile(rf"(?:^|(?<![0-9])[.!?]|(?<![:\n])\n+){_LEAD_IN}")
_NUMBER = r"(?:move |option )?([0-9]{1,9})"
_ANSWER = re.compile(rf"(?:{_NUMBER}(?:$|[ .,–—-]++))?(.{{0,200}}?)(?: move ([0-9]{{1,9}}))?")
_NAMES_A_MOVE = re.compile(r"[0-9]|\b[ajqk] ?[cdhs♣♦♥♠]\b")


def read_reply(reply: str | None, moves: Sequence[Move]) -> Move | BadAnswer:
    """The move that the reply gives, or what is wrong with it. Moves are numbered from 1."""
    if not isinstance(reply, str | None):
        raise OspreyError(f"a reply must be a string, not {brief(reply)}")
    text = _without_json(_without_thoughts((reply or "").lower())[-_LONGEST:])
    text = _ENCLOSED.sub(lambda found: f"{_MARK}{(found[1] or found[3]).strip()}\n", text)
    lines = (" ".join(line.split()) for line in _DECORATION.sub(" ", text).split("\n"))
    text = "\n".join(filter(None, lines))
    if not (labels := list(_LABEL.finditer(text))):
        return _reading(text, moves)
    last = labels[-1]
    before, answer = _BEFORE_FINAL if last[1] else _BEFORE_OTHER, text[last.end() :]
    starts_a_list = answer == "\n1."
    if starts_a_list or not before.search(text, max(last.start() - 100, 0), last.start()):
        return "no move"
    reading = _reading(answer, moves)
    # A final answer overrules earlier ones that were not final. All the others must agree.
    for label, following in itertools.pairwise(labels):
        line = text[label.end() : following.start()].strip().partition("\n")[0]
        counts = (label[1] or not last[1]) and _NAMES_A_MOVE.search(line)
        if counts and isinstance(reading, Move) and _reading(line, moves) != reading:
            return "several moves"
    return reading


def _without_thoughts(reply: str) -> str:
    """Drop the blocks of reasoning. A template may have opened one, or a limit cut one short."""
    first, *rest = _THOUGHT.split(reply)
    kept, depth = [first], 0
    for slash, text in zip(rest[::2], rest[1::2], strict=True):
        if slash and not depth:
            kept.clear()
        else:
            depth += -1 if slash else 1
        if not depth:
            kept.append(text)
    return "\n".join(kept)


def _without_json(text: str) -> str:
    """Put labelled answers in the place of a JSON object that ends the reply."""
    if not (opening := re.search(r'^ *\{\s*"', text, re.M)):
        return text
    try:
        fields = json.loads(text[opening.start() :].rstrip().removesuffix("```"))
    except (ValueError, RecursionError):
        return text
    answers = [fields[key] for key in ("move", "answer", "final_answer") if key in fields] or [
        fields
    ]
    return text[: opening.start()] + "".join(f"\nanswer: {_in_words(each)}" for each in answers)


def _in_words(answer: object) -> str:
    match answer:
        case {"card": str(card), "captured": list(captured), **others} if not others:
            return f"{card} takes {' '.join(map(str, captured))}" if captured else f"lay {card}"
    return str(answer) if isinstance(answer, str | int) else "none"


def _reading(text: str, moves: Sequence[Move]) -> Move | BadAnswer:
    """Read a text that is only a number, a move in words, or both."""
    line = re.sub(r" (?=[♣♦♥♠])", "", text.strip(" \n.!"))
    if not (found := _ANSWER.fullmatch(line)) or not line:
        return "no move"
    words, numbers = found[2], [int(each) for each in (found[1], found[3]) if each]
    try:
        named = [Move.parse(words)] if words else []
    except OspreyError:
        return "no move"
    if not all(0 < each <= len(moves) for each in numbers) or not set(named) <= set(moves):
        return "illegal move"
    named += [moves[each - 1] for each in numbers]
    return named[0] if len(set(named)) == 1 else "several moves"
