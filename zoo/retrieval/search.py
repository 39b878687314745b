"""For each task: how documents are cut into passages, and which of them a question is given."""

from collections.abc import Iterator, Sequence

from zoo.documents import ParsedDocument, merged_paragraphs, paragraphs, read_string, sections
from zoo.retrieval.hops import two_hops
from zoo.retrieval.index import PassageIndex
from zoo.retrieval.retrievers import best_first
from zoo.tasks.base import Task
from zoo.tasks.conversation.records import CONVERSATION, MAX_STORY_CHARACTERS
from zoo.tasks.multihop.records import MAX_PARAGRAPHS, MULTIHOP
from zoo.tasks.rules.records import RULE_DIALOGUE, RULE_RETRIEVAL
from zoo.tasks.types import Passage, Query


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

    def find(self, query: Query, index: PassageIndex) -> list[Passage]:
        return two_hops(query.in_context(turns=1), index)


class ConversationSearch(Search):
    whole_characters = 6_000
    _PASSAGES_READ = 3

    def passages(self, document: ParsedDocument, name: str, title: str = "") -> Iterator[Passage]:
        return merged_paragraphs(document, name, title, self.whole_characters)

    def can_read(self, passages: Sequence[Passage]) -> bool:
        return _joined_length(passages) <= MAX_STORY_CHARACTERS

    def find(self, query: Query, index: PassageIndex) -> list[Passage]:
        """A follow-up names little by itself, so the last turns and the scenario join the search at half weight."""
        if len(index.passages) <= 100 and _joined_length(index.passages) <= self.whole_characters:
            return index.passages
        context = " ".join([query.scenario, *(f"{turn.question} {turn.answer}" for turn in query.history[-2:])])
        chosen, size = [], 0
        for number in best_first(index.scores(query.question) + index.scores(context) / 2, self._PASSAGES_READ):
            size += len(index.passages[number].text)
            if size <= self.whole_characters:
                chosen.append(number)
        return [index.passages[number] for number in sorted(chosen)]


class RuleSections(Search):
    """Gives no passages, because these models have a retriever of their own."""

    keeps_rules_whole = True

    def passages(self, document: ParsedDocument, name: str, title: str = "") -> Iterator[Passage]:
        return sections(document, name, title)

    def can_read(self, passages: Sequence[Passage]) -> bool:
        return True

    def find(self, query: Query, index: PassageIndex) -> list[Passage]:
        return []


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
