"""EFT retrieves rules, settles its answer, and then names the rule and the state of each of its conditions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from zoo.data.features import Batch
from zoo.errors import UserError
from zoo.layers.common import Ragged, log_odds, longs
from zoo.layers.devices import to_device
from zoo.models.eft.decoding import generate
from zoo.models.eft.features import Candidate, EFTFeaturiser, Inputs
from zoo.models.eft.following import followed, with_plain_replies
from zoo.models.eft.judge import T5Judge
from zoo.models.eft.network import EFTNetwork
from zoo.models.eft.retrieval import CandidatePools
from zoo.models.eft.settings import EFTSettings
from zoo.models.eft.wording import recased
from zoo.models.matrix import LabelledMatrix
from zoo.models.pipeline import Pipeline
from zoo.retrieval.retrievers import BM25, Hybrid, Retriever
from zoo.retrieval.rules import RuleSearch
from zoo.tasks.rules.deciding import Case, build_case
from zoo.tasks.rules.edus import edu_spans
from zoo.tasks.rules.entailment import STATES
from zoo.tasks.rules.judging import Judge
from zoo.tasks.rules.records import DECISIONS, RULE_DIALOGUE, Condition, Decision, RuleAnswer, RuleTurn
from zoo.tasks.types import Collection, Passage
from zoo.text.terms import search_terms


class EFTPipeline(Pipeline):
    task = RULE_DIALOGUE
    settings_type = EFTSettings
    network_type = EFTNetwork
    works_in_fp16 = False
    settings: EFTSettings
    network: EFTNetwork

    def __init__(self, settings: EFTSettings) -> None:
        super().__init__(settings)
        self.judge = T5Judge(self.network.t5, is_trained=settings.judge_weight > 0)

    def retrieval(self, collection: Collection, cache: Path | None) -> CandidatePools:
        dense, weight = self.parts.get("dense"), self.settings.lexical_weight
        if dense is None:
            retriever = Hybrid([(1, BM25())])
        elif isinstance(dense, Retriever):
            retriever = Hybrid([(weight, BM25()), (1 - weight, dense)])
        else:
            raise UserError(f"--model.dense {self.settings.dense} is not a retriever")
        search = RuleSearch(retriever, collection, self.settings.history_in_query, cache)
        return CandidatePools(self.settings, search, dense.identity() if dense else "")

    def featuriser(self, collection: Collection) -> EFTFeaturiser:
        return EFTFeaturiser(self.settings, self.network.t5, collection)

    def weights_changed(self) -> None:
        self.judge.remembered.clear()

    def decode(self, batch: Batch) -> list[RuleAnswer]:
        if self.settings.follow_logic:
            return self._decode_with_logic(batch)
        states = self.network.encode(batch.inputs)
        texts, chances = generate(self.network, self.settings, batch.records, states, batch.inputs)
        return self.explained(batch, states, texts, chances)

    def _decode_with_logic(self, batch: Batch) -> list[RuleAnswer]:
        """Where only one rule is in question and its logic is clear, the network has nothing to add and is not run."""
        plain = self._with_plain_replies(batch)
        lone = {row: own[0] for row, own in enumerate(plain.inputs.candidates.value) if len(own) == 1}
        cases = self._cases([item.rule for item in lone.values()], [plain.records[row] for row in lone])
        answers = {}
        for (row, candidate), case in zip(lone.items(), cases, strict=True):
            if case and case.is_clear:
                record = plain.records[row]
                unwritten = RuleAnswer(**_about(record, candidate), text="")
                answers[row] = followed(unwritten, case, candidate.rule, record, self.judge)
        if others := [row for row in range(len(plain.records)) if row not in answers]:
            rest = self._of_records(plain, [plain.records[row] for row in others])
            answers |= zip(others, self._decode_with_network(rest), strict=True)
        return [answers[row] for row in sorted(answers)]

    def _decode_with_network(self, batch: Batch) -> list[RuleAnswer]:
        """Names the rule first, since the decoder is only needed where that rule's logic is unclear."""
        states = self.network.encode(batch.inputs)
        rules = [item.rule for item in _named(self._naming(states, batch.inputs)[0], batch.inputs)]
        cases = self._cases(rules, batch.records)
        clear = [row for row, case in enumerate(cases) if case and case.is_clear]
        texts, chances = generate(self.network, self.settings, batch.records, states, batch.inputs, clear)
        answers = self.explained(batch, states, texts, chances)
        return [followed(*row, self.judge) for row in zip(answers, cases, rules, batch.records, strict=True)]

    def _cases(self, rules: Sequence[Passage], records: Sequence[RuleTurn]) -> list[Case | None]:
        def build_cases(judge: Judge) -> list[Case | None]:
            return [build_case(rule, record, judge) for rule, record in zip(rules, records, strict=True)]

        if len(rules) > 1:
            self.judge.prefetch(build_cases)
        return build_cases(self.judge)

    def _with_plain_replies(self, batch: Batch) -> Batch:
        return self._of_records(batch, [with_plain_replies(record, self.judge) for record in batch.records])

    def _of_records(self, batch: Batch, records: list[RuleTurn]) -> Batch:
        """For some of the batch's turns, which may have been reworded."""
        if records == batch.records:
            return batch
        featuriser = self.featuriser({item.name: item.rule for own in batch.inputs.candidates.value for item in own})
        inputs = featuriser.collate(records, featuriser.prepare(records, training=False), None)
        return Batch(records, to_device(inputs, self.device))

    def explained(self, batch: Batch, states: Tensor, texts: list[str], chances: Tensor) -> list[RuleAnswer]:
        """Adds the rule and its conditions to answers that are already settled."""
        logits, fits = self._naming(states, batch.inputs)
        places = logits.argmax(1).tolist()
        named = _named(logits, batch.inputs)
        conditions = self._conditions(states, named)
        answers = []
        for row, record in enumerate(batch.records):
            rule, text = named[row].rule, texts[row]
            decision: Decision = "yes" if text == "yes" else "no" if text == "no" else "inquire"
            chance = float(chances[row, DECISIONS.index(decision)])
            if self.settings.follow_logic and text and decision == "inquire":
                text = f"{text.rstrip(' .?')}?"
            asked, said = map(set, search_terms([record.question, rule.text]))
            answer = RuleAnswer(
                **_about(record, named[row]),
                text=recased(text, [rule.text, record.question]) if decision == "inquire" else text.title(),
                score=chance,
                decision=decision,
                probability=chance,
                conditions=conditions[row],
                signals={
                    "decision_log_odds": log_odds(chance),
                    "is_question": decision == "inquire",
                    "rule_fit": float(fits[row, places[row]]),
                    "question_words_in_rule": len(asked & said) / max(1, len(asked)),
                },
            )
            answers.append(answer)
        return answers

    def matrices(self, batch: Batch) -> dict[str, LabelledMatrix]:
        inputs, states = batch.inputs, self.network.encode(batch.inputs)
        candidates = inputs.candidates.value[0]
        names = [item.rule.title or item.name for item in candidates]
        named = self._naming(states, inputs)[0][0].softmax(0).numpy()
        _, chances = generate(self.network, self.settings, batch.records, states, inputs)
        found = {
            "retrieved": LabelledMatrix(inputs.retrieval_scores[:, None].cpu().numpy(), names, ["score"]),
            "named": LabelledMatrix(named[:, None], names, ["probability"]),
            "decision": LabelledMatrix(chances.numpy(), ["probability"], [*DECISIONS]),
        }
        if self.settings.follow_logic:
            # Code settles most states, so they are shown as the answer has them.
            conditions = self.decode(batch)[0].conditions
            marks = np.array([[item.state == state for state in STATES] for item in conditions], np.float32)
            found["conditions"] = LabelledMatrix(
                marks.reshape(-1, len(STATES)), [item.text for item in conditions], [*STATES]
            )
        elif self.network.entailment:
            chosen = candidates[named.argmax()]
            edus = [chosen.rule.text[start:end] for start, end in edu_spans(chosen.rule.text)]
            chances = self._condition_logits(states, [chosen])[0, : len(edus)].softmax(1)
            found["conditions"] = LabelledMatrix(chances.cpu().numpy(), edus, [*STATES])
        return found

    def _naming(self, states: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The logits that name the rule at prediction, and the part of them that owes nothing to the retriever."""
        prior = self.network.rule_head.trust * inputs.layout.pad(inputs.retrieval_scores)
        fits = self.network.rule_logits(states, inputs) - prior
        return (fits + self.settings.retriever_trust * prior).cpu(), fits.cpu()

    def _condition_logits(self, states: Tensor, chosen: Sequence[Candidate]) -> Tensor:
        assert self.network.entailment
        markers = longs(np.concatenate([item.markers for item in chosen]))
        markers, layout = to_device((markers, Ragged.of([len(item.markers) for item in chosen])), self.device)
        return layout.pad(self.network.entailment(states[markers], layout))

    def _conditions(self, states: Tensor, chosen: Sequence[Candidate]) -> list[list[Condition]]:
        if not self.network.entailment:
            return [[] for _ in chosen]
        predicted = self._condition_logits(states, chosen).argmax(2).tolist()
        return [
            [
                Condition(**dict(item.rule.evidence(*span)), state=STATES[state])
                for span, state in zip(edu_spans(item.rule.text), row, strict=False)
            ]
            for item, row in zip(chosen, predicted, strict=True)
        ]


def _about(record: RuleTurn, named: Candidate) -> dict[str, Any]:
    """The fields of an answer that say which turn and which rule it is about."""
    evidence = named.rule.evidence_by_page(0, len(named.rule.text))
    return {"id": record.id, "rule": named.name, "evidence": evidence, "retrieved": list(record.retrieved)}


def _named(logits: Tensor, inputs: Inputs) -> list[Candidate]:
    return [own[place] for own, place in zip(inputs.candidates.value, logits.argmax(1).tolist(), strict=True)]
