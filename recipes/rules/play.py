"""Plays scripted dialogues against a model: python -m recipes.rules.play MODEL FOLDER...

A folder holds `rules.md` and `cases.jsonl`. A follow-up question gets the first unused reply whose key it holds.
"""

import json
import sys
from pathlib import Path
from typing import Any

import zoo


def play(chat: Any, case: dict[str, Any]) -> str:
    """How the dialogue ends: yes, no, inquire if it stays undecided, or none if it is declined at once."""
    replies, answer = dict(case["replies"]), chat.ask(case["message"])
    while answer.decision == "inquire" and (key := next((key for key in replies if key in answer.text.lower()), None)):
        answer = chat.ask(replies.pop(key))
    return answer.decision if answer.answered else "inquire" if len(chat.history) > 1 else "none"


def score(reader: Any, folder: Path) -> str:
    """Prints each miss."""
    rules = reader.index(folder / "rules.md")
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text("utf-8").splitlines()]
    right = false_yeses = 0
    for case in cases:
        ending = play(chat := reader.chat(rules), case)
        right += ending == case["decision"]
        false_yeses += ending == "yes" != case["decision"]
        if ending != case["decision"]:
            said = " ".join(f"<{text}> {answer.text}" for text, answer in chat.history)
            print(f"{case['decision']} expected, got {ending}: {said}")
    return f"{folder}: {right} of {len(cases)} right, {false_yeses} false yeses"


if __name__ == "__main__":
    model = zoo.load(sys.argv[1])
    for name in sys.argv[2:]:
        print(score(model, Path(name)))
