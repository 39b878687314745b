"""The official evaluators' rules in plain loops, on the files' own JSON. Nothing here uses zoo."""

import math
import re
import string
from collections import Counter
from statistics import fmean


def words(text):
    text = "".join(letter for letter in text.lower() if letter not in string.punctuation)
    return re.sub(r"\b(a|an|the)\b", " ", text).split()


def precision_recall(ours, theirs):
    shared = sum(min(ours.count(item), theirs.count(item)) for item in set(ours))
    return (shared / len(ours), shared / len(theirs)) if shared else (0, 0)


def f1_of(precision, recall):
    return 2 * precision * recall / (precision + recall) if precision + recall else 0


def squad_f1(predicted, gold):
    ours, theirs = words(predicted), words(gold)
    return f1_of(*precision_recall(ours, theirs)) if ours and theirs else float(ours == theirs)


def percentages(**columns):
    return {name: 100 * fmean(values) for name, values in columns.items() if values}


def squad2(questions, predictions):
    f1, em, has_answer = [], [], []
    for question in questions:
        golds = [item["text"] for item in question["answers"] if words(item["text"])] or [""]
        f1.append(max(squad_f1(predictions[question["id"]], gold) for gold in golds))
        em.append(max(words(predictions[question["id"]]) == words(gold) for gold in golds))
        has_answer.append(bool(question["answers"]))
    return percentages(
        f1=f1,
        em=em,
        has_answer_f1=[score for score, has in zip(f1, has_answer, strict=True) if has],
        no_answer_accuracy=[score for score, has in zip(em, has_answer, strict=True) if not has],
    )


def boolq(rows, labels):
    return percentages(accuracy=[row["answer"] == label for row, label in zip(rows, labels, strict=True)])


def quac(dialogues, predictions):
    def f1(predicted, gold):
        if gold == "CANNOTANSWER":
            return float(predicted == gold)
        return f1_of(*precision_recall(words(predicted), words(gold)))

    kept, unfiltered, heq, whole = [], [], [], []
    for dialogue in dialogues:
        is_good = True
        for question in dialogue:
            golds = [item["text"] for item in question["answers"]]
            refusals = golds.count("CANNOTANSWER")
            golds = ["CANNOTANSWER"] if refusals >= len(golds) - refusals else [g for g in golds if g != "CANNOTANSWER"]
            if question["id"] not in predictions:
                is_good = False
                for column in (kept, unfiltered, heq):
                    column.append(0)
                continue
            rests = [golds[:i] + golds[i + 1 :] for i in range(len(golds))] if len(golds) > 1 else [golds]
            human = 1
            if len(golds) > 1:
                human = sum(max(f1(own, g) for g in rest) for own, rest in zip(golds, rests, strict=True)) / len(golds)
            ours = sum(max(f1(predictions[question["id"]], g) for g in rest) for rest in rests) / len(rests)
            unfiltered.append(ours)
            if human >= 0.4:
                kept.append(ours)
                heq.append(ours >= human)
                is_good &= ours >= human
        whole.append(is_good)
    return percentages(f1=kept, unfiltered_f1=unfiltered, heq_q=heq, heq_d=whole)


def musique(rows, predictions):
    f1, em, support = [], [], []
    for row, given in zip(rows, predictions, strict=True):
        if row["answerable"]:
            golds = [row["answer"], *row["answer_aliases"]]
            f1.append(max(squad_f1(given["predicted_answer"], gold) for gold in golds))
            em.append(max(words(given["predicted_answer"]) == words(gold) for gold in golds))
            ours = list(set(given["predicted_support_idxs"]))
            theirs = [item["idx"] for item in row["paragraphs"] if item["is_supporting"]]
            support.append(f1_of(*precision_recall(ours, theirs)) if ours or theirs else 1)
    return percentages(answer_f1=f1, answer_em=em, support_f1=support)


def two_wiki(rows, predictions, aliases):
    def answer_scores(predicted, gold):
        ours, theirs = words(predicted), words(gold)
        is_decisive = ours != theirs and any(side in (["yes"], ["no"], ["noanswer"]) for side in (ours, theirs))
        precision, recall = (0, 0) if is_decisive else precision_recall(ours, theirs)
        return ours == theirs, f1_of(precision, recall), precision, recall

    def set_scores(ours, theirs):
        precision, recall = precision_recall(list(ours), list(theirs))
        return ours == theirs, f1_of(precision, recall), precision, recall

    def plain(triple):
        return tuple(
            " ".join(text.lower().translate(str.maketrans("", "", string.punctuation)).split()) for text in triple
        )

    columns = {f"{part}_{name}": [] for part in ("answer", "support", "evidence", "joint") for name in ("em", "f1")}
    for row in rows:
        key, parts = row["_id"], {}
        if key in predictions["answer"]:
            golds = [row["answer"], *aliases.get(row["answer_id"], [])]
            each = [answer_scores(predictions["answer"][key], gold) for gold in golds]
            parts["answer"] = [max(column) for column in zip(*each, strict=True)]
        if key in predictions["sp"]:
            sides = predictions["sp"][key], row["supporting_facts"]
            parts["support"] = set_scores(*({(title.lower(), index) for title, index in side} for side in sides))
        if key in predictions["evidence"]:
            ours, theirs = set(map(plain, predictions["evidence"][key])), list(map(plain, row["evidences"]))
            matches = sum(triple in theirs for triple in ours)
            precision, recall = (matches / len(ours), matches / len(theirs)) if matches else (0, 0)
            parts["evidence"] = matches == len(ours) == len(theirs), f1_of(precision, recall), precision, recall
        if len(parts) == 3:
            em, _, precision, recall = (math.prod(column) for column in zip(*parts.values(), strict=True))
            parts["joint"] = em, f1_of(precision, recall)
        for name, column in columns.items():
            part, measure = name.split("_")
            column.append(parts.get(part, (0, 0))[measure == "f1"])
    return percentages(**columns)


def sharc(golds, predictions):
    """On text that is already split into tokens by spaces."""

    def kind(text):
        return text.lower() if text.lower() in ("yes", "no", "irrelevant") else "more"

    pairs = list(zip(golds, predictions, strict=True))
    recalls = [
        fmean(kind(ours) == name for gold, ours in pairs if kind(gold) == name) for name in set(map(kind, golds))
    ]
    scores = percentages(micro=[kind(gold) == kind(ours) for gold, ours in pairs], macro=recalls)
    asked = [(gold.lower().split(), ours.lower().split()) for gold, ours in pairs if kind(gold) == kind(ours) == "more"]
    gold_length, length = (sum(len(pair[side]) for pair in asked) for side in (0, 1))
    precisions = []
    for order in range(1, 5):
        matched = possible = 0
        for gold, ours in asked:
            theirs, mine = (Counter(tuple(t[i : i + order]) for i in range(len(t) - order + 1)) for t in (gold, ours))
            matched, possible = matched + sum((theirs & mine).values()), possible + sum(mine.values())
        precisions.append((matched + 1) / (possible + 1))
        brevity = min(1, math.exp(1 - gold_length / length)) if length and gold_length else 0
        scores[f"bleu{order}"] = round(100 * brevity * math.prod(precisions) ** (1 / order), 2)
    return scores
