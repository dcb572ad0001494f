"""Reading the move out of a language model's reply.

Only what the reply gives as its answer counts. A move that its reasoning mentions is never taken,
and a reply that leaves any doubt is refused, since the model can then be asked again.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from osprey_env.core.one_game.move import Move
from osprey_env.core.players.answers import BadAnswer
from osprey_env.support.errors import OspreyError

_LONGEST = 20_000  # An answer is looked for in this many of a reply's last characters.
_THOUGHT = "think|thinking|thought|reasoning|analysis|scratchpad"
_KEYS = ("move", "answer", "final_answer", "action", "choice")

# The patterns below read text in lower case.
_CARD = r"(?:10|[1-9ajqkt])[cdhs♣♦♥♠]\ufe0f?(?!\w)"
_SPELT = rf"lay (?:the )?{_CARD}|{_CARD} (?:takes?|captures)(?:(?:[ ,+&]|and |the )+{_CARD})+"
_NUMBER = r"(?<![\w.-])\d{1,9}(?![\w♣♦♥♠]|[.,]\d)"
_NOUN = r"(?:(?:my|the) )?(?:final )?(?:answer|move|choice)"
_LEAD_IN = rf"(?:(?:{_NOUN}(?: is)?|option|number|i(?: will| ll)? (?:play|choose|pick))\b[: ]*)*+"
# An answer is a number, a move in words, or both.
_ANSWER = re.compile(rf"{_LEAD_IN}(?:({_NUMBER})(?:[ .:–—-]+({_SPELT}))?|({_SPELT}))")
_REMARK = re.compile(r"[^\w?]*$|\s*[^\w\s?]|\s(?:because|since|as|which|to)\b")
_WRAPPING = re.compile(r"\\[a-z]+\{|\\[()\[\] ,]|[{}$*_`\"'“”’\[\]#]|^\W*?\(|(?<=\d)\)|\)\W*$")

_AFTER_LABEL = r"(?: is\b|[*_ ]*:)[*_:\s]*+(?:```\w*\n\s*)?(.{1,200})"
_FINAL_LABEL = re.compile(rf"\bfinal (?:answer|move|choice){_AFTER_LABEL}")
_LABEL = re.compile(
    rf"(?:^[-#*_ ]*+|(?<=[.!?] )|\b(?:therefore|thus|hence|so),? ){_NOUN}{_AFTER_LABEL}", re.M
)
_ENCLOSURES = [
    re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\}){1,200})\}"),
    re.compile(r"<(?:answer|move|final|final_answer|action|choice)>([^<]{1,200})</\w+>"),
    re.compile(r"```\w*\n([^`]{1,200})```"),
]
_COUNTED = r" (?:more |other )?(?:card|point|club|diamond|heart|spade|coin|sweep|seven|ace)"
_SECOND_THOUGHTS = re.compile(
    r"\b(?:actually|wait|instead|correction|rather|however|but|hmm+|or)\b"
)
_LIST_AHEAD = re.compile(r"\b(?:options|moves|choices|candidates|each)\b[^.]*[.:]\W*$")


class _Answer(NamedTuple):
    """One place in a reply that may give its answer."""

    reading: Move | BadAnswer
    rest: str  # The reply goes on like this.
    is_final: bool = False  # It is labelled so, and then it overrules earlier answers.


def read_reply(reply: str, moves: Sequence[Move]) -> Move | BadAnswer:
    """The legal move that the reply gives, or what is wrong with it. Moves are numbered from 1."""
    text = _without_thoughts(reply[-10 * _LONGEST :].lower())[-_LONGEST:].strip()
    answers = [each for each in _answers_in(text, moves) if each.reading != "no move"]
    if not answers:
        return "no move"
    last = min(answers, key=lambda answer: (len(answer.rest), not answer.is_final))
    is_final = any(each.is_final and each.reading == last.reading for each in answers)
    others = [each.reading for each in answers if not is_final]
    others += [_spelt(words, moves) for words in re.findall(_SPELT, _plain(last.rest))]
    numbers = re.findall(rf"{_NUMBER}(?!{_COUNTED})", _plain(last.rest))
    others += [moves[int(each) - 1] for each in numbers if 1 <= int(each) <= len(moves)]
    is_sure = all(other == last.reading for other in others)
    return last.reading if is_sure and not _SECOND_THOUGHTS.search(last.rest) else "several moves"


def _without_thoughts(reply: str) -> str:
    """Drop the blocks of reasoning. A template may have opened one, or a limit cut one short."""
    kept, depth = [""], 0
    for place, piece in enumerate(re.split(rf"<(/?)(?:{_THOUGHT})>", reply)):
        if place % 2 == 0:
            kept += [piece] * (depth == 0)
        elif piece and not depth:
            kept.clear()
        else:
            depth += -1 if piece else 1
    return "\n".join(kept)


def _answers_in(text: str, moves: Sequence[Move]) -> Iterator[_Answer]:
    enclosed = list(_json_answers(text))
    for start, end, _ in enclosed:  # An object's other fields are reasoning.
        text = text[:start] + " " * (end - start - 1) + "~" + text[end:]
    enclosed += [(*found.span(), found[1]) for each in _ENCLOSURES for found in each.finditer(text)]
    for start, end, answer in enclosed:
        # In the middle of a sentence, and with more to come, it may only be an example.
        starts_its_line = not re.search(r"\w", text[:start].rpartition("\n")[2])
        if starts_its_line or not re.search(r"\w", text[end:]):
            yield _Answer(_reading(answer, moves)[0], text[end:])
    for label in (_FINAL_LABEL, _LABEL):
        for found in label.finditer(text):
            reading, remark = _reading(found[1], moves, allows_remark=True)
            yield _Answer(reading, remark + text[found.end() :], label is _FINAL_LABEL)
    yield _Answer(_last_line(text, moves), "")


def _last_line(text: str, moves: Sequence[Move]) -> Move | BadAnswer:
    """A reply that ends on a list of moves, or was cut short in one, has not chosen the last."""
    lines = [line for line in text.splitlines() if re.search(r"\w", line) and "```" not in line[:9]]
    *earlier, line = lines or [text]
    reading = _reading(line, moves)[0]
    if not earlier or not isinstance(reading, Move):
        return reading
    if _reading(earlier[-1], moves)[0] not in ("no move", reading):
        return "several moves"
    found = (_ANSWER.match(_plain(each)) for each in lines)
    *before, number = [int(each[1]) if each and each[1] and each[2] else 0 for each in found]
    listed = [0, *filter(None, before)]
    goes_on_listing = number == listed[-1] + 1 and (number > 1 or _LIST_AHEAD.search(earlier[-1]))
    return "no move" if goes_on_listing else reading


def _json_answers(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the answer of each JSON object."""
    end = 0
    for opening in re.finditer(r'\{\s*"', text):
        with contextlib.suppress(ValueError, RecursionError):
            if opening.start() >= end:
                found, end = json.JSONDecoder().raw_decode(text, opening.start())
                fields = {key.replace(" ", "_"): value for key, value in found.items()}
                answer = next((fields[key] for key in _KEYS if key in fields), fields)
                yield opening.start(), end, _as_text(answer)


def _as_text(answer: object) -> str:
    match answer:
        case {"card": str(card), "captured": [_, *_] as captured}:
            return f"{card} takes {' '.join(map(str, captured))}"
        case {"card": str(card)}:
            return f"lay {card}"
    return str(answer) if isinstance(answer, str | int) else ""


def _plain(text: str) -> str:
    return " ".join(_WRAPPING.sub(" ", text).split())


def _spelt(words: str, moves: Sequence[Move]) -> Move | BadAnswer:
    with contextlib.suppress(OspreyError):
        if (move := Move.parse(words)) in moves:
            return move
    return "illegal move"


def _reading(
    text: str, moves: Sequence[Move], *, allows_remark: bool = False
) -> tuple[Move | BadAnswer, str]:
    """Read `2`, `lay Jd` or `2. lay Jd`, in any of the usual wrappings. Return what follows too."""
    found = _ANSWER.match(plain := _plain(text))
    remark = plain[found.end() :] if found else ""
    if not found or not (_REMARK.match(remark) if allows_remark else not remark.strip(".! ")):
        return "no move", ""
    number, words = found[1], found[2] or found[3]
    spelt = _spelt(words, moves) if words else None
    if number is None or spelt == "illegal move":
        return spelt or "no move", remark
    if not 1 <= int(number) <= len(moves):
        return "illegal move", remark
    listed = moves[int(number) - 1]
    return listed if spelt in (None, listed) else "several moves", remark
