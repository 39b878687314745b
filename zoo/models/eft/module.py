"""EFT: one encoder, an answer decoder over the fused rules, and an entailment decoder over one of them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zoo.data.features import Batch
from zoo.errors import UserError
from zoo.layers.common import Ragged, group_means, log_odds, longs, masked_mean
from zoo.models.base import ZooModule
from zoo.models.eft.features import Candidate, EFTFeaturiser, Inputs
from zoo.models.eft.heads import EntailmentDecoder, RuleHead
from zoo.models.eft.search import BeamSearch
from zoo.models.eft.settings import EFTSettings
from zoo.models.eft.t5 import T5, KeysValues
from zoo.models.eft.wording import recased, repeats
from zoo.models.grid import Grid
from zoo.tasks.rules.conjunctions import checked_yes
from zoo.tasks.rules.edus import edu_spans
from zoo.tasks.rules.entailment import STATES
from zoo.tasks.rules.records import DECISIONS, Condition, RuleAnswer, RuleTurn
from zoo.tasks.rules.search import RuleSearch
from zoo.tasks.rules.task import RULES
from zoo.tasks.types import Collection
from zoo.text.retrieval import Blend, Lexical, Retriever

MOST_FOLLOW_UPS = 12


class EFT(ZooModule):
    task = RULES
    settings_type = EFTSettings
    settings: EFTSettings

    def __init__(self, settings: EFTSettings, parts: dict[str, ZooModule] | None = None) -> None:
        super().__init__(settings, parts)
        if settings.dense and not isinstance(self.parts.get("dense"), Retriever):
            raise UserError(f"--model.dense {settings.dense} is not a retriever")
        self.t5 = T5(settings.backbone, settings.lora_rank, settings.backbone_dropout, settings.gradient_checkpointing)
        width = settings.entailment_width or self.t5.width
        self.entailment = (
            EntailmentDecoder(self.t5.width, width, self.t5.config.num_heads) if settings.entailment_weight else None
        )
        self.rule_head = RuleHead(self.t5.width)
        self.yes_no = [int(ids[0]) for ids in self.t5.pieces.ids(["yes", "no"])]

    def featuriser(self, collection: Collection, cache: Path | None = None) -> EFTFeaturiser:
        dense, weight = self.parts.get("dense"), self.settings.lexical_weight
        blend = Blend([(weight, Lexical()), (1 - weight, dense)] if isinstance(dense, Retriever) else [(1, Lexical())])
        search = RuleSearch(blend, collection, self.settings.history_in_query, cache)
        return EFTFeaturiser(self.settings, self.t5, search, dense.identity() if dense else "")

    def encode(self, inputs: Inputs) -> Tensor:
        return self.t5.encode(inputs.sequences, np.arange(inputs.sequences.total))

    def rule_logits(self, states: Tensor, inputs: Inputs) -> Tensor:
        rows = (states if self.settings.tune_on_rule else states.detach()).index_select(0, inputs.summary_rows)
        count = len(inputs.layout.slots)
        summaries = group_means(rows, inputs.summary_groups, 2 * count).view(count, -1)
        return self.rule_head(summaries, inputs.retrieval_scores, inputs.layout)

    def _naming(self, states: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The logits that name the rule at prediction, and the part of them that owes nothing to the retriever."""
        prior = self.rule_head.trust * inputs.layout.pad(inputs.retrieval_scores)
        fits = self.rule_logits(states, inputs) - prior
        return (fits + self.settings.retriever_trust * prior).cpu(), fits.cpu()

    def decisions(self, first: Tensor) -> Tensor:
        """Log-probabilities of yes, no and anything else, from the first token's."""
        yes, no = self.yes_no
        others = first.clone()
        others[:, yes] = others[:, no] = -torch.inf
        return torch.stack([first[:, yes], first[:, no], others.logsumexp(1)], 1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        inputs, targets = batch.inputs, batch.inputs.targets
        states = self.encode(inputs)
        logits = self.t5.logits(self.t5.memory(states, inputs.tokens), targets.inputs, targets.layout)
        return self.losses_from(states, logits, inputs)

    def losses_from(self, states: Tensor, logits: Tensor, inputs: Inputs) -> dict[str, Tensor]:
        targets, settings = inputs.targets, self.settings
        assert targets is not None
        losses = {
            "answer": functional.cross_entropy(logits, targets.labels),
            "rule": functional.cross_entropy(self.rule_logits(states, inputs), targets.gold),
        }
        total = losses["answer"] + losses["rule"]
        if self.entailment:
            predicted = self.entailment(states.index_select(0, targets.markers), targets.marker_layout)
            each = functional.cross_entropy(predicted, targets.states, ignore_index=-1, reduction="none")
            losses["entailment"] = masked_mean(each, targets.states >= 0)
            total = total + settings.entailment_weight * losses["entailment"]
        if settings.decision_weight:
            lengths = targets.layout.real.sum(1)
            firsts = lengths.cumsum(0) - lengths
            label = targets.labels[firsts]
            decision = torch.where(label == self.yes_no[0], 0, torch.where(label == self.yes_no[1], 1, 2))
            losses["decision"] = functional.cross_entropy(self.decisions(logits[firsts]), decision)
            total = total + settings.decision_weight * losses["decision"]
        return {"loss": total, **losses}

    def answer(self, batch: Batch) -> list[RuleAnswer]:
        states = self.encode(batch.inputs)
        return self.explained(batch, states, *self._generate(batch.records, states, batch.inputs))

    def inspect(self, batch: Batch) -> dict[str, Grid]:
        inputs, states = batch.inputs, self.encode(batch.inputs)
        names = [item.rule.title or item.name for item in inputs.candidates[0]]
        named = self._naming(states, inputs)[0][0].softmax(0).numpy()
        found = {
            "retrieved": Grid(inputs.retrieval_scores[:, None].cpu().numpy(), names, ["score"]),
            "named": Grid(named[:, None], names, ["probability"]),
            "decision": Grid(self._generate(batch.records, states, inputs)[1].numpy(), ["probability"], [*DECISIONS]),
        }
        if self.entailment:
            chosen = inputs.candidates[0][named.argmax()]
            edus = [chosen.rule.text[start:end] for start, end in edu_spans(chosen.rule.text)]
            chances = self._condition_logits(states, [chosen])[0, : len(edus)].softmax(1)
            found["conditions"] = Grid(chances.cpu().numpy(), edus, [*STATES])
        return found

    def _generate(self, records: Sequence[RuleTurn], states: Tensor, inputs: Inputs) -> tuple[list[str], Tensor]:
        """Each turn's answer, and its probabilities of yes, no and inquire."""
        settings, t5 = self.settings, self.t5
        memory = t5.memory(states, inputs.tokens)
        past: list[KeysValues] = []
        first = t5.step(memory, torch.full((len(records), 1), t5.start, device=self.device), past)[:, 0].log_softmax(1)
        chances = self.decisions(first).exp().cpu()
        # A turn that finds no question to ask takes the likelier of yes and no.
        texts: list[str] = [DECISIONS[index] for index in chances[:, :2].argmax(1)]
        checked = {
            row: checked_yes(inputs.candidates[row][0].rule.text, record)
            for row, record in enumerate(records)
            if settings.check_yes and chances[row].argmax() == 0
        }
        too_soon = [row for row, decision in checked.items() if decision == "inquire"]
        for row, decision in checked.items():
            if decision != "yes":
                # The decision that replaces a yes takes over its probability.
                chances[row, DECISIONS.index(decision)] += chances[row, 0]
                chances[row, 0] = 0
            if decision == "no":
                texts[row] = "no"
        open_rows = [
            row
            for row, record in enumerate(records)
            if checked.get(row) != "no"
            and not (settings.decide_first and chances[row].argmax() < 2)
            and not ((settings.never_repeat or record.live) and len(record.history) >= MOST_FOLLOW_UPS)
        ]
        if not open_rows:
            return texts, chances
        for row in open_rows if settings.decide_first else too_soon:
            first[row, self.yes_no] = -torch.inf

        def accept(index: int, tokens: list[int]) -> bool:
            text, record = t5.pieces.decode(tokens), records[open_rows[index]]
            return (
                text in DECISIONS[:2]
                or not (settings.never_repeat or record.live)
                or (bool(text) and not repeats(text, record.history))
            )

        rows = torch.tensor(open_rows, device=self.device)
        search = BeamSearch(t5, settings.beams, settings.length_penalty, settings.max_answer_tokens)
        found = search.run(
            memory.select(rows), first[rows], [(keys[rows], values[rows]) for keys, values in past], accept
        )
        for row, tokens in zip(open_rows, found, strict=True):
            if tokens is not None:
                texts[row] = t5.pieces.decode(tokens)
        return texts, chances

    def explained(self, batch: Batch, states: Tensor, texts: list[str], chances: Tensor) -> list[RuleAnswer]:
        """Adds the rule and its conditions to answers that are already settled."""
        inputs = batch.inputs
        logits, fits = self._naming(states, inputs)
        places = logits.argmax(1).tolist()
        chosen = [own[place] for own, place in zip(inputs.candidates, places, strict=True)]
        answers = []
        for row, (record, text, candidate, conditions) in enumerate(
            zip(batch.records, texts, chosen, self._conditions(states, chosen), strict=True)
        ):
            kind = DECISIONS.index(text) if text in DECISIONS[:2] else 2
            chance, rule = float(chances[row, kind]), candidate.rule
            asked, said = (set(terms) for terms in Lexical.terms([record.question, rule.text]))
            answers.append(
                RuleAnswer(
                    id=record.id,
                    text=recased(text, [rule.text, record.question]) if kind == 2 else text.title(),
                    score=chance,
                    evidence=[rule.evidence(0, len(rule.text))],
                    decision=DECISIONS[kind],
                    probability=chance,
                    rule=candidate.name,
                    conditions=conditions,
                    retrieved=inputs.retrieved[row],
                    signals=[
                        log_odds(chance),
                        kind == 2,
                        fits[row, places[row]],
                        len(asked & said) / max(1, len(asked)),
                    ],
                )
            )
        return answers

    def _condition_logits(self, states: Tensor, chosen: Sequence[Candidate]) -> Tensor:
        assert self.entailment
        markers = longs(np.concatenate([item.markers for item in chosen]))
        markers, layout = self.on_device((markers, Ragged.of([len(item.markers) for item in chosen])))
        return layout.pad(self.entailment(states[markers], layout))

    def _conditions(self, states: Tensor, chosen: Sequence[Candidate]) -> list[list[Condition]]:
        if not self.entailment:
            return [[] for _ in chosen]
        predicted = self._condition_logits(states, chosen).argmax(2).tolist()
        return [
            [
                Condition(**dict(item.rule.evidence(*span)), state=STATES[state])
                for span, state in zip(edu_spans(item.rule.text), row, strict=False)
            ]
            for item, row in zip(chosen, predicted, strict=True)
        ]
