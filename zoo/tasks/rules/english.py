"""The little English that reading a rule takes: common verbs, their forms, and the words that carry a topic."""

import re
from functools import lru_cache

from zoo.text.sentences import word_set

BE = word_set("am is are was were")
MODALS = word_set("can could will would may might must shall should")
AUXILIARIES = BE | MODALS | word_set("have has had do does did")
PRONOUNS = word_set("you they it he she we i there someone anyone")
DETERMINERS = word_set("a an the your their his her its our my this that these those any each every no all both")
PREPOSITIONS = word_set("of in on at to for from with by under over within between through into as than after before")
ADVERBS = word_set(
    "also already still only usually normally currently ever just either both regularly previously recently always"
    " permanently legally now first mainly generally ordinarily successfully fully not never neither"
)

ASKER = r"(?:applicant|claimant|employee|customer|person|individual|candidate|participant|borrower|worker|user)"
"""What a rule may call the person who asks."""
PEOPLE = re.compile(
    rf"\b(?:{ASKER}|staff|member|resident|student|pupil|tenant|parent|adult|senior|citizen|veteran|patient|guest|intern"
    r"|visitor|passenger|\w*owner|\w+holder|carer|caregiver|pensioner|retiree|volunteer|contractor|manager|teacher"
    r"|driver|farmer|landlord|apprentice|trainee|graduate|undergraduate|player|swimmer|climber|runner|rider|renter"
    r"|freelancer|consultant|refugee|nurse|doctor|officer|wom[ae]n|m[ae]n|people|client|smoker|subscriber|buyer"
    r"|travell?er|donor|voter|entrant|learner|cyclist|artist|researcher|temp|director|mother|father|child"
    r"|children|teenager|family|families|household)s?$",
    re.IGNORECASE,
)

_IRREGULAR = (
    "be:was:been become:became:become begin:began:begun break:broke:broken bring:brought build:built buy:bought"
    " choose:chose:chosen come:came:come do:did:done drink:drank:drunk drive:drove:driven eat:ate:eaten"
    " fall:fell:fallen find:found fly:flew:flown get:got give:gave:given go:went:gone grow:grew:grown have:had"
    " hold:held keep:kept know:knew:known leave:left lend:lent lose:lost make:made meet:met pay:paid ride:rode:ridden"
    " run:ran:run say:said see:saw:seen sell:sold send:sent sit:sat sleep:slept speak:spoke:spoken spend:spent"
    " steal:stole:stolen take:took:taken teach:taught tell:told wear:wore:worn win:won write:wrote:written"
)
_FORMS = [entry.split(":") for entry in _IRREGULAR.split()]
_BASE = {form: forms[0] for forms in _FORMS for form in forms[1:]} | {"has": "have", "does": "do"}
_PARTICIPLES = {forms[-1] for forms in _FORMS} | {"born", "put", "set", "hurt", "let", "shown", "withdrawn"}
VERBS = frozenset(forms[0] for forms in _FORMS) | word_set(
    "accept act adopt affect agree allow appear apply approve arrive ask attend belong book borrow cancel care carry"
    " cause change claim commit commute complete comply consent contain continue contribute cost cover cycle damage"
    " declare deliver demonstrate depend die donate earn employ end enrol enroll enter exceed expect expire export face"
    " fail file finish fit follow happen help hire identify import include intend involve join lack last lease"
    " like live look maintain manage measure miss move need notify object occupy occur offer open operate order owe"
    " own park participate pass plan play possess prepare present produce prove provide purchase qualify raise reach"
    " receive refuse register relate remain rent report request require reside resign retire return serve share show"
    " sign smoke start stay stop study submit suffer supply support swim total trade travel turn use visit volunteer"
    " walk want weigh wish work"
)

# The word that a rule uses, and then those that people use for one of that sort.
_SORTS = {
    "home": "house flat apartment bungalow cottage",
    "property": "house flat apartment bungalow cottage home",
    "child": "son daughter kid baby toddler",
    "children": "sons daughters kids",
    "partner": "wife husband spouse boyfriend girlfriend",
    "vehicle": "car van truck lorry motorbike",
    "bag": "suitcase rucksack backpack",
}
# Words that rules and people use for the same thing. Each line's first word stands for the rest.
_SYNONYMS = """
    income earn earnings salary wage wages
    savings saved capital assets bank
    cost price priced worth value dearer cheaper
    buy purchase
    approval permission approve authorisation authorization permitted
    work job employment employed service worked
    live reside residence resident
    home house flat apartment property bungalow
    child children son daughter kid kids baby toddler
    partner wife husband spouse boyfriend girlfriend
    employee staff worker employ
    car vehicle van
    bag luggage baggage suitcase
    refund reimburse reimbursement
    licence license
    remote remotely
    tall height high taller
    long length longer
    wide width wider
    weigh weight heavy heavier lighter
"""
_EMPTY = (
    AUXILIARIES
    | PRONOUNS
    | DETERMINERS
    | PREPOSITIONS
    | ADVERBS
    | word_set(
        "be been being me us them myself yourself mine one ones and or but if so yes what which who whose when where"
        " how why whether s t m re ve d ll n don doesn didn isn aren won cannot get got getting please about up out off"
        " some such other more most much many here too very again then per unless without"
    )
)
_CONTRACTIONS = [
    (r"\bcan(?:'t|not)\b", "can not"),
    (r"\bwon't\b", "will not"),
    (r"n't\b", " not"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"'ll\b", " will"),
    (r"\b(I)'m\b", r"\1 am"),
    (r"\b(it|he|she|there|that)'s(?= been\b| got\b)", r"\1 has"),
    (r"\b(it|he|she|there|that|what)'s\b", r"\1 is"),
]


def spelled_out(text: str) -> str:
    """With no contractions, and single spaces."""
    text = " ".join(text.replace("’", "'").split())
    for short, long in _CONTRACTIONS:
        text = re.sub(short, long, text, flags=re.IGNORECASE)
    return text


def base_form(word: str) -> str | None:
    """The bare form of a verb that is known here."""
    if word in VERBS or word in _BASE:
        return word if word in VERBS else _BASE[word]
    for ending, replacement in (("s", ""), ("es", ""), ("ies", "y"), ("d", ""), ("ed", ""), ("ied", "y")):
        if word.endswith(ending) and (base := word.removesuffix(ending) + replacement) in VERBS:
            return base
    return word[:-3] if word.endswith("ed") and word[:-3] in VERBS else None  # travelled


def is_participle(word: str) -> bool:
    return word in _PARTICIPLES or (word.endswith("ed") and not word.endswith("eed")) or word == "agreed"


def with_s(verb: str) -> str:
    """The form that follows "it"."""
    if verb == "have":
        return "has"
    if re.search(r"[^aeiou]y$", verb):
        return f"{verb[:-1]}ies"
    return f"{verb}es" if verb.endswith(("s", "sh", "ch", "x", "o")) else f"{verb}s"


def is_plural(noun: str) -> bool:
    return noun in ("people", "children", "men", "women", "staff", "those") or bool(re.search(r"[^su'i]s$", noun))


def singular(noun: str) -> str:
    irregular = {"people": "person", "children": "child", "women": "woman", "men": "man", "staff": "member of staff"}
    if noun in irregular or not is_plural(noun):
        return irregular.get(noun, noun)
    return re.sub(r"ies$", "y", noun) if noun.endswith("ies") else re.sub(r"(?<=ss|ch|sh)es$|s$", "", noun)


def in_words_of(condition: str, said: str) -> str:
    """ "I rent my flat" as "I rent my home", if that is the condition's word. A model takes the two to differ."""
    words = set(re.findall(r"\w+", condition.lower()))
    for general, sorts in _SORTS.items():
        if general in words:
            unnamed = "|".join(sorted(word_set(sorts) - words))
            said = re.sub(rf"\b(my|our|the|an?|two|three|\d) (?:{unnamed})\b", rf"\1 {general}", said, flags=re.I)
    return said


def one_of(nouns: str) -> str:
    """ "independent contractors" as "an independent contractor"."""
    *before, head = nouns.split()
    words = " ".join([*before, singular(head)])
    return f"{'an' if re.match(r'(?i)[aeio]|un(?!i)', words) else 'a'} {words}"


@lru_cache(maxsize=16384)
def _stem(word: str) -> str:
    import Stemmer

    return str(Stemmer.Stemmer("english").stemWord(_BASE.get(word, word)))


@lru_cache(maxsize=1)
def _standing_for() -> dict[str, str]:
    lines = [line.split() for line in _SYNONYMS.strip().splitlines()]
    # A stem such as "employ" may be on two lines, so a word's own spelling is looked up first.
    return {key(word): _stem(line[0]) for key in (_stem, str) for line in lines for word in line}


@lru_cache(maxsize=8192)
def terms(text: str) -> frozenset[str]:
    """The stems of the words that say what a text is about, with synonyms made the same."""
    same = _standing_for()
    words = re.findall(r"\d+(?:[.,]\d+)*|[^\W\d_]+", text.lower())
    stems = (same.get(word) or same.get(_stem(word), _stem(word)) for word in words if word not in _EMPTY)
    return frozenset(stem.replace(",", "") for stem in stems)
