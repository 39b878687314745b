"""Reading a rule's logic, and judging its conditions, with no model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import SHARED, needs_shared, read_json
from zoo.errors import UserError
from zoo.tasks.rules.clauses import is_well_formed
from zoo.tasks.rules.coverage import COVERED, coverage
from zoo.tasks.rules.deciding import build_case, overrules
from zoo.tasks.rules.judging import OPEN, Verdict, from_scenario, judged_replies
from zoo.tasks.rules.logic import Node
from zoo.tasks.rules.reading import read_rule
from zoo.tasks.rules.records import RULE_DIALOGUE, RuleAnswer, RuleTurn
from zoo.tasks.rules.replies import gist
from zoo.tasks.types import Exchange, Passage, Query

GRANT = """# Heating grant

You can get the heating grant if all of the following apply:

* you rent your home
* you are over 65
* your income is under £20,000 a year"""


def never_sure(claims):
    return [OPEN] * len(claims)


def always_yes(claims):
    return [Verdict("met", 0.99)] * len(claims)


def written(node):
    if node.kind == "condition":
        return node.question
    return f"{node.kind}({' '.join(map(written, node.parts))})"


def case_of(rule, question="Can I get it?", scenario="", history=(), judge=never_sure):
    turn = RuleTurn(
        id="1", question=question, scenario=scenario, history=[Exchange(question=q, answer=a) for q, a in history]
    )
    return build_case(Passage(document="a", text=rule), turn, judge)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (
            "You qualify if you are over 60, live alone and receive a pension.",
            "all(Are you over 60? Do you live alone? Do you receive a pension?)",
        ),
        (
            "You qualify if you're unemployed, disabled or a carer.",
            "any(Are you unemployed? Are you disabled? Are you a carer?)",
        ),
        ("You qualify if you are 65 or over.", "Are you 65 or over?"),
        ("You qualify if you or your partner are retired.", "any(Are you retired? Is your partner retired?)"),
        (
            "You qualify if you do not own a car or have a licence.",
            "all(not(Do you own a car?) not(Do you have a licence?))",
        ),
        ("You qualify if you neither smoke nor keep pets.", "all(not(Do you smoke?) not(Do you keep pets?))"),
        ("You qualify if you care for a child or an adult.", "Do you care for a child or an adult?"),
        (
            "To moor, your boat must be insured and be no longer than 9 m.",
            "all(Is your boat insured? Is your boat no longer than 9 m?)",
        ),
        ("Applicants must:\n* be enrolled\n* not owe fees", "all(Are you enrolled? not(Do you owe fees?))"),
        (
            "You can apply if you get:\n- Income Support\n- Pension Credit",
            "any(Do you get Income Support? Do you get Pension Credit?)",
        ),
        ("You can apply if either (a) you rent, or (b) you lodge.", "any(Do you rent? Do you lodge?)"),
        ("Eligibility:\n- aged 18 to 30\n- not in education", "all(Are you aged 18 to 30? not(Are you in education?))"),
        ("Employees who have passed probation can apply.", "Have you passed probation?"),
        ("It is open to students and to anyone whose rent is high.", "any(Are you a student? Is your rent high?)"),
        (
            "The following are not eligible:\n- interns\n- people who own a home",
            "not(any(Are you an intern? Do you own a home?))",
        ),
        ("Bags over 23 kg are not accepted.", "not(Is the bag over 23 kg?)"),
        ("Children under 8 must be accompanied.", "any(not(Are you under 8?) Are you accompanied?)"),
        ("You can return it within 28 days if it is unworn.", "all(Is it within 28 days? Is it unworn?)"),
        (
            "You can take up to 5 days for the following reasons:\n* A funeral\n* Jury service, or\n* NHS appointments",
            "any(Is it for a funeral? Is it for jury service? Is it for NHS appointments?)",
        ),
        ("It can't be used for:\n- holidays\n- fines", "not(any(Is it for holidays? Is it for fines?))"),
        ("This means you must have a permit to get it.", "Do you have a permit?"),
        ("You can apply if you rent. To get it, you need to fill in the form.", "Do you rent?"),
    ],
)
def test_a_rule_is_read_as_its_logic(rule, expected):
    assert written(case_of(rule).tree) == expected


def test_an_exception_that_only_points_elsewhere_is_no_condition():
    rule = "Residents cannot park except as provided in this chapter."
    assert written(case_of(rule).tree) == "not(Are you a resident?)"


def test_a_statement_before_the_question_is_heard():
    case = case_of(GRANT, "I am 70 and rent my home. Can I get the heating grant?", judge=always_yes)
    assert case.to_ask().question == "Is your income under £20,000 a year?"


def test_only_the_outcome_that_is_asked_about_counts():
    rule = "You can get a permit if you own a car. You get a discount if you are a student."
    assert written(case_of(rule, "Can I get a permit?").tree) == "Do you own a car?"
    assert written(case_of(rule, "Can I get a discount?").tree) == "Are you a student?"
    barred = "# Heating grant\n\nYou can get help with fuel if you rent. You are not eligible if you work."
    assert written(case_of(barred, "Can I get the heating grant?").tree) == "all(Do you rent? not(Do you work?))"
    assert case_of("The office opens at nine.") is None


@pytest.mark.parametrize(
    ("rule", "question", "expected"),
    [
        ("You are exempt from the fee if you rent.", "Do I have to pay the fee?", "no"),
        ("You are exempt from the fee if you rent.", "Am I exempt?", "yes"),
        ("You must pay the fee if you rent.", "Am I exempt from the fee?", "no"),
        ("You cannot join if you rent.", "Can I join?", "no"),
        ("You cannot join if you rent.", "Am I barred from joining?", "yes"),
        ("No permit is needed if you rent.", "Can I park without a permit?", "yes"),
        ("You need a free skip permit if you rent.", "Do I need a permit?", "yes"),
        ("You get a free pass if you rent.", "Can I get a pass?", "yes"),
    ],
)
def test_the_questions_polarity_decides_what_yes_means(rule, question, expected):
    assert case_of(rule, question, history=[("Do you rent?", "Yes")]).decision() == expected


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        ("Are you over 65?", "40", "failed"),
        ("Are you over 65?", "65", "failed"),
        ("Are you over 65?", "Yes, I'm forty", "failed"),
        ("Are you over 65?", "I was born in 1940", "met"),
        ("Are you over 65?", "My wife is 70", "open"),
        ("Are you over 65?", "I'm over 50", "open"),
        ("Are you at least 18?", "18 next month", "failed"),
        ("Are you aged between 16 and 25?", "25", "met"),
        ("Is your income under £20,000 a year?", "I earn £50,000", "failed"),
        ("Is your income under £20,000 a year?", "about 12k", "met"),
        ("Is your income below £20,000 a year?", "We make 3k a month", "failed"),
        ("Is your income under £20,000 a year?", "£11 an hour", "open"),
        ("Is your income under £20,000 a year?", "$5,000", "open"),
        ("Is your income under £20,000 a year?", "I have £500 in savings", "open"),
        ("Are your savings under £6,000?", "none", "met"),
        ("Does it weigh no more than 8 kg?", "22 pounds", "failed"),
        ("Are you taller than 150 cm?", "five feet four", "met"),
        ("Have you worked here for at least a year?", "12 months", "met"),
        ("Have you worked here for 3 years?", "two and a half years", "failed"),
        ("Was it built after 1990?", "1990", "failed"),
        ("Did you retire before 6 April 2016?", "in March 2016", "met"),
        ("Did you retire before 6 April 2016?", "in 2016", "open"),
        ("Do you have 2 or more children?", "just 1 child", "failed"),
    ],
)
def test_amounts_in_a_reply_are_compared_in_code(question, reply, expected):
    assert judged_replies([Exchange(question=question, answer=reply)], always_yes)[0].state == expected


@pytest.mark.parametrize(
    ("condition", "scenario", "expected"),
    [
        ("you are over 65", "My son is 20 and I am 70.", "met"),
        ("you are over 65", "My mother is 90.", "open"),
        ("you are over 65", "I am retired and have 70 sheep.", "open"),
        ("your child is under 5", "I am 30 and have a 3-year-old daughter.", "met"),
        ("your income is under £20,000", "I have £5,000 in the bank.", "open"),
        ("your income is under £20,000", "I earn £3,000 a month.", "failed"),
        ("your boat is no longer than 9 metres", "My boat is insured and 12 metres long.", "failed"),
        ("your boat is no longer than 9 metres", "My boat is 3 metres wide.", "open"),
        ("the bag weighs under 10 kg", "I weigh 80 kg.", "open"),
        ("you work 16 hours a week and earn £100", "I work a lot.", "open"),
    ],
)
def test_an_amount_counts_only_for_what_it_is_an_amount_of(condition, scenario, expected):
    assert (
        from_scenario([Node("condition", condition)], scenario, "", always_yes).get(condition, OPEN).state == expected
    )


def test_the_model_says_whether_an_amount_is_relevant_and_never_how_it_compares():
    node, claims = Node("condition", "you have lived in Wales for at least 3 years"), []

    def judge(own):
        claims.extend(own)
        return always_yes(own)

    assert from_scenario([node], "I have lived in Cardiff for 1 year.", "", judge)[node.text].state == "failed"
    assert [claim.said for claim in claims] == ["I have lived in cardiff for at least 3 years."]
    assert not from_scenario([node], "I have lived in France for 9 years.", "", never_sure)


@pytest.mark.parametrize(
    ("expected", "replies"),
    [
        ("yes", ["Yep!", "I do", "Of course", "well, yes I am", "I'm afraid so"]),
        ("no", ["No, I own it", "I don't", "not yet", "Never"]),
        ("unsure", ["Not sure", "I don't know", "no idea", "maybe", "I'd have to check"]),
        (None, ["I own it", "I do odd jobs", "No pets live here", "I have a flat"]),
    ],
)
def test_the_gist_of_a_reply(expected, replies):
    assert {reply: gist(reply) for reply in replies} == dict.fromkeys(replies, expected)


def test_what_is_not_known_stays_open_and_is_not_asked_again():
    history = [("Do you rent your home?", "Not sure"), ("Are you over 65?", "yes")]
    assert case_of(GRANT, history=history, judge=always_yes).to_ask().question.startswith("Is your income")
    case = case_of(GRANT, history=[*history, ("Is your income under £20,000 a year?", "yes")], judge=always_yes)
    assert (case.decision(), case.to_ask(), [node.text for node in case.unknown()]) == (
        "inquire",
        None,
        ["you rent your home"],
    )


def test_a_reply_may_settle_other_conditions_too():
    rule = "You can join if you are over 18 and you are under 30."
    assert case_of(rule, history=[("Are you over 18?", "40")]).decision() == "no"
    assert case_of(GRANT, history=[("Do you rent your home?", "Yes, but I am only 40")]).decision() == "no"


def test_what_the_scenario_met_stays_met_once_a_reply_has_decided():
    case = case_of(GRANT, scenario="I am 70.", history=[("Do you rent your home?", "No")])
    assert [part.state for part in case.logic().parts] == ["failed", "met", "open"]


def test_a_history_in_other_words_is_understood_and_still_bars_an_early_yes():
    assert case_of(GRANT, history=[("Are you aged under 65?", "Yes")]).decision() == "no"
    case = case_of(GRANT, history=[("Do you rent your own home?", "Yes")])
    assert not case.is_clear and overrules(case, "yes", 1.0) and not overrules(case, "inquire", 0.5)
    assert not overrules(case_of(GRANT, history=[("Are you aged under 65?", "Yes")]), "inquire", 0.5)


def test_a_cap_on_an_amount_blocks_a_yes():
    rule = "You can request up to 240 hours of leave."
    assert case_of(rule, "Can I request 400 hours of leave?").decision() == "no"
    assert case_of(rule, "Can I request 40 hours of leave?") is None


def test_conditions_are_the_rules_own_words_and_no_lead_in():
    rule = Passage(document="a", text="You can join if:\n* you rent, and\n* you don't own a car")
    case = case_of(rule.text, history=[("Do you own a car?", "No")])
    assert [(item.text, item.state) for item in case.conditions(rule)] == [
        ("you rent", "open"),
        ("you don't own a car", "met"),
    ]
    assert RuleAnswer(id="1", text="", logic=case.logic()).notes() == [
        "[open] all of:",
        "  [open] you rent <- asked",
        "  [met] not:",
        "    [failed] you own a car",
    ]


def test_a_rule_covers_a_question_by_its_topic():
    rule = Passage(document="a", text="You can get a parking permit if you own a car.")
    asked = ["Can I get a fishing permit?", "I'm 70, can I park?", "Am I eligible?"]
    assert [coverage(question, rule, never_sure) for question in asked] == [0, 1, 1]
    titled = rule.model_copy(update={"title": "Parking"})
    assert coverage("Can I leave my wagon outside?", titled, always_yes) >= COVERED
    assert coverage("Can I sell a car?", titled, lambda claims: [Verdict("failed")]) < COVERED


def test_what_a_message_means_in_a_chat():
    query = Query("chat", "Can I get it?", live=True)
    waiting = query, RuleAnswer(id="1", text="Are you a lodger?", decision="inquire")
    for message in ("What does that mean?", "why?", "What is a lodger?", "Sorry, I don't understand"):
        assert RULE_DIALOGUE.next_query(message, waiting) == query
    for message, reply in (("70?", "70?"), ("I rent a room. Does that count?", "I rent a room.")):
        assert RULE_DIALOGUE.next_query(message, waiting).history == [Exchange(question=waiting[1].text, answer=reply)]
    assert RULE_DIALOGUE.next_query("Can I park?", waiting) == Query("chat", "Can I park?", live=True)

    stuck = query, RuleAnswer(id="1", text="", answered=False, unknown=["you rent"])
    assert RULE_DIALOGUE.next_query("I checked, and I rent.", stuck).scenario == "I checked, and I rent."
    with pytest.raises(UserError, match="no follow-up"):
        RULE_DIALOGUE.next_query("yes", stuck)


def test_a_stutter_is_not_well_formed():
    assert is_well_formed("is your child under 5?")
    assert not any(map(is_well_formed, ["Is your child is your child is your child", "rent?", "Do do you rent?"]))


def test_the_model_judges_each_condition_of_a_long_rule_once():
    rule = "You qualify if all of these apply:\n" + "".join(
        f"* you hold a {'x' * (i % 9 + 2)}{chr(97 + i % 26)}{chr(97 + i // 26)} permit\n" for i in range(600)
    )
    claims = []
    case = case_of(rule, scenario="I like cats. " * 300, judge=lambda own: claims.extend(own) or never_sure(own))
    assert len(case.tree.parts) == len(claims) == 600 and max(len(claim.said) for claim in claims) < 600


WORDS = (
    "you You must if unless and or not no , . : ; ( ) (a) - * \n \n\n # are is have be who whose a the students all of"
    " following either can to for over under 5 £20k 1990 1,5 years kg between except only within requires they ? ’"
)
SOUP = st.lists(st.sampled_from(WORDS.split(" ")), max_size=25).map(" ".join)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(SOUP, SOUP, SOUP)
def test_any_words_give_conditions_that_point_into_the_rule(start, end, said):
    for text in (f"{start} {end}", f"You qualify if {start}:\n* {end}\n* {said}", f"{start} must {end}"):
        case = case_of(text, scenario=said, history=[(start, said), (f"Are you {end}?", said)])
        for item in case.conditions(Passage(document="a", text=text)) if case else ():
            assert text[item.start : item.end] == item.text != ""


@needs_shared
def test_most_real_rules_are_read_and_give_well_formed_questions():
    rules = read_json(SHARED / "data/or_sharc/id2snippet.json").values()
    trees = [tree for text in rules if (tree := read_rule(Passage(document="a", text=text), "Am I eligible?").tree)]
    questions = [node.question for tree in trees for node in tree.conditions()]
    assert len(trees) > 0.55 * len(rules)
    assert sum(map(is_well_formed, questions)) > 0.97 * len(questions)
