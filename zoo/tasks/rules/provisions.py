"""Finds the sentences of a rule that tie an outcome to conditions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

from zoo.tasks.rules import cues
from zoo.tasks.rules.clauses import parsed
from zoo.tasks.rules.conditions import EXCEPTION, ConditionReader
from zoo.tasks.rules.english import spelled_out
from zoo.tasks.rules.logic import Node, Span, group, negation
from zoo.tasks.rules.outline import Line, outline, sentences
from zoo.tasks.rules.polarity import stance
from zoo.tasks.rules.subjects import described, names_the_asker, subject_of_a_duty
from zoo.text.paragraphs import trimmed

Role = Literal["enough", "needed", "exception", "limit", "unread"]
_LONGEST_SENTENCE = 1_200


class Provision(NamedTuple):
    role: Role
    """Whether the conditions are enough for the outcome, are needed for it, undo the provision before, or cap an
    amount. An unread sentence seems to hold a condition, but in a form that is not known here."""
    outcome: str
    conditions: Node | None = None


@lru_cache(maxsize=1024)
def provisions(text: str) -> tuple[Provision, ...]:
    return tuple(provision for line in outline(text) for provision in _in_line(text, line))


def _in_line(text: str, line: Line) -> Iterator[Provision]:
    start, end = line.span
    words = spelled_out(text[start:end])
    mark = cues.IF.search(text, start, end)
    capped = (start, mark.start() if mark else end)
    cap = spelled_out(text[slice(*capped)]).rstrip(",.:")
    # "Up to 48 hours before" is a least time, and no cap.
    if not line.is_heading and cues.CAP.search(cap) and " before" not in cap:
        yield Provision("limit", cap, Node("condition", cap, span=trimmed(text, *capped), presumed=True))
    if end - start > _LONGEST_SENTENCE:
        yield Provision("unread", "")
        return
    # "You can apply if A, but you cannot if B" is two provisions.
    cuts = [
        match.span() for match in cues.NEW_CLAUSE.finditer(text, start, end) if cues.IF.search(text, match.end(), end)
    ]
    spans = list(zip([start, *(cut[1] for cut in cuts)], [*(cut[0] for cut in cuts), end], strict=True))
    found = None
    for span in [] if line.is_heading or words.endswith("?") else spans:
        if found := _in_sentence(text, span, line.items if span[1] == end else ()):
            yield found
    if found:
        return
    if line.items and not mark and (lead := cues.PURPOSES.search(text, start, end)):
        # How much is offered does not say what it is.
        outcome_end = (cues.CAP.search(text, start, end) or lead).start()
        yield Provision("enough", spelled_out(text[start:outcome_end]), _purposes(text, line.items))
        return
    # A list whose lead-in states no rule may hold whole rules, or only conditions under a word such as "Eligibility".
    inner = [list(_in_item(text, item)) for item in line.items]
    read = sum(any(provision.conditions for provision in own) for own in inner)
    if line.items and cues.REQUIREMENTS.search(words) and 2 * read < len(inner):
        is_bar = stance(words).negative or bool(re.search(r"\bexceptions\b", words, re.IGNORECASE))
        reader = ConditionReader(text, they_is_you=True, usual_kind="any" if is_bar else "all")
        quantifier = re.compile(r"\b(?:all|both|any|one|either) of\b", re.IGNORECASE).search(text, start, end)
        conditions = reader.read((quantifier.start() if quantifier else end, end), "", line.items)
        yield Provision("enough", "you are not eligible" if is_bar else "you are eligible", conditions)
        return
    if not line.is_heading and (cues.SOUNDS_BINDING.search(words) or (line.items and not read)):
        yield Provision("unread", words)
    for own in inner:
        yield from own


def _purposes(text: str, items: Sequence[Line]) -> Node | None:
    """The list after "you can take leave for:". It may only give examples, so its conditions count as guessed."""
    nodes = []
    for item in items:
        span = sentences(text, item.span)[0]
        first, *others = re.sub(r"(?:\W+(?:and|or))?[\s,;:.]*$", "", spelled_out(text[slice(*span)])).split(" ")
        # A capital that only opens the item is dropped, and that of a name is kept.
        is_name = (not first.istitle() and len(first) > 1) or "".join(others[:1]).istitle()
        words = " ".join([first if is_name else first.lower(), *others])
        nodes.append(Node("condition", f"it is for {words}", question=f"Is it for {words}?", span=span, guessed=True))
    return group("any", nodes)


def _in_item(text: str, item: Line) -> Iterator[Provision]:
    lines = [Line(span) for span in sentences(text, item.span)]
    for line in lines:
        yield from _in_line(text, replace(line, items=item.items) if line is lines[-1] else line)


def _in_sentence(text: str, span: Span, items: Sequence[Line]) -> Provision | None:
    """Peels off the exception, then the "if" clause. What is left is the outcome, whose subject may be a condition."""
    start, end = span
    exception: Span | None = None
    if re.match(r"unless\b", text[start:end], re.IGNORECASE) and (then := cues.THEN.search(text, start + 8, end)):
        exception, start = (start + len("unless"), then.start()), then.end()
    elif match := EXCEPTION.search(text, start, end):
        exception, end = (match.end(), end), match.start()
    main_items, exception_items = ((), items) if exception and exception[1] == span[1] else (items, ())

    outcome, clauses, is_only = _cut_at_if(text, (start, end), bool(main_items))
    list_is_in_clause = bool(clauses) and clauses[-1][1] == end
    if list_is_in_clause and main_items and re.search(r"\b(?:following|these)\b", text[slice(*outcome)]):
        # "These benefits stop if you move:" lists outcomes, and not conditions.
        return None
    reader = _reader_for(text, outcome)
    given = group("all", (reader.read(clause, "", main_items if clause[1] == end else ()) for clause in clauses))
    excepted = replace(reader, usual_kind="any").read(exception, "", exception_items) if exception else None
    own_items = () if list_is_in_clause else main_items

    if required := _requirement(reader, outcome, own_items, has_if=bool(clauses or exception)):
        if clauses and not given:
            # "If you are not, you must be over 70" is another way in.
            return required._replace(role="enough")
        # "If you are under 18, you must have consent" binds only those under 18.
        return required._replace(conditions=group("any", [negation(given), required.conditions, excepted]))
    words, subject = _subject(reader, outcome, own_items, is_alone=not (given or excepted))
    conditions = group("all", [subject, _deadline(text, outcome, words), given, negation(excepted, "unless")])
    if conditions is None or (clauses and not given):
        return None
    if cues.UNDOES.match(words):
        return Provision("exception", words, conditions)
    is_only = is_only or bool(re.search(r"\b(?:only|limited to|restricted to|reserved)\b", text[slice(*outcome)], re.I))
    return Provision("needed" if is_only and not stance(words).negative else "enough", words, conditions)


def _deadline(text: str, span: Span, outcome: str) -> Node | None:
    """The condition in "you can return it within 28 days". In "we will reply within 28 days" there is none."""
    match = cues.DEADLINE.search(text, *span)
    if match is None or "within" not in outcome or not re.search(r"\b(?:can|may)\b", outcome):
        return None
    words = spelled_out(match[0]).strip()
    return Node("condition", f"it is {words}", question=f"Is it {words}?", span=match.span())


def _reader_for(text: str, outcome: Span) -> ConditionReader:
    words = text[slice(*outcome)].strip().lower()
    verb = re.compile(r"\s(?:is|are)\b").search(text, *outcome)
    predicate = cues.PREDICATE.search(text, *outcome) or verb
    is_generic = bool(predicate and names_the_asker(text, (outcome[0], predicate.start())))
    # A list of ways to be barred, exempt or bound usually means any of them, and a list of terms to qualify all.
    own = stance(words)
    is_any = (
        own.negative
        or own.kind == "duty"
        or "exempt" in words
        or words.partition(" ")[0] in ("tell", "call", "contact")
    )
    return ConditionReader(text, is_generic and not words.startswith("you"), "any" if is_any else "all")


def _cut_at_if(text: str, span: Span, has_list: bool) -> tuple[Span, list[Span], bool]:
    """The outcome, the clauses that it depends on, and whether it does so "only if"."""
    start, end = span
    clauses: list[Span] = []
    marks = list(cues.IF.finditer(text, start, end))
    if marks and re.fullmatch(r"(?:\w+,?\s+)?", text[start : marks[0].start()]):
        then = cues.THEN.search(text, marks[0].end() + 2, end)
        # Prefer a comma: in "if you say you will move, you can apply" the first "you will" is not the outcome.
        then = next((cut for cut in cues.THEN.finditer(text, marks[0].end(), end) if cut[0].strip()), then)
        if then is None:
            return span, [], False
        clauses.append((marks[0].end(), then.start()))
        start = then.end()
        marks = [mark for mark in marks if mark.start() > start]
    # "When" and "where" often only tell the time or place, so an "if" comes first.
    marks.sort(key=lambda mark: bool(mark["weak"]))
    for mark in marks[:1]:
        must = cues.MUST.search(text, start, mark.start())
        only_dates = bool(clauses or (must and cues.STATE.match(text, must.end())))
        if not mark["weak"] or (not only_dates and (has_list or parsed(text[mark.end() : end]))):
            return (start, mark.start()), [*clauses, (mark.end(), end)], bool(mark["only"])
    return (start, end), clauses, False


def _requirement(reader: ConditionReader, span: Span, items: Sequence[Line], has_if: bool) -> Provision | None:
    """ "To join, you must be 18", or "You must be 18 to join". In "You must pay if..." the duty is the outcome."""
    text, (start, end) = reader.text, span
    must = cues.MUST.search(text, start, end)
    if must is None and not has_if and (requires := cues.REQUIRES.search(text, start, end)):
        stem = "" if requires["that"] else "you must" if requires["to"] else "you must have"
        return Provision("needed", text[start : requires.start()], reader.read((requires.end(), end), stem, items))
    if must is None or re.search(r"(?:n['’]t|\bnot|\bmay|\bmight|\bwho)$", text[start : must.start()]):
        return None
    purpose, subject_start = "", start
    if cues.PURPOSE.match(text, start):
        openers = re.compile(r",\s+|\s+(?=(?:you|your|they|applicants|the applicant)\b)").finditer(
            text, start, must.start()
        )
        subject_start = max(openers, key=lambda cut: ("," in cut[0], cut.start()), default=must).end()
        purpose = text[start:subject_start]
    elif later := cues.LATER_PURPOSE.search(text, must.end() + 1, end):
        purpose, end = text[later.start() : end], later.start()
    if subject_start >= must.start() or (not items and cues.PROCEDURE.match(text, must.end(), end)):
        return None
    # Whatever the person "must" do may be a condition, and to ask is safer than to leave it out.
    is_firm = bool("must" in must[0] or must["having"]) and not has_if
    is_personal = is_firm and names_the_asker(text, (subject_start, must.start()))
    is_state = is_personal or bool(cues.STATE.match(text, must.end(), end))
    is_duty = has_if and not re.match(r"\s*(?:also |not )?(?:be|have|hold|live)\b", text[must.end() : end])
    if not (purpose or (items and not has_if) or (is_state and not is_duty)):
        return None

    subject_span = (subject_start, must.start())
    words = text[slice(*subject_span)]
    subject, is_narrowed = subject_of_a_duty(text, subject_span)
    if not subject or (parsed(words) and not re.search(r"\b(?:who|that|which|to|for)\b|\d", words)):
        return None
    # "Drivers under 25 must have a guarantor" binds only those under 25.
    whom = described(reader, subject_span) if is_narrowed else None
    reader = replace(reader, they_is_you=subject == "you" and not words.lower().endswith("you"))
    stem = f"{subject} must{' not' if must['no'] else ''}{' have' if must['having'] else ''}"
    conditions = replace(reader, usual_kind="all").read((must.end(), end), stem, items)
    outcome = spelled_out(purpose).strip(" ,.")
    role: Role = "enough" if re.match(r"otherwise|alternatively", words, re.IGNORECASE) else "needed"
    return Provision(role, outcome, group("any", [negation(whom), conditions])) if conditions else None


def _subject(reader: ConditionReader, span: Span, items: Sequence[Line], is_alone: bool) -> tuple[str, Node | None]:
    """The outcome's words, and the conditions in whom it is for."""
    text, (start, end) = reader.text, span
    excepted = None
    if (match := cues.EXCEPT_FOR.search(text, start, end)) and not cues.PREDICATE.search(text, match.end(), end):
        if re.match(r"(?:to|in|on|at|during) ", text[match.end() : end]):
            excepted = reader.read((match.end(), end), "it is")
        else:
            excepted = described(reader, (match.end(), end), bare=True)
        end = match.start() if excepted else end
    words = text[start:end]
    found = None
    predicate, open_to = cues.PREDICATE.search(text, start, end), cues.OPEN_TO.search(text, start, end)
    if open_to and "means" in open_to[0] and "eligible" not in words.lower():
        open_to = None
    whom = (open_to.end(), end) if open_to else span
    if open_to and (
        open_to["things"] or names_the_asker(text, whom) or (items and len(text[slice(*whom)].strip()) < 20)
    ):
        found = described(reader, whom, items, bare=is_alone and not excepted)
        words = text[start : open_to.end()] if found else words
    elif predicate:
        # "Members can book" is a condition where nothing else is, but "applicants will get a letter" is none.
        is_about_access = not re.match(r"\s*(?:will|must|needs?|requires?)\b", predicate[0])
        bare = words.lower().startswith("only") or stance(predicate[0]).negative
        found = described(reader, (start, predicate.start()), items, bare=bare and is_alone and is_about_access)
        denial = "not" if re.match(r"neither|no\b", words, re.IGNORECASE) else ""
        words = denial + text[predicate.start() : end] if found else words
    return spelled_out(words).strip(" ,.:"), group("all", [found, negation(excepted, "except")])
