"""Prints scores and answers."""

import json
import os
import re
import sys

from zoo.tasks.types import Answer

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")


def one_line(text: str) -> str:
    """A document's control characters would be commands to the terminal."""
    return re.sub(r"\s+", " ", _CONTROL.sub("\ufffd", text))


def show_json(text: str) -> None:
    """Where the output is not UTF-8, as on Windows, other characters are escaped, which JSON reads back the same."""
    if "utf" not in (sys.stdout.encoding or "utf-8").lower():
        text = re.sub(r"[^\x00-\x7f]+", lambda match: json.dumps(match[0])[1:-1], text)
    print(text, end="")


def show_scores(scores: dict[str, float], as_json: bool) -> None:
    if as_json:
        print(json.dumps(scores))
        return
    width = max(map(len, scores), default=0)
    for name, value in scores.items():
        print(f"{one_line(name):<{width}}  {value:6.2f}")


def show_answer(answer: Answer) -> None:
    bright, plain = ("\x1b[1;7m", "\x1b[0m") if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else ("[", "]")
    text = one_line(answer.text)
    if answer.answered:
        print(f"Answer: {text}  (score {answer.score:.2f})")
    elif answer.no_answer():
        print(one_line(answer.no_answer()))
    else:
        print("No answer found." + (f" Best guess: {text}  (score {answer.score:.2f})" if text else ""))
    for item in answer.evidence:
        before, found, after = map(one_line, item.around(answer.text))
        print(f"  {one_line(item.place())}: {before}{found and bright + found + plain}{after}")
    for other in answer.alternatives:
        place = f", in {one_line(other.evidence[0].place())}" if other.evidence else ""
        print(f"  Or: {one_line(other.text)}  (score {other.score:.2f}){place}")
    for note in answer.notes():
        indent = " " * (len(note) - len(note.lstrip(" ")))
        print(f"  {indent}{one_line(note.lstrip(' '))}")
