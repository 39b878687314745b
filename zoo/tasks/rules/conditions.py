"""Reads the words after an "if" or a "must" as a tree: clauses joined by "and", "or" and "unless", and lists."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from zoo.tasks.rules.clauses import RELATIVES, Clause, parsed
from zoo.tasks.rules.english import (
    ADVERBS,
    ASKER,
    AUXILIARIES,
    BE,
    DETERMINERS,
    PEOPLE,
    PREPOSITIONS,
    PRONOUNS,
    VERBS,
    base_form,
    is_participle,
    is_plural,
    one_of,
    spelled_out,
)
from zoo.tasks.rules.logic import Kind, Node, Span, group, negation
from zoo.tasks.rules.outline import Line
from zoo.text.sentences import sentence_spans, word_set

EXCEPTION = re.compile(r"[,;( ]+(?:but |and )?(?:unless|except (?:if|when|where)|but not (?:if|when|where))\b:?", re.I)

_SEPARATOR = re.compile(
    r"(?P<mark>[,;])?\s+(?P<word>and/or|and|or|nor|but|provided(?: that)?|(?:as|so) long as)(?:\s+|(?=:))"
    r"(?P<opener>(?:only )?if\s+|whose\s+|who\s+|that\s+)?|[,;]\s+|\s+(?P<implied>who\s+|(?=aged |over \d|under \d))"
)
_ASIDE = re.compile(
    r"\s[-–—]\s|,? (?:for example|such as|e\.g\.|including|even if|even though|regardless|whether)\b|, which\b"
)
_BRACKETS = re.compile(r"\([^()]*\)")
_EDGES = re.compile(r"^(?:[\s,;:]|(?:(?:either|both)(?! of)|if|that(?= you)|and|or)\b)*", re.IGNORECASE)
_ENDING = re.compile(r"(?:[\s,;:.!]|\b(?:and/or|and|or)\b)*$", re.IGNORECASE)
_END_OF_A_LIMIT = re.compile(
    r"(?:(?:over|under|above|below|more|less|fewer|older|younger|later|earlier|longer|higher|lower|greater|up)\b"
    r"(?! than| to| the age| [£$€]?\d)|a half|equal\b|before\b|after\b|\d+\W*$)"
)
_DESCRIBES = word_set(
    "a an over under aged at in on not no more less older younger between able unable pregnant blind deaf ill sick"
    " single homeless resident dead alive present absent eligible responsible full-time part-time valid new free"
    " faulty empty unfit unwell dangerous"
)
# A lead-in's own words for how many items are needed, and whatever else only points at the list.
_QUANTIFIER = re.compile(
    r"\b(?:(?P<count>all|both|each|every|any(?: one| 1)?|either|(?:at least )?(?:one|1)(?: or more)?|none|neither"
    r"|(?:at least |any )?(?:two|three|2|3)(?: or more)?)\b(?: of)?\s*)?"
    r"(?:(?:the following|the below|these|those|the(?= \w+ below))\b.*|(?(count)(?:apply|applies|are true)?\W*$|(?!)))",
    re.IGNORECASE | re.DOTALL,
)
_ONLY_POINTS = re.compile(r"\b(?:meets?|satisfy|satisf(?:ies|ied)|fulfill?s?|comply with)\b|\bdo$")
_RECEIVES = re.compile(r"\b(?:get(?:s|ting)?|receiv\w+|claim(?:s|ing)?|in|on|from|for|of|to|as|take|includes?)$")
_NUMBERS = {"two": 2, "2": 2, "three": 3, "3": 3}
_MOST_COUNTED = 6
# How loosely a separator binds: what follows it has its own "if", subject, verb, or none of them.
_OWN_IF, _OWN_SUBJECT, _OWN_VERB, _OWN_COMPLEMENT = range(4)


class _Piece(NamedTuple):
    span: Span
    stem: str
    """The words that it shares with what came before: "you" for the last piece of "you rent and are 65"."""
    joiner: str = ""
    """What joins it to the piece before: "and", "or", or nothing but a comma."""
    level: int = _OWN_IF
    after_comma: bool = False


@dataclass(frozen=True)
class ConditionReader:
    text: str
    they_is_you: bool = False
    """Whether the rule speaks of the person who asks as "they"."""
    usual_kind: Kind = "all"
    """How to read a list of clauses that says neither "and" nor "or"."""
    agrees_with: str = ""
    """A subject that stands in for the rule's own, so that its verbs must be made to agree."""

    def read(self, span: Span, stem: str = "", items: Sequence[Line] = ()) -> Node | None:
        """`stem` is put before the words of `span`, and `items` is the list that they lead into."""
        start, end = span
        if exception := EXCEPTION.search(self.text, start, end):
            rule = self._joined((start, exception.start()), stem, ())
            excepted = replace(self, usual_kind="any")._joined((exception.end(), end), "", items)
            return group("all", [rule, negation(excepted, "unless")])
        return self._joined(span, stem, items)

    def _joined(self, span: Span, stem: str, items: Sequence[Line]) -> Node | None:
        pieces = self._pieces(span, stem, bool(items))
        nodes = [self._condition(piece) for piece in pieces]
        if items:
            nodes[-1] = self._list(pieces[-1], items)
        return _grouped(pieces, nodes)

    def _pieces(self, span: Span, stem: str, has_list: bool) -> list[_Piece]:
        start, end = span
        # Blanks keep the offsets, and hide the separators inside brackets.
        words = _BRACKETS.sub(lambda match: "_" * len(match[0]), self.text[start:end])
        if not has_list and (aside := _ASIDE.search(words)):
            words = words[: aside.start()]
        separators = list(_SEPARATOR.finditer(words))
        ends = [*(match.start() for match in separators if match["implied"] is None), len(words)]
        pieces, position = [_Piece(span, stem)], 0
        for match in separators:
            until = ends[bisect_left(ends, match.end())]
            before = f"{pieces[-1].stem} {words[position : match.start()]}"
            is_list = has_list and until == len(words)
            if piece := _next_piece(before, match, words[match.end() : until], is_list):
                pieces[-1] = pieces[-1]._replace(span=(start + position, start + match.start()))
                pieces.append(piece)
                position = match.end()
        pieces[-1] = pieces[-1]._replace(span=(start + position, start + len(words)))
        return pieces

    def _trimmed(self, span: Span) -> Span:
        words = self.text[slice(*span)]
        opening = _EDGES.search(words)
        # Only the last few characters are searched, because a pattern that ends in `$` is tried from every place.
        ending = _ENDING.search(words, max(0, len(words) - 16))
        assert opening and ending
        return span[0] + opening.end(), span[0] + max(opening.end(), ending.start())

    def _condition(self, piece: _Piece) -> Node | None:
        span = self._trimmed(piece.span)
        words = self.text[slice(*span)]
        if not re.search(r"\w", words):
            return None
        clause = parsed(f"{piece.stem} {words}")
        if clause is None:
            return Node("condition", words, question=f"Does this apply to you: {words}?", span=span, guessed=True)
        clause = self._about_you(clause)
        # "If you are eligible" and "if you don't" only point at conditions that stand elsewhere.
        if re.fullmatch(r"eligible|(?:qualify|do|are|is|have|can)", clause.rest or clause.verb):
            return None
        # "You or your partner are 65" is two ways to qualify.
        subjects = clause.subject.split(" or ") if clause.subject.startswith("you or your ") else []
        clauses = [clause.about(subject) for subject in subjects] or [clause]
        node = group(
            "any",
            (
                Node("condition", item.statement(), question=item.question(), span=span, denied=clause.negative)
                for item in clauses
            ),
        )
        return negation(node) if clause.negative else node

    def _about_you(self, clause: Clause) -> Clause:
        if clause.subject == self.agrees_with:
            clause = clause.about(clause.subject)
        is_asker = re.fullmatch(rf"(?:(?:the|an?|each|all) )?{ASKER}s?", clause.subject, re.IGNORECASE)
        if is_asker or (self.they_is_you and clause.subject in ("they", "he", "she", "he or she")):
            clause = clause.about("you")
        if not (is_asker or self.they_is_you):
            return clause
        nouns = re.split(r" (?:in|of|at|on|with|for|from|who) ", clause.rest)[0]
        is_bare = PEOPLE.search(nouns) and is_plural(nouns) and not re.search(r"ing |\b(?:the|by|to|and|or)\b", nouns)
        if clause.subject == "you" and clause.verb in BE and is_bare and nouns.split()[0] not in PREPOSITIONS:
            clause = clause._replace(rest=one_of(nouns) + clause.rest.removeprefix(nouns))
        theirs = re.compile(rf"\b(?:their|his or her|the {ASKER}'s)\b")
        return clause._replace(subject=theirs.sub("your", clause.subject), rest=theirs.sub("your", clause.rest))

    def _list(self, lead: _Piece, items: Sequence[Line]) -> Node | None:
        """`lead` is the end of the lead-in, which each item may complete: "you get" and "Income Support"."""
        words = self.text[slice(*lead.span)].strip(" \n:.,")
        quantifier = _QUANTIFIER.search(words)
        count = (quantifier["count"] or "").lower() if quantifier else ""
        stem = spelled_out(f"{lead.stem} {words[: quantifier.start()] if quantifier else words}")
        stem = "" if _ONLY_POINTS.search(stem) else stem
        stem_clause = parsed(f"{stem} be" if stem.endswith(("must", "must not")) else stem)
        parts = [node for item in items if (node := self._item(item, stem))]
        lead_in = spelled_out(f"{lead.stem} {words}") if words else ""
        if stem_clause and set(stem_clause.rest.split()) & {"because", "when", "where"}:
            # The list belongs to a clause inside the condition.
            return group("any", parts, lead_in, guessed=True)

        if count in ("none", "neither"):
            return negation(group("any", parts), lead_in)
        if needed := next((_NUMBERS[word] for word in count.split() if word in _NUMBERS), 0):
            is_small = needed < len(parts) <= _MOST_COUNTED
            return _at_least(needed, parts, lead_in) if is_small else group("all", parts, lead_in, needed < len(parts))
        marked = self._marked_kind(items)
        if count:
            marked = "all" if count in ("all", "both", "each", "every") else "any"
        if stem_clause and stem_clause.negative and marked != "all":
            # "You must not be A or B" wants neither, and each part has its "not" already.
            return group("all", parts, lead_in)
        return group(marked or self._conventional_kind(stem, items), parts, lead_in, guessed=not marked)

    def _conventional_kind(self, stem: str, items: Sequence[Line]) -> Kind:
        """Things that you get are alternatives, and so are several things of one sort that you may be."""
        firsts = [(self.text[slice(*item.span)].lower().split() or [""])[0] for item in items]
        are_alike = all(word in ("a", "an") for word in firsts) or all(word.endswith("ing") for word in firsts)
        are_kinds = stem.rpartition(" ")[2] in BE and (are_alike or len(items) > 3)
        return "any" if _RECEIVES.search(stem) or are_kinds else self.usual_kind

    def _marked_kind(self, items: Sequence[Line]) -> Kind | None:
        texts = [self.text[slice(*item.span)].lower() for item in items]
        marks = {word for text in texts[:-1] for word in re.findall(r"\b(and|or)\W*$", text[-8:])}
        marks |= {word for text in texts[1:] for word in re.findall(r"^(and|or)\b", text)}
        return "any" if marks == {"or"} else "all" if marks == {"and"} else None

    def _item(self, item: Line, stem: str) -> Node | None:
        start, end = item.span
        if not item.items:
            # Further sentences of an item explain the first.
            end = start + sentence_spans(self.text[start:end])[0][1]
        start, _ = self._trimmed((start, end))
        words = spelled_out(self.text[start:end]).lower().split() or [""]
        is_clause = words[0] in PRONOUNS or (words[0] in DETERMINERS - {"a", "an"} and _is_clause(" ".join(words)))
        if is_clause or (not stem and words[0] not in VERBS and _is_clause(" ".join(words))):
            stem = ""
        elif not item.items or stem:
            stem = _fitted(stem, words[0], "".join(words[1:2]))
        reader = self
        if stem and self.text[start : start + 2].istitle() and _is_common(words[0]):
            reader = replace(self, text=self.text[:start] + self.text[start].lower() + self.text[start + 1 :])
        return reader.read((start, end), stem, item.items)


def _is_common(word: str) -> bool:
    """Whether a word has its capital only because it opens a list item."""
    return bool(base_form(word)) or is_participle(word) or word in _DESCRIBES | DETERMINERS | AUXILIARIES


def _fitted(stem: str, first: str, second: str) -> str:
    """What to put before a list item that is not a clause, and begins with the word `first`."""
    if stem:
        # Authors repeat the verb: "you must have: ... have a permit".
        last = stem.split()[-1]
        return stem.removesuffix(last) if first in (last, "are", "is") and last in BE | {"have", "be"} else stem
    if first == "be" or (first == "not" and second in VERBS):
        return "you must"
    if first in AUXILIARIES or first in VERBS or (base_form(first) and not is_participle(first)):
        return "you"
    return "you are" if first in _DESCRIBES or is_participle(first) or first.endswith("ing") else ""


def _is_clause(text: str) -> bool:
    clause = parsed(text)
    if clause is None or set(clause.subject.split()) & set(RELATIVES):
        return False
    # In "a car registered here" the verb only describes.
    return clause.subject in PRONOUNS or clause.verb in AUXILIARIES or not is_participle(clause.verb)


def _next_piece(before: str, separator: re.Match[str], after: str, is_list: bool) -> _Piece | None:
    """The piece that starts after `separator`, or None if that only joins words inside one condition."""
    left = parsed(_EDGES.sub("", before))
    # In "A and either B or C", the word "either" opens a group of its own.
    opens_group = bool(re.match(r"(?:either|both)\b(?! of)", after))
    after = _EDGES.sub("", after).rstrip(" .!")
    if (separator["opener"] or "").startswith("whose"):
        return _Piece((0, 0), "your", "or" if separator["word"] == "or" else "and", _OWN_SUBJECT)
    is_quantified = is_list and bool(not after.strip(":") or opens_group or _QUANTIFIER.match(after))
    # In "you live or work here" the first verb has no ending of its own.
    is_whole = left and (
        left.rest or separator["opener"] or separator["word"] == "nor" or is_quantified or _is_clause(after)
    )
    if left is None or not is_whole:
        return None
    if separator["implied"] is not None:
        # "You are a resident aged 18 or over" is two conditions.
        is_person = left.verb in BE and PEOPLE.search(left.rest) and not left.negative
        is_person = is_person and not set(left.rest.split()[:-1]) & PREPOSITIONS
        stem = left.subject if separator["implied"] else f"{left.subject} {left.verb}"
        return _Piece((0, 0), stem, "and", _OWN_COMPLEMENT) if is_person else None
    word, opener = separator["word"] or "", (separator["opener"] or "").strip()
    joiner = "" if not word else "or" if word.endswith("or") else "and"
    words = spelled_out(after).lower().split() or [""]
    while len(words) > 1 and words[0] in ADVERBS - {"not"}:
        words.pop(0)
    first = words[0].strip(":")

    def piece(stem: str, level: int, joiner: str = joiner) -> _Piece:
        return _Piece((0, 0), stem, joiner, level, bool(separator["mark"]) or opens_group)

    if opener.endswith("if") or separator["mark"] == ";" or word.startswith(("provided", "as", "so")):
        return piece("", _OWN_IF) if is_list or _is_clause(after) else None
    if is_quantified or (first in PRONOUNS and is_list) or (first in PRONOUNS | DETERMINERS and _is_clause(after)):
        return piece("", _OWN_SUBJECT)
    if set(left.rest.lower().split()) & set(RELATIVES) and not separator["mark"]:
        return None

    # After "not", "or" means neither.
    neither = left.negative and joiner != "and"
    has_must = "must" in before.split()
    is_verb = base_form(first) and len(words) > 1 and words[1] != "of" and not after[:1].isupper()
    continues = is_participle(first) and left.verb in BE | {"have", "has"}
    if first in AUXILIARIES or (first == "not" and has_must) or (is_verb and not continues):
        if neither and first in VERBS:
            return piece(f"{left.subject} must not", _OWN_VERB, "and")
        return piece(f"{left.subject} must" if has_must and first in VERBS | {"not"} else left.subject, _OWN_VERB)
    if _is_complement(left, first, after, joiner):
        stem = f"{left.subject} {left.verb}"
        if neither:
            stem = f"{stem} not" if left.verb in AUXILIARIES else f"{left.subject} must not {left.verb}"
            return piece(stem, _OWN_COMPLEMENT, "and")
        return piece(stem, _OWN_COMPLEMENT)
    return None


def _is_complement(left: Clause, first: str, after: str, joiner: str) -> bool:
    """Whether `after` could stand for all that follows the verb, as in "you are a student or over 65"."""
    rest = left.rest.split()
    if not rest or _END_OF_A_LIMIT.match(after) or ("between" in rest and "and" not in rest):
        return False
    # In "you care for a child or an adult" the second noun belongs to "for".
    if first in ("a", "an"):
        has_object = any(a in PREPOSITIONS and b in ("a", "an", "you") for a, b in pairwise(rest))
        return not has_object and (left.verb in BE or rest[0] in DETERMINERS)
    if first == "no":
        return True
    if left.verb in BE:
        is_short = len(rest) == 1 and joiner == "or" and after[:1].islower()
        return first in _DESCRIBES or is_participle(first) or first.endswith("ing") or is_short
    if left.verb in ("have", "has") and is_participle(rest[0]):
        return is_participle(first) and len(rest) > 1
    # Two names: "you get Income Support or Pension Credit".
    return all(word[0].isupper() for word in [*rest, *after.split()[:2]]) and len(after.split()) > 1 and len(rest) > 1


def _grouped(pieces: list[_Piece], nodes: list[Node | None]) -> Node | None:
    """Cuts at the loosest separators first."""
    if len(pieces) == 1:
        return nodes[0]
    # A bare comma means what the next "and" or "or" does, and binds as it does.
    pieces = list(pieces)
    following = _Piece((0, 0), "", "and", _OWN_SUBJECT)
    for i in range(len(pieces) - 1, 0, -1):
        if not pieces[i].joiner:
            pieces[i] = following._replace(level=min(following.level, pieces[i].level))
        following = pieces[i]
    # "A, B or C" is one series, whichever of them have a subject.
    if len({piece.joiner for piece in pieces[1:]}) == 1:
        return group("all" if pieces[1].joiner == "and" else "any", nodes)

    def looseness(piece: _Piece) -> tuple[bool, bool, int, bool]:
        # Where nothing else tells, "A and B or C" gets the stricter reading, "A and (B or C)".
        return piece.level != _OWN_IF, not piece.after_comma, piece.level, piece.joiner != "and"

    loosest = min(pieces[1:], key=looseness)
    cuts = [i for i in range(1, len(pieces)) if looseness(pieces[i]) == looseness(loosest)]
    runs = zip([0, *cuts], [*cuts, len(pieces)], strict=True)
    return group("all" if loosest.joiner == "and" else "any", (_grouped(pieces[a:b], nodes[a:b]) for a, b in runs))


def _at_least(needed: int, parts: list[Node], lead_in: str = "") -> Node | None:
    """Any part, together with enough of those after it."""
    if needed == 1:
        return group("any", parts)
    ways = (group("all", [parts[i], _at_least(needed - 1, parts[i + 1 :])]) for i in range(len(parts) - needed + 1))
    return group("any", ways, lead_in)
