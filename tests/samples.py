"""A few model-written rows in each data set's official layout."""

import json

from zoo import registry


def _text(number):
    return f"The bridge {number} was built by Tarn Works. It opened in {1900 + number}."


def _span(number, text):
    return {"text": text, "answer_start": _text(number).find(text)}


def _boolq(number):
    return {
        "question": f"is bridge {number} open",
        "title": "Bridge",
        "answer": number % 2 == 0,
        "passage": _text(number),
    }


def _squad2(number):
    qas = [
        {"id": f"a{number}", "question": f"Who built bridge {number}?", "answers": [_span(number, "Tarn Works")]},
        {"id": f"b{number}", "question": f"Who painted bridge {number}?", "answers": [], "is_impossible": True},
    ]
    return {"title": "Bridge", "paragraphs": [{"context": _text(number), "qas": qas}]}


def _quac(number):
    refusal = {"text": "CANNOTANSWER", "answer_start": len(_text(number)) + 1}
    qas = [
        {"id": f"d{number}_q#{turn}", "question": question, "answers": [answer], "orig_answer": answer}
        for turn, (question, answer) in enumerate([("Who built it?", _span(number, "Tarn Works")), ("Why?", refusal)])
    ]
    return {
        "title": "Bridge",
        "paragraphs": [{"id": f"d{number}", "context": f"{_text(number)} CANNOTANSWER", "qas": qas}],
    }


def _musique(number):
    texts = [_text(number), "Tarn Works was founded by Edda Marlow.", "The river is long."]
    return {
        "id": f"2hop__{number}",
        "question": f"Who founded the builder of bridge {number}?",
        "paragraphs": [
            {"idx": place, "title": "Tarn", "paragraph_text": text, "is_supporting": place < 2}
            for place, text in enumerate(texts)
        ],
        "question_decomposition": [
            {"answer": "Tarn Works", "paragraph_support_idx": 0},
            {"answer": "Edda Marlow", "paragraph_support_idx": 1},
        ],
        "answer": "Edda Marlow",
        "answer_aliases": ["Marlow"],
        "answerable": True,
    }


def _two_wiki(number):
    return {
        "_id": f"w{number}",
        "question": f"Who founded the builder of bridge {number}?",
        "context": [
            ["Bridge", [_text(number)]],
            ["Tarn Works", ["It was founded by Edda Marlow."]],
            ["River", ["Long."]],
        ],
        "supporting_facts": [["Bridge", 0], ["Tarn Works", 0]],
        "evidences": [["Bridge", "builder", "Tarn Works"], ["Tarn Works", "founder", "Edda Marlow"]],
        "answer": "Edda Marlow",
    }


def _sharc(number):
    return {
        "utterance_id": f"u{number}",
        "snippet": "You may fish if you have a permit.",
        "question": f"May I fish on day {number}?",
        "scenario": "",
        "history": [],
        "answer": ["Yes", "No", "Irrelevant", "Do you have a permit?"][number % 4],
    }


SAMPLES = {
    "boolq": _boolq,
    "squad2": _squad2,
    "quac": _quac,
    "musique": _musique,
    "2wikimultihopqa": _two_wiki,
    "sharc": _sharc,
}


def write_sample(name, folder):
    """Under the names that the data set would download, so that it downloads nothing."""
    folder.mkdir(parents=True)
    downloads = registry.dataset(name).downloads
    for split, numbers in (("train", range(8)), ("dev", range(8, 12))):
        file = downloads[split][0].name if downloads else f"{split}.jsonl"
        (folder / file).write_text("\n".join(json.dumps(SAMPLES[name](number)) for number in numbers))
