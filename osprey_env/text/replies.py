"""Reading the move out of a language model's reply.

A reply counts only if it ends with a labelled or enclosed answer, or is nothing but an answer. Any
other is refused, since the model can then be asked again.
"""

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
_DECORATION = re.compile(r"```(?:[a-z]+\n)?|\\[a-z]+\{|\\[()\[\] ,]|[{}()\[\]$*_`\"'“”’#\ufe0f]")
_LABEL = re.compile(r"\b(final )?(?:answer|move|choice)(?: is\b ?:?| ?:)")
# A label gives the answer only at the start of a line or a sentence, and after few other words.
_BEFORE_LABEL = re.compile(
    r"(?:^|[.!\n])[ -]*(?:(?:so|therefore|thus),? )?(?:(?:my|the) )?(?:best )?\Z"
)
_END_OF_CLAUSE = re.compile(r"[,;.\n]| (?:because|since|which|-) ")
_ANSWER = re.compile(r"(?:(?:move |option )?([0-9]{1,9})(?:$|[ .:–—-]+))?(.*)")


def read_reply(reply: str | None, moves: Sequence[Move]) -> Move | BadAnswer:
    """The move that the reply gives, or what is wrong with it. Moves are numbered from 1."""
    if not isinstance(reply, str | None):
        raise OspreyError(f"a reply must be a string, not {brief(reply)}")
    text = _without_thoughts((reply or "").lower())[-_LONGEST:]
    text = _ENCLOSED.sub(lambda found: f"\nanswer: {found[1] or found[3]}\n", _without_json(text))
    text = re.sub(r"[^\S\n]+", " ", _DECORATION.sub(" ", text)).strip()
    if not (labels := list(_LABEL.finditer(text))):
        return _reading(text, moves)
    *earlier, last = labels
    if not _BEFORE_LABEL.search(text[: last.start()]):
        return "no move"
    reading = _reading(text[last.end() :], moves)
    # A final answer overrules earlier ones that were not final. All the others must agree.
    for label in (each for each in earlier if each[1] or not last[1]):
        clause = _END_OF_CLAUSE.split(text[label.end() :].lstrip(), maxsplit=1)[0]
        if isinstance(reading, Move) and _reading(clause, moves) not in ("no move", reading):
            return "several moves"
    return reading


def _without_thoughts(reply: str) -> str:
    """Drop the blocks of reasoning. A template may have opened one, or a limit cut one short."""
    kept, depth = [""], 0
    for place, piece in enumerate(_THOUGHT.split(reply)):
        if place % 2 == 0:
            kept += [piece] * (depth == 0)
        elif piece and not depth:
            kept.clear()
        else:
            depth += -1 if piece else 1
    return "\n".join(kept)


def _without_json(text: str) -> str:
    """Put labelled answers in the place of a JSON object that ends the reply."""
    if not (opening := re.search(r'^ *\{\s*"', text, re.M)):
        return text
    try:
        fields = json.loads(text[opening.start() :].rstrip().removesuffix("```"))
    except (ValueError, RecursionError):
        return ""
    answers = [fields[key] for key in ("move", "answer") if key in fields] or [fields]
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
    number, words = found.groups()
    try:
        named = [Move.parse(words)] if words else []
    except OspreyError:
        return "no move"
    if (number and not 0 < int(number) <= len(moves)) or not set(named) <= set(moves):
        return "illegal move"
    named += [moves[int(number) - 1]] if number else []
    return named[0] if named[0] == named[-1] else "several moves"
