"""A rule's logic as a tree, its value when some conditions are still unknown, and what to ask next."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

Kind = Literal["all", "any", "not", "condition"]
State = Literal["met", "failed", "open"]
Span = tuple[int, int]

OPPOSITE: dict[State, State] = {"met": "failed", "failed": "met", "open": "open"}


@dataclass(frozen=True)
class Node:
    kind: Kind
    text: str = ""
    """A group's lead-in, or a condition as a positive statement about "you"."""
    parts: tuple["Node", ...] = ()
    question: str = ""
    """How to ask about a condition."""
    span: Span = (0, 0)
    """Where a condition stands in the rule."""
    denied: bool = False
    """Whether the rule's words in `span` deny `text`, as "you do not own a car" does."""
    presumed: bool = False
    """A condition that is never asked, and counts only if the person's own words go against it."""
    guessed: bool = False
    """A list that says neither "and" nor "or", or a condition in which no verb was found."""

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def conditions(self) -> list["Node"]:
        return [node for node in self.walk() if node.kind == "condition"]


States = Mapping[str, State]
"""By the condition's text, so that one which a rule states twice is asked once. Those left out are open."""


def group(kind: Kind, parts: Iterable[Node | None], text: str = "", guessed: bool = False) -> Node | None:
    """All or any of `parts`, with no more levels than it needs."""
    kept: list[Node] = []
    for part in filter(None, parts):
        kept += part.parts if part.kind == kind and not (part.text or part.guessed or guessed) else [part]
    if len(kept) < 2:
        return kept[0] if kept else None
    return Node(kind, text, tuple(kept), guessed=guessed)


def negation(node: Node | None, text: str = "") -> Node | None:
    if node is None:
        return None
    return node.parts[0] if node.kind == "not" else Node("not", text, (node,))


def evaluate(node: Node, states: States) -> State:
    """Kleene's logic: a group is open only if its open conditions could still change it."""
    if node.kind == "condition":
        return states.get(node.text, "open")
    return combined(node.kind, [evaluate(part, states) for part in node.parts])


def combined(kind: Kind, parts: list[State]) -> State:
    if kind == "not":
        return OPPOSITE[parts[0]]
    decisive: State = "failed" if kind == "all" else "met"
    return decisive if decisive in parts else "open" if "open" in parts else OPPOSITE[decisive]


def still_matter(node: Node, states: States) -> list[Node]:
    """The open conditions that lie in no settled group, in the rule's order."""
    if evaluate(node, states) != "open":
        return []
    if node.kind == "condition":
        return [node]
    return [condition for part in node.parts for condition in still_matter(part, states)]


def without_presumed(node: Node, states: States) -> Node | None:
    """The tree without the presumed conditions that nothing has gone against."""
    if node.kind == "condition":
        return None if node.presumed and states.get(node.text) != "failed" else node
    parts = [kept for part in node.parts if (kept := without_presumed(part, states))]
    if node.kind == "not":
        return replace(node, parts=tuple(parts)) if parts else None
    return group(node.kind, parts, node.text, node.guessed)
