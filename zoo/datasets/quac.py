"""QuAC: word F1, and how often a model does as well as people do, by question (`heq_q`) and by dialogue (`heq_d`)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import Field

from zoo.datasets.base import Answers, DataSet, as_json_lines
from zoo.datasets.scoring import leave_one_out, overlap
from zoo.datasets.squad2 import Span, SquadQuestion
from zoo.downloads import Download
from zoo.tasks.conversation.records import CONVERSATION, MAX_TURNS, UNKNOWN, Conversation, Turn
from zoo.tasks.types import Answer, Passage, Row
from zoo.text.normalising import answer_words

_HOST = "https://s3.amazonaws.com/my89public/quac/"
NO_ANSWER = "CANNOTANSWER"
# A question on which the people who answered it agree less than this is left out of the scores.
_LEAST_AGREEMENT = 0.4


class _Question(SquadQuestion):
    orig_answer: Span | None = None

    def turn(self, number: int, dialogue: str, story: str) -> Turn:
        """`orig_answer` is what was said in the dialogue, and so is the history of later turns."""
        official = None if self.answers is None else [span.text for span in self.answers]
        said = self.orig_answer or next(iter(self.answers or ()), None)
        is_span = said is not None and said.text != NO_ANSWER
        return Turn(
            number=number,
            id=self.id or f"{dialogue}_q#{number - 1}",
            question=self.question,
            answer=None if said is None else said.text if is_span else UNKNOWN,
            official_answers=official,
            rationale=said.place(story) if said and is_span else None,
        )


class _Dialogue(Row):
    id: str | None = None
    context: str
    qas: list[_Question] = Field(min_length=1, max_length=MAX_TURNS)


class _Article(Row):
    title: str = ""
    paragraphs: list[_Dialogue]


class _Prediction(Row):
    qid: list[str]
    best_span_str: list[str]


def _as_article(row: dict[str, Any]) -> dict[str, Any]:
    """The hub has a row for each dialogue, and a list for each field of its turns."""
    if "turn_ids" not in row:
        return row if "paragraphs" in row else {"paragraphs": [row]}
    try:
        said = zip(row["orig_answers"]["texts"], row["orig_answers"]["answer_starts"], strict=True)
        turns = zip(row["turn_ids"], row["questions"], row["answers"]["texts"], said, strict=True)
        qas = [
            {"id": key, "question": question, "answers": answers, "orig_answer": {"text": text, "answer_start": start}}
            for key, question, answers, (text, start) in turns
        ]
        dialogue = {"id": row["dialogue_id"], "context": row["context"], "qas": qas}
    except (KeyError, TypeError) as error:
        raise ValueError(f"not a whole row of the hub's QuAC: {error}") from error
    return {"title": row.get("wikipedia_page_title", ""), "paragraphs": [dialogue]}


def _references(turn: Turn) -> list[str]:
    """There is no answer if at least half of the people said so. Otherwise their refusals are dropped."""
    texts = turn.official_answers or turn.references() or [NO_ANSWER]
    spans = [text for text in texts if text != NO_ANSWER]
    return spans if 2 * len(spans) > len(texts) else [NO_ANSWER]


def _f1(predicted: str, gold: str) -> float:
    if gold == NO_ANSWER:
        return float(predicted == NO_ANSWER)
    return overlap(answer_words(predicted), answer_words(gold)).f1


def _human_f1(references: list[str]) -> float:
    """Each person's answer against the best of the others'."""
    if len(references) == 1:
        return 1.0
    others = [references[:i] + references[i + 1 :] for i in range(len(references))]
    return sum(max(_f1(own, text) for text in rest) for own, rest in zip(references, others, strict=True)) / len(others)


def _predicted(answer: Answer) -> str:
    return answer.text if answer.answered else NO_ANSWER


def _turn_f1(answer: Answer, references: list[str]) -> float:
    return leave_one_out([_f1(_predicted(answer), text) for text in references])


class QuAC(DataSet):
    name = "quac"
    credit = "QuAC (Choi et al. 2018), CC BY-SA 4.0"
    task = CONVERSATION
    downloads = {
        "train": [
            Download(f"{_HOST}train_v0.2.json", "ff5cca5a2e4b4d1cb5b5ced68b9fce88394ef6d93117426d6d4baafbcc05c56a")
        ],
        "dev": [Download(f"{_HOST}val_v0.2.json", "09e622916280ba04c9352acb1bc5bbe80f11a2598f6f34e934c51d9e6570f378")],
    }
    score_names = ("f1", "heq_q", "heq_d", "unfiltered_f1", "no_answer_accuracy")
    shown = ("f1", "heq_q", "heq_d")

    def recognises(self, row: dict[str, Any]) -> bool:
        paragraphs = row.get("paragraphs")
        first = paragraphs[0] if isinstance(paragraphs, list) and paragraphs else row
        return isinstance(first, dict) and str(first.get("context")).endswith(NO_ANSWER)

    def read(self, row: dict[str, Any], number: int) -> Iterator[Conversation]:
        article = _Article.model_validate(_as_article(row))
        for place, dialogue in enumerate(article.paragraphs, 1):
            name, story = dialogue.id or f"{number}-{place}", dialogue.context.removesuffix(f" {NO_ANSWER}")
            turns = [question.turn(turn, name, story) for turn, question in enumerate(dialogue.qas, 1)]
            yield Conversation(id=name, passages=[Passage(document=name, text=story, title=article.title)], turns=turns)

    def measure(self, record: Conversation, answers: Answers) -> Iterator[dict[str, float]]:
        matches_people = True
        for key, turn in zip(record.answer_ids(), record.asked, strict=True):
            references = _references(turn)
            human, f1 = _human_f1(references), _turn_f1(answers[key], references) if key in answers else 0.0
            scores = {"unfiltered_f1": f1}
            # A missing prediction counts against a model even where people disagree.
            if human >= _LEAST_AGREEMENT or key not in answers:
                scores |= {"f1": f1, "heq_q": key in answers and f1 >= human}
                scores |= {"no_answer_accuracy": f1} if references == [NO_ANSWER] else {}
                matches_people &= bool(scores["heq_q"])
            yield scores
        yield {"heq_d": matches_people}

    def quality(self, record: Conversation, answers: Answers) -> list[float]:
        return [_turn_f1(answers[record.answer_id(turn)], _references(turn)) for turn in record.asked]

    def write_predictions(self, records: Sequence[Conversation], answers: Answers) -> str:
        """The evaluator also wants dialogue acts, which our models do not predict: they are given as neither."""
        return as_json_lines(
            {
                "qid": keys,
                "best_span_str": [_predicted(answers[key]) for key in keys],
                "yesno": ["x"] * len(keys),
                "followup": ["m"] * len(keys),
            }
            for keys in (record.answer_ids() for record in records)
        )

    def read_predictions(self, row: dict[str, Any]) -> Iterable[Answer]:
        given = _Prediction.model_validate(row)
        return [Answer(id=key, text=text) for key, text in zip(given.qid, given.best_span_str, strict=True)]
