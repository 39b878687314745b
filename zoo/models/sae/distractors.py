"""Chooses the paragraphs that each of SAE's stages trains on."""

from zoo.models.sae.settings import SAESettings
from zoo.tasks.multihop.records import MultihopQuestion
from zoo.text.terms import rare_word_overlap
from zoo.text.tokenizer import occurrences
from zoo.text.variation import rng_of

_READ_WITHOUT_GOLD = 2
_MOST_READ = 4


def hardest_first(record: MultihopQuestion) -> list[int]:
    """The paragraphs that are not gold, by how many of the question's rarer words they hold."""
    texts = [f"{paragraph.heading_path()} {paragraph.text}" for paragraph in record.paragraphs]
    scores = rare_word_overlap(record.question, texts)
    return sorted(set(range(len(texts))) - set(record.gold()), key=lambda index: (-scores[index], index))


def ranked_in_training(record: MultihopQuestion, settings: SAESettings) -> list[int]:
    """The easy distractors teach the ranker little, and cost as much as the hard ones."""
    if settings.ranker_pool is None or len(record.paragraphs) <= settings.ranker_pool:
        return list(range(len(record.paragraphs)))
    gold = record.gold()
    return sorted(gold + hardest_first(record)[: max(0, settings.ranker_pool - len(gold))])


def read_in_training(record: MultihopQuestion, settings: SAESettings) -> list[int]:
    """The gold paragraphs. An unanswerable question teaches that none of the sentences that it reads is support."""
    chosen = record.gold()
    if not settings.distractor_characters:
        return chosen if record.answerable else list(range(min(_READ_WITHOUT_GOLD, len(record.paragraphs))))
    if record.answerable and not chosen:
        return []
    # The room varies, so that the amount of text says nothing about whether it holds an answer.
    room = rng_of(record.id + record.question).integers(settings.distractor_characters)
    room -= sum(len(record.paragraphs[index].text) for index in chosen)
    for index in hardest_first(record):
        text = record.paragraphs[index].text
        if chosen and (len(text) > room or len(chosen) >= _MOST_READ):
            break
        # A paragraph that holds the answer may well support it, whatever the labels say.
        if record.decision() or not occurrences(text, record.answer or ""):
            chosen.append(index)
            room -= len(text)
    return sorted(chosen)
