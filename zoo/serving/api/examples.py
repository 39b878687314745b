"""Makes up a first question about some documents, from a sentence whose shape shows what it answers."""

import re
from collections.abc import Iterator, Sequence

from zoo.tasks.base import Task
from zoo.tasks.rules.records import RULE_DIALOGUE
from zoo.tasks.types import Passage

_LONGEST_TITLE = 80
_PERMISSION = re.compile(r"\bYou (can|may|could) (?!not\b)([^.:;,\n]{3,60}?) (?:if|when|unless|provided|as long as)\b")
_DEFINITION = re.compile(r"(?:^|\. )([A-Z]\w+(?: [A-Z]\w+){0,3}) (is|was) an? ", re.MULTILINE)
_PRONOUNS = {"He", "Here", "It", "She", "That", "There", "This", "What"}
_FIRST_PERSON = {"you": "me", "your": "my", "yours": "mine", "yourself": "myself", "you're": "I'm", "you’re": "I’m"}
_NUMBERING = re.compile(r"^[\d.]+\s+")


def question_about(passages: Sequence[Passage], task: Task) -> str | None:
    questions = _about_rules(passages) if task is RULE_DIALOGUE else _about_facts(passages)
    return next(questions, None)


def _about_rules(passages: Sequence[Passage]) -> Iterator[str]:
    for passage in passages:
        if match := _PERMISSION.search(passage.text):
            words = [_FIRST_PERSON.get(word, word) for word in match[2].split()]
            yield f"{match[1].title()} I {' '.join(words)}?"
    for title in _titles(passages):
        yield title if title.endswith("?") else f"Does “{title}” apply to me?"


def _about_facts(passages: Sequence[Passage]) -> Iterator[str]:
    yield from (title for title in _titles(passages) if title.endswith("?"))
    for passage in passages:
        for subject, verb in _DEFINITION.findall(passage.text):
            if subject not in _PRONOUNS:
                yield f"What {verb} {subject}?"
    for title in _titles(passages):
        yield f"What is “{title}” about?"


def _titles(passages: Sequence[Passage]) -> list[str]:
    return [_NUMBERING.sub("", item.title) for item in passages if 0 < len(item.title) <= _LONGEST_TITLE]
