"""SAE's two stages. They share no weights: they train side by side, and answer one after the other."""

from torch import nn

from zoo.models.sae.features import Inputs
from zoo.models.sae.ranker import Ranker, Ranking
from zoo.models.sae.reader import AnswerAndExplain, Reading
from zoo.models.sae.settings import SAESettings


class SAENetwork(nn.Module):
    def __init__(self, settings: SAESettings) -> None:
        super().__init__()
        self.ranker, self.reader = Ranker(settings), AnswerAndExplain(settings)

    def forward(self, inputs: Inputs) -> tuple[Ranking, Reading | None]:
        """Only a training batch has inputs for the reader, which reads its gold paragraphs."""
        return self.ranker(inputs.ranker), self.reader(inputs.reader) if inputs.reader else None
