"""Scores each sentence alone, cites the best, and answers with a title."""

from pathlib import Path

from torch import Tensor, nn

from cite.features import CiteFeaturiser, Inputs, sentences
from zoo.data.features import Batch
from zoo.layers.encoder import Encoder
from zoo.models.module import ZooModule
from zoo.models.pipeline import Pipeline
from zoo.models.settings import TunedSettings
from zoo.tasks.multihop.records import MULTIHOP, MultihopAnswer
from zoo.tasks.types import Collection


class CiteSettings(TunedSettings):
    adjustable = for_prediction = frozenset({"cited"})

    encoder: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """Each field becomes a --model flag, with this text as its help."""
    cited: int = 2
    """Sentences to cite. It is adjustable, so it may change after training."""


class CiteNetwork(nn.Module):
    def __init__(self, settings: CiteSettings) -> None:
        super().__init__()
        self.encoder = Encoder(settings.encoder, settings.lora_rank, settings.backbone_dropout)
        self.head = nn.Linear(self.encoder.width, 1)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.head(self.encoder(inputs.sequences, inputs.firsts)).float().squeeze(1)


class CitePipeline(Pipeline):
    task = MULTIHOP
    settings_type = CiteSettings
    network_type = CiteNetwork

    def featuriser(self, collection: Collection) -> CiteFeaturiser:
        return CiteFeaturiser(self.network.encoder.tokenizer)

    def decode(self, batch: Batch) -> list[MultihopAnswer]:
        found = [sentences(record) for record in batch.records]
        chances = self.network(batch.inputs).sigmoid().cpu().split([len(own) for own in found])
        answers = []
        for record, own, chance in zip(batch.records, found, chances, strict=True):
            best = [own[i] for i in chance.argsort(descending=True)[: self.settings.cited]]
            answer = MultihopAnswer(id=record.id, text=best[0][0].title, score=float(chance.max()))
            answer.facts = [paragraph.fact(i) for paragraph, i in best]
            answer.evidence = [paragraph.evidence(*paragraph.sentences[i]) for paragraph, i in best]
            answers.append(answer)
        return answers


class Cite(ZooModule):
    pipeline_type = CitePipeline
    configs = Path(__file__).with_name("configs")

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.network(batch.inputs)
        return {"loss": nn.functional.binary_cross_entropy_with_logits(logits, batch.inputs.labels.float())}
