"""Cuts the text of a lone training question down to the part around its answer.

A search gives a question several passages. Reading them all costs far more than it teaches.
"""

from collections.abc import Sequence
from typing import Any

from zoo.models.sdnet.settings import SDNetSettings
from zoo.retrieval.step import RetrievalStep
from zoo.tasks.conversation.records import Conversation
from zoo.text.sentences import sentence_spans
from zoo.text.terms import rare_word_overlap
from zoo.text.variation import retyped, rng_of


class TrainingExcerpts(RetrievalStep):
    def __init__(self, settings: SDNetSettings) -> None:
        self.settings = settings

    def key(self) -> Any:
        return self.settings.model_dump(include={"excerpt_characters", "retype_questions"})

    def __call__(self, records: Sequence[Conversation], training: bool) -> Sequence[Conversation]:
        return [self._varied(record) for record in records] if training else records

    def _varied(self, record: Conversation) -> Conversation:
        if self.settings.excerpt_characters and len(record.asked) == 1:
            record = excerpt(record, self.settings.excerpt_characters)
        if self.settings.retype_questions:
            turns = [turn.model_copy(update={"question": retyped(turn.question)}) for turn in record.turns]
            record = record.model_copy(update={"turns": turns})
        return record


def excerpt(record: Conversation, most: int) -> Conversation:
    """Whole sentences on both sides of the rationale; or, with none, of the sentence that is most like the question."""
    turn, story = record.turns[-1], record.story
    rng = rng_of(record.id + turn.question)
    # The room varies, so that the amount of text says nothing about whether it holds an answer.
    room = int(rng.integers(most // 2, most + 1))
    sentences = [
        (offset + start, offset + end)
        for passage, offset in zip(record.passages, record.passage_starts(), strict=True)
        for start, end in sentence_spans(passage.text)
    ]
    # Without a rationale, nothing says which part of the text an answer rests on.
    if len(story) <= room or not sentences or (turn.references() and not turn.rationale):
        return record
    first, last = turn.rationale or _closest(story, sentences, turn.question)
    spare = max(0, room - (last - first))
    left = min(max(0, first - int(rng.integers(spare + 1))), len(story) - room, first)
    kept = [
        (start, end)
        for start, end in sentences
        if (start >= left and end <= left + room) or (start < last and end > first)
    ]
    start, end = min([first, *(span[0] for span in kept)]), max([last, *(span[1] for span in kept)])

    passages, skipped = [], None
    for passage, offset in zip(record.passages, record.passage_starts(), strict=True):
        if text := passage.text[max(0, start - offset) : max(0, end - offset)]:
            skipped = max(start, offset) if skipped is None else skipped
            passages.append(passage.model_copy(update={"text": text, "source": None, "edits": (), "sentences": ()}))
    rationale = turn.rationale and (first - (skipped or 0), last - (skipped or 0))
    turns = [*record.turns[:-1], turn.model_copy(update={"rationale": rationale})]
    return record.model_copy(update={"passages": passages, "turns": turns})


def _closest(story: str, sentences: list[tuple[int, int]], question: str) -> tuple[int, int]:
    scores = rare_word_overlap(question, [story[start:end] for start, end in sentences])
    return sentences[scores.index(max(scores))]
