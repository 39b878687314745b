"""EFT's LightningModule."""

import torch
from torch import Tensor
from torch.nn import functional

from zoo.data.features import Batch
from zoo.layers.common import masked_mean
from zoo.models.eft.decoding import INQUIRE, NO, YES
from zoo.models.eft.features import Inputs, Lessons, Targets
from zoo.models.eft.judge import verdict_logits
from zoo.models.eft.pipeline import EFTPipeline
from zoo.models.module import ZooModule


class EFT(ZooModule):
    """Entailment Fused-T5: rule-following dialogue, with condition states."""

    pipeline_type = EFTPipeline

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        states, logits = self.network(batch.inputs)
        return self.losses_from(states, logits, batch.inputs)

    def losses_from(self, states: Tensor, logits: Tensor, inputs: Inputs) -> dict[str, Tensor]:
        targets, settings = inputs.targets, self.settings
        assert targets is not None
        losses = {
            "answer": functional.cross_entropy(logits, targets.labels),
            "rule": functional.cross_entropy(self.network.rule_logits(states, inputs), targets.gold),
        }
        total = losses["answer"] + losses["rule"]
        if self.network.entailment:
            losses["entailment"] = self._entailment_loss(states, targets)
            total = total + settings.entailment_weight * losses["entailment"]
        if settings.decision_weight:
            losses["decision"] = self._decision_loss(logits, targets)
            total = total + settings.decision_weight * losses["decision"]
        if settings.judge_weight:
            losses["judge"] = self._judge_loss(targets.lessons) if targets.lessons else total.new_zeros(())
            total = total + settings.judge_weight * losses["judge"]
        return {"loss": total, **losses}

    def _entailment_loss(self, states: Tensor, targets: Targets) -> Tensor:
        predicted = self.network.entailment(states.index_select(0, targets.markers), targets.marker_layout)
        each = functional.cross_entropy(predicted, targets.states, ignore_index=-1, reduction="none")
        return masked_mean(each, targets.states >= 0)

    def _judge_loss(self, lessons: Lessons) -> Tensor:
        logits = verdict_logits(self.network.t5, lessons.sequences, lessons.layout)
        return functional.cross_entropy(logits, lessons.verdicts)

    def _decision_loss(self, logits: Tensor, targets: Targets) -> Tensor:
        """On each answer's first token: yes, no, or the start of a question."""
        lengths = targets.layout.real.sum(1)
        firsts = lengths.cumsum(0) - lengths
        label = targets.labels[firsts]
        decision = torch.where(label == self.network.yes, YES, torch.where(label == self.network.no, NO, INQUIRE))
        return functional.cross_entropy(self.network.decisions(logits[firsts]), decision)
