"""CoQA's official scores, overall and by domain."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from zoo.tasks.conversation.records import Conversation, TurnAnswer
from zoo.tasks.scoring import Averages, answer_words, overlap

_IN_DOMAIN = {
    "mctest": "children_stories",
    "gutenberg": "literature",
    "race": "mid-high_school",
    "cnn": "news",
    "wikipedia": "wikipedia",
}
_OUT_OF_DOMAIN = {"reddit": "reddit", "science": "science"}
_GROUPS = {
    source: ["", f"{side}_", f"{name}_"]
    for side, names in (("in_domain", _IN_DOMAIN), ("out_domain", _OUT_OF_DOMAIN))
    for source, name in names.items()
}


def turn_scores(predicted: str, references: Sequence[str]) -> dict[str, float]:
    """With several references: the mean, over each one left out, of the best score against the rest."""
    ours, theirs = answer_words(predicted), [answer_words(text) for text in references]
    against = {
        "f1": [overlap(ours, words).f1 if ours and words else float(ours == words) for words in theirs],
        "em": [float(ours == words) for words in theirs],
    }
    return {
        name: fmean(max(scores[:i] + scores[i + 1 :] or scores) for i in range(len(scores)))
        for name, scores in against.items()
    }


class CoqaMetric(Averages):
    def __init__(self) -> None:
        prefixes = dict.fromkeys(prefix for group in _GROUPS.values() for prefix in group)
        super().__init__([prefix + name for prefix in prefixes for name in ("f1", "em")])

    def update(self, record: Conversation, answers: Mapping[str, TurnAnswer]) -> None:
        for key, turn in zip(record.answer_ids(), record.turns[record.given :], strict=True):
            references = [turn.answer or "", *turn.other_answers]
            scores = turn_scores(answers[key].text, references) if key in answers else {"f1": 0.0, "em": 0.0}
            self.add(
                {prefix + name: value for prefix in _GROUPS.get(record.domain, [""]) for name, value in scores.items()}
            )
