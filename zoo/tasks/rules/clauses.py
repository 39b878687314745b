"""One clause as subject, verb and the rest, so that it can be turned into a statement or a question."""

import re
from itertools import pairwise
from typing import NamedTuple

from zoo.tasks.rules.english import (
    ADVERBS,
    AUXILIARIES,
    BE,
    DETERMINERS,
    MODALS,
    PREPOSITIONS,
    PRONOUNS,
    VERBS,
    base_form,
    is_participle,
    is_plural,
    spelled_out,
    with_s,
)
from zoo.text.sentences import word_set

RELATIVES = ("who", "that", "which", "whose", "where", "when", "because", "if")
_LONGEST_SUBJECT = 14
_DUTY = re.compile(r"\b(?:(?:will )?(?:also )?needs? to|ha(?:ve|s) to|should|shall)(?= (?:not |also )?(?:be|have)\b)")
_COMPARISON = re.compile(r"no \w+ than\b")
_OPEN_A_PREDICATE = (
    PREPOSITIONS | DETERMINERS | ADVERBS | word_set("above below more less fewer older younger up")
) - {"of"}
_OPEN_AN_OBJECT = ("a", "an", "the", "your")
_FIRST_PERSON = [
    (r"\byou are\b", "I am"),
    (r"\byou were\b", "I was"),
    (r"\b([Aa])re you\b", r"\1m I"),
    (r"\b([Ww])ere you\b", r"\1as I"),
    (rf"\b({'|'.join(sorted(PREPOSITIONS - {'after', 'before', 'as'}))}) you\b", r"\1 me"),
    (r"\byou$", "me"),
    (r"\byourself\b", "myself"),
    (r"\byours\b", "mine"),
    (r"\byour\b", "my"),
    (r"\byou\b", "I"),
]


class Clause(NamedTuple):
    subject: str
    verb: str
    """The finite verb or auxiliary, as it agrees with the subject."""
    rest: str
    negative: bool = False
    """Whether a "not", "no" or "never" was taken out, which leaves the other fields positive."""
    adverbs: str = ""
    """Those between the subject and the verb."""

    def statement(self) -> str:
        return _joined(self.subject, self.adverbs, self.verb, self.rest)

    def question(self) -> str:
        following = next((word for word in self.rest.split() if word not in ADVERBS), "")
        is_main_verb = self.verb in ("have", "has", "had") and not is_participle(following)
        is_main_verb |= self.verb in ("do", "does", "did") and following not in VERBS
        base = base_form(self.verb)
        if self.verb in AUXILIARIES and not is_main_verb:
            words = [self.verb, self.subject, self.adverbs, self.rest]
        elif self.verb == base or not (base or self.verb.endswith(("ed", "s"))):
            words = ["do", self.subject, self.adverbs, self.verb, self.rest]
        elif base:
            words = ["does" if self.verb.endswith("s") else "did", self.subject, self.adverbs, base, self.rest]
        elif re.search(r"[^aeious]s$|[^hsxzio]es$", self.verb):
            words = ["does", self.subject, self.adverbs, self.verb[:-1], self.rest]
        elif self.subject in ("you", "they") and self.rest:
            words = ["have", self.subject, self.adverbs, self.verb, self.rest]
        else:
            words = ["is it true that", self.statement()]
        text = _joined(*words)
        return f"{text[0].upper()}{text[1:]}?"

    def about(self, subject: str) -> "Clause":
        """The same of another subject."""
        return self._replace(subject=subject, verb=agreeing(self.verb, subject))


def _joined(*words: str) -> str:
    return " ".join(filter(None, words))


def agreeing(verb: str, subject: str) -> str:
    """The form of `verb` that goes with `subject`."""
    head = re.split(r" (?:of|in|for|on|from|at|with|that|who) ", subject.lower())[0].split()
    many = head[-1] in ("you", "they", "we") or is_plural(head[-1]) or "and" in head
    if verb in ("be", "is", "are", "am"):
        return "are" if many else "is"
    if verb in ("was", "were"):
        return "were" if many else "was"
    base = base_form(verb) or verb
    is_present = verb not in MODALS and verb in (base, with_s(base)) and not (verb != base and is_participle(verb))
    return verb if not is_present else base if many else with_s(base)


def verb_place(words: list[str]) -> int | None:
    """Where the main verb stands among a clause's lower-case words."""
    if len(words) > 1 and words[0] in PRONOUNS and words[1] not in ("or", "and", "who", "in", "else"):
        return next((i for i in range(1, len(words)) if words[i] not in ADVERBS), None)
    found, skipped = None, 0
    for i, word in enumerate(words[1:_LONGEST_SUBJECT], 1):
        before, so_far = words[i - 1], "".join(words[:i])
        if so_far.count("(") > so_far.count(")"):
            continue
        if word in RELATIVES or (word in PRONOUNS and before not in ("or", "and", "of")):
            if found:
                break
            # The next verb is a relative clause's: "the car that you drive is insured".
            skipped = 1
        elif before in DETERMINERS - {"that"} or before == "to" or before.endswith("'s"):
            continue
        elif word in AUXILIARIES or (base_form(word) and (word not in VERBS or is_plural(before) or skipped)):
            if skipped:
                skipped = 0
            elif word in AUXILIARIES or (not found and "".join(words[i + 1 : i + 2]) in _OPEN_AN_OBJECT):
                # Many verbs are nouns too, as in "your travel costs are high", so an auxiliary comes first.
                return i
            else:
                found = found or i
    if found is None and len(words) > 3 and words[0] in ("the", "your", "their", "this"):
        # A verb that is not known here shows itself by its ending: "the business deducts tax".
        is_verb = re.search(r"[^su']s$", words[2]) and words[3] not in ("of", "and", "or") and not is_plural(words[1])
        return 2 if is_verb else None
    return found


def parsed(text: str) -> Clause | None:
    """None if no verb is found. "You must be 18" is read as what it requires: "you are 18"."""
    words = _DUTY.sub("must", spelled_out(text)).split()
    lower = [word.lower() for word in words]
    if (place := verb_place(lower)) is None:
        return None
    start = place
    while start > 1 and lower[start - 1] in ADVERBS:
        start -= 1
    if lower[0] in PRONOUNS | DETERMINERS or (words[0].istitle() and not words[1].istitle()):
        words[0] = lower[0]
    subject, verb = " ".join(words[:start]), lower[place]
    adverbs, rest = lower[start:place], words[place + 1 :]

    negative = False
    while rest and rest[0].lower() in ("not", "never", "neither", "also", "either", "both"):
        adverbs.append(rest.pop(0).lower())
    if {"not", "never", "neither"} & set(adverbs):
        negative = True
    was_never = "never" in adverbs
    adverbs = [word for word in adverbs if word not in ("not", "never", "neither", "also", "either", "both")]
    if rest and (verb == "must" or (verb in ("do", "does") and negative)):
        while len(rest) > 1 and rest[0] in ADVERBS:
            adverbs.append(rest.pop(0))
        verb = agreeing(rest.pop(0).lower(), subject)
        if rest[:1] in (["either"], ["both"]):
            rest.pop(0)
    if was_never and verb in ("have", "has"):
        rest.insert(0, "ever")
    if rest[:1] == ["no"] and not _COMPARISON.match(" ".join(rest[:3])):
        negative = not negative
        rest = ["still", *rest[2:]] if rest[1:2] == ["longer"] else ["any", *rest[1:]]
    if verb in BE and rest[:1] == ["unable"]:
        negative, rest = not negative, ["able", *rest[1:]]
    if verb in BE and subject == "you":
        verb = agreeing(verb, subject)
    return Clause(subject, verb, " ".join(rest), negative, " ".join(adverbs))


def in_first_person(text: str) -> str:
    """What "you" are told, as the person would say it."""
    text = spelled_out(text)
    for second, first in _FIRST_PERSON:
        text = re.sub(second, first, text, flags=re.IGNORECASE)
    return text[:1].upper() + text[1:]


def as_statement(question: str) -> str:
    """ "Do you own a car?" as "you own a car". A question in another form is returned without its mark."""
    text = spelled_out(question).rstrip("?. ")
    auxiliary, *words = text.split() or [""]
    auxiliary = auxiliary.lower()
    if text.lower().startswith("is it true that "):
        return " ".join(words[3:])
    if auxiliary not in AUXILIARIES or len(words) < 2:
        return text
    # The subject is a pronoun, or runs up to the first word that must begin the predicate.
    size = 1
    if words[0].lower() not in PRONOUNS:
        starts = (i for i in range(2, len(words)) if _opens_predicate(words[i].lower(), auxiliary))
        size = next(starts, max(1, len(words) - 1))
    subject, rest = " ".join(words[:size]), words[size:]
    if auxiliary in ("do", "does") and rest[0] not in ADVERBS:
        return _joined(subject, with_s(rest[0]) if auxiliary == "does" else rest[0], *rest[1:])
    return _joined(subject, auxiliary, *rest)


def _opens_predicate(word: str, auxiliary: str) -> bool:
    if auxiliary not in BE | {"have", "has"}:
        return word in VERBS or word in ("no", "not", "never", "still")
    return is_participle(word) or word.endswith("ing") or word in _OPEN_A_PREDICATE or word[0] in "0123456789£$€"


def is_well_formed(question: str) -> bool:
    """A yes-or-no question that does not stutter."""
    words = re.findall(r"[\w']+", question.lower())
    runs = list(zip(words, words[1:], words[2:], strict=False))
    stutters = len(runs) - len(set(runs)) > 1 or any(a == b for a, b in pairwise(words))
    return len(words) > 2 and words[0] in AUXILIARIES and words[1] not in AUXILIARIES and not stutters
