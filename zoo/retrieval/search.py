"""For each task: how documents are cut into passages, and which of them a question is given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from zoo.documents import ParsedDocument, merged_paragraphs, paragraphs, read_string, sections
from zoo.retrieval.hops import MOST_READ, two_hops
from zoo.retrieval.index import DocumentIndex, in_reading_order
from zoo.retrieval.store import Hit
from zoo.tasks.base import Task
from zoo.tasks.conversation.records import CONVERSATION, MAX_STORY_CHARACTERS
from zoo.tasks.multihop.records import MAX_PARAGRAPHS, MULTIHOP
from zoo.tasks.rules.records import RULE_DIALOGUE, RULE_RETRIEVAL
from zoo.tasks.types import Passage, Query

_RERANKED = 12


class Found(NamedTuple):
    query: Query
    """As the model is to read it."""
    passages: list[Passage]
    shortlist: list[Hit]
    """The rules to choose from, for a model that looks them up."""


class Search:
    """Paragraphs, and those that two hops reach. A task from outside the package gets this too."""

    keeps_rules_whole = False

    def passages(self, document: ParsedDocument, name: str, title: str = "") -> Iterator[Passage]:
        return paragraphs(document, name, title)

    def split(self, whole: Passage) -> list[Passage]:
        """The passages of a text, which may itself be one page or one stretch of a document."""
        document = read_string(whole.original, whole.document)
        return [
            passage.model_copy(update={"start": whole.start + passage.start, "page": whole.page})
            for passage in self.passages(document, whole.document, whole.title)
        ]

    def can_read(self, passages: Sequence[Passage]) -> bool:
        """Whether the passages that come with a question are few enough to be read without a search."""
        return len(passages) <= MAX_PARAGRAPHS

    def find(self, query: Query, index: DocumentIndex) -> list[Passage]:
        return two_hops(query, index)

    def run(self, query: Query, index: DocumentIndex) -> Found:
        """The model reads the last turns as part of the question, so after a change of topic they are dropped."""
        if query.history and index.store.count(MOST_READ + 1) > MOST_READ and index.stands_alone(query):
            query = replace(query, history=())
        return Found(query, self.find(query, index), [])

    def run_in_training(self, query: Query, index: DocumentIndex) -> Found:
        return self.run(query, index)


class ConversationSearch(Search):
    whole_characters = 6_000
    _PASSAGES_READ = 3
    _MOST_READ_WHOLE = 100

    def passages(self, document: ParsedDocument, name: str, title: str = "") -> Iterator[Passage]:
        return merged_paragraphs(document, name, title, self.whole_characters)

    def can_read(self, passages: Sequence[Passage]) -> bool:
        return _joined_length(passages) <= MAX_STORY_CHARACTERS

    def find(self, query: Query, index: DocumentIndex, reranked: int = _RERANKED) -> list[Passage]:
        if index.store.count(self._MOST_READ_WHOLE + 1) <= self._MOST_READ_WHOLE:
            passages = in_reading_order(index.store.first())
            if _joined_length(passages) <= self.whole_characters:
                return passages
        chosen, size = list[Hit](), 0
        for hit in index.search(query, self._PASSAGES_READ, reranked):
            size += len(hit.passage.text)
            if size <= self.whole_characters or not chosen:
                chosen.append(hit)
        return in_reading_order(chosen)

    def run(self, query: Query, index: DocumentIndex) -> Found:
        """The model was trained on conversations, and does better with all of the history."""
        return Found(query, self.find(query, index), [])

    def run_in_training(self, query: Query, index: DocumentIndex) -> Found:
        """The reranker takes nearly all of a search's time, and training adds any evidence that was missed."""
        return Found(query, self.find(query, index, reranked=0), [])


class RuleSections(Search):
    """Gives a shortlist and no passages, because these models choose among rules with a retriever of their own."""

    keeps_rules_whole = True
    _SHORTLIST = 8

    def passages(self, document: ParsedDocument, name: str, title: str = "") -> Iterator[Passage]:
        return sections(document, name, title)

    def can_read(self, passages: Sequence[Passage]) -> bool:
        return True

    def find(self, query: Query, index: DocumentIndex) -> list[Passage]:
        return []

    def run(self, query: Query, index: DocumentIndex) -> Found:
        if index.store.count(self._SHORTLIST + 1) <= self._SHORTLIST:
            return Found(query, [], index.store.first())
        # The history is all about the rule in question, so it is never a change of topic.
        asked = [turn.question for turn in query.history]
        text = " ".join([*asked, query.scenario, query.question])
        return Found(query, [], index.search(text, self._SHORTLIST, _RERANKED))


def _joined_length(passages: Sequence[Passage]) -> int:
    return sum(len(passage.text) + 2 for passage in passages) - 2


_SEARCHES = {
    MULTIHOP: Search(),
    CONVERSATION: ConversationSearch(),
    RULE_DIALOGUE: RuleSections(),
    RULE_RETRIEVAL: RuleSections(),
}


def search_for(task: Task) -> Search:
    return _SEARCHES.get(task, Search())
