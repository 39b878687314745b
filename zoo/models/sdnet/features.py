"""Conversations to the network's inputs. A turn is built from earlier turns only."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.data.features import Features, Featuriser, Opaque, ints, unflatten
from zoo.layers.backbone import Backbone
from zoo.layers.common import Ragged, longs
from zoo.models.sdnet.cues import YesNoCues
from zoo.models.sdnet.jobs import EncoderJob, SharedJob, Story, apart_jobs, joint_job, shared_job
from zoo.models.sdnet.questions import Asked, compose
from zoo.models.sdnet.settings import SDNetSettings
from zoo.models.sdnet.word_tokens import WordTokens
from zoo.tasks.conversation.labels import SpanFinder
from zoo.tasks.conversation.records import SPECIAL_ANSWERS, Conversation, Turn
from zoo.text.glove import GloVe
from zoo.text.windows import check_question
from zoo.text.words import CASED, COLUMNS, END, ENTITY, LEMMA, LOWER, START, TAG, annotate

IGNORED = -100
MATCHES, MARKS = 3, 4
_NEAR_WORDS = 40
_WORDS_AT_ONCE, _WORD_PAIRS_AT_ONCE = 16_000, 32_000_000


class Inputs(NamedTuple):
    """Some turns of one story."""

    turns: list[int]
    asked: Opaque[list[Asked]]
    words: np.ndarray
    jobs: list[EncoderJob] | list[SharedJob]
    """Words in order: the passage's, then the questions'. If joint: a passage per turn, and any [CLS] last."""
    vectors: Tensor | WordTokens
    """GloVe vectors or token ids, for the passage's words and then the questions'."""
    tags: Tensor
    entities: Tensor
    frequency: Tensor
    sections: Tensor
    """Which passage each word is in."""
    matches: Tensor
    """(turns, words, features)."""
    cues: Tensor
    """(turns, features), or empty."""
    questions: Ragged
    markers: Tensor
    targets: Tensor
    """Each turn's place among the special answers followed by the spans, or IGNORED. Only in training."""
    rationales: Tensor
    """(turns, words): true on the words that a yes or a no rests on."""


def _rationale(turn: Turn, words: np.ndarray) -> np.ndarray:
    start, end = turn.rationale if turn.rationale and turn.special() in ("yes", "no") else (0, 0)
    return (words[:, START] < end) & (words[:, END] > start)


class SDNetFeaturiser(Featuriser[Conversation]):
    unusable_reason = "share no word with their passage; they still serve as history"

    def __init__(self, settings: SDNetSettings, encoder: Backbone, glove: GloVe | None) -> None:
        self.settings, self.tokenizer, self.glove = settings, encoder.tokenizer, glove
        self.length = min(settings.length, encoder.max_length)
        self.shares_passage = encoder.has_decoder
        self._last_story: tuple[str, np.ndarray] | None = None

    def key(self) -> Any:
        chosen = self.settings.model_dump(include={"annotator", "max_answer_words", "mark_answers", "joint", "history"})
        return [self.tokenizer.fingerprint, self.length, chosen]

    def prepare(self, records: Sequence[Conversation], training: bool) -> list[Features]:
        said = [text for record in records for turn in record.turns for text in (turn.question, turn.exchange().answer)]
        tables = iter(annotate(self.settings.annotator, said))
        stories = [record.story for record in records]
        rows = []
        for record, story, words, tokens in zip(
            records, stories, self._story_words(stories), self.tokenizer.with_offsets(stories), strict=True
        ):
            utterances = list(islice(tables, 2 * len(record.turns)))
            if self.settings.joint and not self.shares_passage:
                asked = self.tokenizer.ids([turn.question for turn in record.turns[record.given :]])
                check_question(record.id, self.tokenizer, max(map(len, asked)) + 4, self.length)
            lengths = [len(table) for table in utterances]
            turns = len(record.turns) - record.given
            row = {
                "words": words.ravel(),
                "tokens": ints(*tokens),
                "utterances": np.concatenate(utterances).ravel(),
                "lengths": ints(lengths),
                # The number of words whose states the encoder gives.
                "size": ints(
                    len(words) * (turns if self.settings.joint else 1)
                    + (self.settings.history + 1) * (sum(lengths) + 2 * turns)
                ),
            }
            rows.append(row | self._spans(record, story, words, training))
        return rows

    def _story_words(self, stories: list[str]) -> list[np.ndarray]:
        """A chat asks about one story again and again. An empty story gets one empty word."""
        if not (self._last_story and stories == [self._last_story[0]]):
            tables = [
                table if len(table) else np.zeros((1, COLUMNS), np.int64)
                for table in annotate(self.settings.annotator, stories)
            ]
            self._last_story = stories[-1], tables[-1]
            return tables
        return [self._last_story[1]]

    def _spans(self, record: Conversation, story: str, words: np.ndarray, training: bool) -> Features:
        if not (training or self.settings.mark_answers):
            return {}
        longest = self.settings.max_answer_words
        finder = SpanFinder(story, words[:, START], words[:, END], longest)
        told, targets = [], []
        for turn in record.turns:
            special = turn.special()
            # A mark is found from the answer's text alone, which is all that a live chat has.
            found = None if special else finder.find(turn.answer or "")
            told.append(found or (-1, -1))
            if found and training and turn.rationale:
                found = finder.find(turn.answer or "", turn.rationale)
            if found and record.passage_at(words[found[0], START])[1] == record.passage_at(words[found[1], START])[1]:
                targets.append(len(SPECIAL_ANSWERS) + found[0] * longest + found[1] - found[0])
            else:
                targets.append(SPECIAL_ANSWERS.index(special) if special else IGNORED)
        labels = {"targets": ints(targets), "unusable": ints(targets[record.given :].count(IGNORED))}
        return {"told": ints(told)} | (labels if training else {})

    def collate(
        self, records: Sequence[Conversation], features: Sequence[Features], rng: np.random.Generator | None
    ) -> list[list[Inputs]]:
        return [list(self._story_inputs(record, row)) for record, row in zip(records, features, strict=True)]

    def _story_inputs(self, record: Conversation, row: Features) -> Iterator[Inputs]:
        """A very long story goes through the network a few turns at a time."""
        story = Story.of(record, row)
        utterances = unflatten(row["utterances"].reshape(-1, COLUMNS), row["lengths"])
        length = len(story.words)
        turns_at_once = max(1, min(_WORDS_AT_ONCE // length, _WORD_PAIRS_AT_ONCE // length**2))
        for first in range(record.given, len(record.turns), turns_at_once):
            turns = list(range(first, min(first + turns_at_once, len(record.turns))))
            asked = [self._ask(record, utterances, turn) for turn in turns]
            # Utterances alternate: each turn's question, then its answer.
            questions = [utterances[2 * turn] for turn in turns]
            matches = [self._matches(story.words, item, row, own) for item, own in zip(asked, questions, strict=True)]
            yield Inputs(
                turns=turns,
                asked=Opaque(asked),
                words=story.words,
                jobs=self._jobs(record, story, asked),
                vectors=self._vectors(story, asked),
                tags=longs(story.words[:, TAG]),
                entities=longs(story.words[:, ENTITY]),
                frequency=torch.from_numpy(story.term_frequency()),
                sections=longs(story.sections),
                matches=torch.from_numpy(np.stack(matches)),
                cues=self._cues(record, story, asked, questions),
                questions=Ragged.of([len(item.words) for item in asked]),
                markers=longs(np.concatenate([item.markers for item in asked])),
                targets=longs(row["targets"][turns] if "targets" in row else []),
                rationales=torch.from_numpy(np.stack([_rationale(record.turns[turn], story.words) for turn in turns])),
            )

    def _cues(self, record: Conversation, story: Story, asked: list[Asked], questions: list[np.ndarray]) -> Tensor:
        if not self.settings.yes_no_cues:
            return torch.empty(0)
        last_answers = [record.turns[item.turn - 1].special() if item.depth else None for item in asked]
        return torch.from_numpy(np.array(list(map(YesNoCues(story.words), questions, last_answers)), np.float32))

    def _ask(self, record: Conversation, utterances: list[np.ndarray], turn: int) -> Asked:
        """When it shares a window with the passage, a long history loses its oldest turns."""
        for depth in range(min(turn, self.settings.history), -1, -1):
            asked = compose(self.tokenizer, record.turns, utterances, turn, depth, self.settings.question_first)
            if not self.settings.joint or len(asked.ids) <= self.length // 2:
                break
        return asked

    def _vectors(self, story: Story, asked: list[Asked]) -> Tensor | WordTokens:
        texts: list[Story | Asked] = [story, *asked]
        if self.glove is None:
            return WordTokens.joined([text.word_tokens.through(text.ids) for text in texts])
        words = np.concatenate([text.words for text in texts])
        return torch.from_numpy(self.glove.vectors(words[:, CASED], words[:, LOWER]))

    def _jobs(self, record: Conversation, story: Story, asked: list[Asked]) -> list[EncoderJob] | list[SharedJob]:
        if not (self.settings.joint and self.settings.contextual):
            return apart_jobs(self.tokenizer, story, asked, self.length)
        if not self.shares_passage:
            return [joint_job(self.tokenizer, story, asked, self.length)]
        headings = [passage.heading_path() for passage in record.passages]
        return [shared_job(self.tokenizer, story, headings, asked, self.length)]

    def _matches(self, words: np.ndarray, asked: Asked, row: Features, current: np.ndarray) -> np.ndarray:
        columns = [(words[:, kind, None] == asked.words[:, kind]).any(1) for kind in (CASED, LOWER, LEMMA)]
        if self.settings.mark_answers:
            places = np.arange(len(words))
            spans = [span for span in row["told"].reshape(-1, 2)[asked.turn - asked.depth : asked.turn] if span[0] >= 0]
            inside = [(first <= places) & (places <= last) for first, last in spans] or [places < 0]
            offset = places - spans[-1][1] if spans else places * 0
            nearness = np.sign(offset) * np.exp(-np.abs(offset) / _NEAR_WORDS)
            columns += [inside[-1], np.any(inside, 0), nearness, (words[:, LEMMA, None] == current[:, LEMMA]).any(1)]
        return np.stack(columns, 1).astype(np.float32)
