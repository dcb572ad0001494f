"""Reading the move out of a language model's reply.

Only what the reply gives as its answer counts. A move that its reasoning mentions is never taken.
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
_LABEL = r"(?:(?:my|the) )?(?:final )?(?:answer|move|choice)"
# In each of these, the group holds an answer that the reply has marked as one.
_MARKED = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        r"\\boxed\{((?:[^{}]|\{[^{}]*\}){1,200})\}",
        r"<(?:answer|move|final|final_answer|action|choice)>([^<]{1,200})</\w+>",
        r"\bfinal (?:answer|move|choice)(?: is\b|[*_ ]*:)[*_:\s]*+(?:```\w*\n)?(.{1,200})",
        rf"(?:^[#*_ ]*+|(?<=[.!?] )){_LABEL}(?: is\b|[*_ ]*:)[*_:\s]*+(?:```\w*\n)?(.{{1,200}})",
    )
]
_WRAPPING = re.compile(r"\\[a-z]+\{|\\[()\[\] ,]|[{}$*_`\"'“”\[\]()#]")
_LEAD_IN = re.compile(rf"(?:{_LABEL}|option|number|i (?:will |ll )?(?:play|choose|pick))\b[: ]*")
_NUMBERED = re.compile(r"(\d{1,9})(?:(?:\s*[.:-]\s*|\s+)([^\d\s].*|\d+[^\d\s].*))?")


class _Answer(NamedTuple):
    end: int  # The reply goes on from this place.
    reading: Move | BadAnswer


def read_reply(reply: str, moves: Sequence[Move]) -> Move | BadAnswer:
    """The legal move that the reply gives, or what is wrong with it. Moves are numbered from 1."""
    text = _without_thoughts(reply)[-_LONGEST:].strip()
    answers = [each for each in _answers_in(text, moves) if each.reading != "no move"]
    if not answers:
        return "no move"
    end, reading = max(answers, key=lambda answer: answer.end)
    rest = text[end:].lower()
    if not re.search(r"\w", rest):
        return reading
    # The reply goes on after its answer, so it must not show any sign of changing its mind.
    numbers = re.findall(r"\b(?:move|option|number|answer)\W+(\d{1,9})\b", rest)
    others = [_reading(number, moves) for number in numbers] + [each.reading for each in answers]
    others += [move for move in moves if str(move).lower() in rest]
    return reading if all(other == reading for other in others) else "several moves"


def _without_thoughts(reply: str) -> str:
    """Drop all up to the last end of a block of reasoning, and any block that never ends."""
    after = re.split(rf"(?i)</(?:{_THOUGHT})>", reply)[-1]
    return re.split(rf"(?i)<(?:{_THOUGHT})>", after)[0]


def _answers_in(text: str, moves: Sequence[Move]) -> Iterator[_Answer]:
    for start, end, answer in list(_json_answers(text)):
        yield _Answer(end, _reading(answer, moves))
        text = text[:start] + "~" * (end - start) + text[end:]  # Its other fields are reasoning.
    for pattern in _MARKED:
        for found in pattern.finditer(text):
            yield _Answer(found.end(), _reading(found[1], moves))
    lines = [
        line for line in text.splitlines() if line.strip() and not re.fullmatch(r"```\w*", line)
    ]
    *earlier, last = [_reading(line, moves) for line in lines[-2:]] or ["no move"]
    # A reply that ends on a list of moves has not chosen the last of them.
    is_list = last != "no move" and earlier not in ([], ["no move"], [last])
    is_item = len(lines) > 1 and _is_item(lines[-1]) and any(map(_is_item, lines[:-1]))
    is_cut_short = is_item and not re.search(r"(?i)\b(?:answer|choose|play|pick|best)", lines[-2])
    yield _Answer(len(text), "several moves" if is_list else "no move" if is_cut_short else last)


def _is_item(line: str) -> bool:
    return bool(re.match(r"\W*\d+[.)]\s|\s*[-*•]\s", line))


def _json_answers(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the answer of each JSON object that has one."""
    end = 0
    for opening in re.finditer(r'\{\s*"', text):
        with contextlib.suppress(ValueError, RecursionError):
            if opening.start() >= end:
                found, end = json.JSONDecoder().raw_decode(text, opening.start())
                fields = {key.lower().replace(" ", "_"): value for key, value in found.items()}
                answer = next((fields[key] for key in _KEYS if key in fields), fields)
                yield opening.start(), end, _as_text(answer)


def _as_text(answer: object) -> str:
    match answer:
        case {"card": str(card), "captured": [_, *_] as captured}:
            return f"{card} takes {' '.join(map(str, captured))}"
        case {"card": str(card)}:
            return f"lay {card}"
    return str(answer) if isinstance(answer, str | int) else ""


def _reading(answer: str, moves: Sequence[Move]) -> Move | BadAnswer:
    """Read `2`, `lay Jd` or `2. lay Jd`, in any of the usual wrappings, and with nothing else."""
    plain = " ".join(_WRAPPING.sub(" ", answer.lower()).split()).rstrip(".! ")
    while lead_in := _LEAD_IN.match(plain):
        plain = plain[lead_in.end() :]
    numbered = _NUMBERED.fullmatch(plain)
    number, words = numbered.groups() if numbered else (None, plain)
    try:
        spelt = None if words is None else Move.parse(words)
    except OspreyError:
        return "no move"
    listed = moves[int(number) - 1] if number and 1 <= int(number) <= len(moves) else None
    if number and spelt and listed != spelt:
        return "several moves" if spelt in moves else "illegal move"
    move = spelt or listed
    return move if move and move in moves else "illegal move"
