"""Everything in SDNet that trains."""

import torch
from torch import Tensor, nn

from zoo.layers.backbone import Backbone
from zoo.layers.common import NEVER, following, mlp, span_scores
from zoo.models.sdnet.cues import CUES
from zoo.models.sdnet.features import MARKS, MATCHES, Inputs
from zoo.models.sdnet.layers import Attention, BiLSTM, LayerMix, OutputLayer, SequenceDropout
from zoo.models.sdnet.priors import DecoderPrior, Encoded, Prior, span_head_prior
from zoo.models.sdnet.questions import WORD
from zoo.models.sdnet.settings import SDNetSettings
from zoo.tasks.conversation.records import SPECIAL_ANSWERS
from zoo.text.words import ENTITY_BUCKETS, TAG_BUCKETS

_TAG_WIDTH, _ENTITY_WIDTH, _PRIOR_FEATURES = 12, 8, 4
_LOGIT_SCALE = 8.0
# Few turns are answered yes or no, so these weights must move faster than the rest.
_CUE_GAIN = 8.0


class SDNetReader(nn.Module):
    def __init__(self, settings: SDNetSettings, glove_width: int | None, encoder: Backbone) -> None:
        super().__init__()
        self.settings = settings
        self.dropout = dropout = SequenceDropout(settings.dropout, settings.variational_dropout)
        self.embedding_dropout = SequenceDropout(settings.embedding_dropout, settings.variational_dropout)
        word, vector_width = glove_width or settings.word_width, encoder.embedding_width
        self.narrow = (
            nn.Sequential(nn.LayerNorm(vector_width, elementwise_affine=False), nn.Linear(vector_width, word))
            if glove_width is None
            else nn.Identity()
        )
        state, wide = encoder.width * settings.contextual, 2 * settings.hidden
        self.mix = LayerMix(encoder.layers) if settings.contextual else None
        self.markers = nn.Embedding(3, word, padding_idx=WORD)
        self.tags, self.entities = nn.Embedding(TAG_BUCKETS, _TAG_WIDTH), nn.Embedding(ENTITY_BUCKETS, _ENTITY_WIDTH)
        self.word_attention = Attention(word, settings.word_width, dropout, fixed_diagonal=True)

        def lstms(*inputs: int) -> nn.ModuleList:
            return nn.ModuleList(BiLSTM(width, settings.hidden, dropout) for width in inputs)

        extras = (
            _TAG_WIDTH
            + _ENTITY_WIDTH
            + 1
            + MATCHES
            + MARKS * settings.mark_answers
            + _PRIOR_FEATURES * settings.span_prior
        )
        history = word + state * settings.encoder_in_history + 2 * wide
        self.passage_lstms = lstms(2 * word + state + extras, wide, 5 * wide, 2 * wide)
        self.question_lstms = lstms(word + state, wide, 2 * wide)
        self.attentions = nn.ModuleList(Attention(history, wide, dropout) for _ in range(3))
        self.passage_attention = Attention(history + 4 * wide, wide, dropout)
        self.question_attention = (
            Attention(wide, settings.word_width, dropout) if settings.question_self_attention else None
        )
        self.question_pooling = nn.Linear(wide, 1, bias=False)
        self.output = OutputLayer(wide, len(SPECIAL_ANSWERS), dropout)
        if settings.span_prior:
            self.prior_weight = nn.Parameter(torch.ones(()))
            # A span head knows nothing of yes and no, so the special answers get a direct view of the question.
            self.special_prior = mlp(wide + state + 1, wide, len(SPECIAL_ANSWERS))
        self.decoder_prior = DecoderPrior(state, wide) if settings.span_prior and encoder.has_decoder else None
        self.cue_weights = nn.Parameter(torch.zeros(CUES)) if settings.yes_no_cues else None

    def forward(self, inputs: Inputs, encoded: Encoded) -> Tensor:
        """(turns, 3 + words * max_answer_words): logits of yes, no, unknown and each span, for one softmax."""
        return self.read(inputs, encoded)[0]

    def read(self, inputs: Inputs, encoded: Encoded) -> tuple[Tensor, Prior | None]:
        real = inputs.questions.real
        passage, question, first_tokens = self.embed(inputs, encoded)
        features = [
            self.tags(inputs.tags)[None],
            self.entities(inputs.entities)[None],
            inputs.frequency[None, :, None],
            inputs.matches,
        ]
        edges = torch.zeros((len(inputs.turns), len(inputs.tags), 2), device=real.device)
        if prior := self._prior(inputs, encoded, passage[-1], first_tokens):
            features += [prior.spans.softmax(1), (prior.spans - prior.no_span[:, None]) / _LOGIT_SCALE]
            edges = self.prior_weight * prior.spans.log_softmax(1)

        passage_states, question_states = self.integrate(passage, question, features, real)

        with torch.autocast(real.device.type, enabled=False):
            scores = self.question_pooling(self.dropout(question_states.float()))
            summary = (scores.masked_fill(~real[:, :, None], NEVER).softmax(1) * question_states).sum(1)
            start, end, special = self.output(passage_states.float(), summary, edges[:, :, 0])
            if prior:
                view = [summary, self.embedding_dropout(prior.state.float()), prior.margin()[:, None] / _LOGIT_SCALE]
                special = special + prior.special + self.special_prior(torch.cat(view, 1))
            if self.cue_weights is not None:
                lean = _CUE_GAIN * inputs.cues @ self.cue_weights
                special = special + torch.stack([lean, -lean, torch.zeros_like(lean)], 1)
            longest = self.settings.max_answer_words
            crosses = following(inputs.sections[None], longest, -1) != inputs.sections[None, :, None]
            spans = span_scores(start, end + edges[:, :, 1], longest).masked_fill(crosses, NEVER)
            return torch.cat([special, spans.flatten(1)], 1), prior

    def _prior(self, inputs: Inputs, encoded: Encoded, passage: Tensor, first_tokens: Tensor) -> Prior | None:
        if encoded.span_logits is None:
            return None
        if self.decoder_prior:
            return self.decoder_prior(inputs, encoded.span_logits, encoded.first_step, passage)
        return span_head_prior(inputs, encoded.span_logits, first_tokens)

    def embed(self, inputs: Inputs, encoded: Encoded) -> tuple[list[Tensor], list[Tensor], Tensor]:
        """For the passage and for the questions: word vectors, then the encoder's mixed states.

        Last come the states of each turn's first token, which only a BERT-like joint encoding has.
        """
        length, asked = len(inputs.tags), len(inputs.markers)
        vectors = self.narrow(encoded.vectors)
        passage = [vectors[None, :length]]
        question = [inputs.questions.pad(vectors[length:] + self.markers(inputs.markers))]
        if not self.mix:
            return passage, question, vectors[:0]
        mixed = torch.cat([self.mix(states) for states in encoded.states])
        copies = len(inputs.turns) if self.settings.joint else 1
        in_passage, in_questions, firsts = mixed.split([copies * length, asked, len(mixed) - copies * length - asked])
        return [*passage, in_passage.view(copies, length, -1)], [*question, inputs.questions.pad(in_questions)], firsts

    def integrate(
        self, passage: list[Tensor], question: list[Tensor], features: list[Tensor], real: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The paper's integration layer: uC for each passage word and uQ for each question word."""
        # Embedding dropout is for the LSTMs' inputs. Attention reads the whole word vectors, and has its own.
        passage_words, question_words = passage[0], question[0]
        passage, question = ([self.embedding_dropout(part) for part in side] for side in (passage, question))
        aligned = self.word_attention([passage_words], [question_words], question_words, real)
        c1 = self.passage_lstms[0]([*passage, aligned, *features])
        c2 = self.passage_lstms[1]([c1])
        q1 = self.question_lstms[0](question, real)
        q2 = self.question_lstms[1]([q1], real)
        q3 = self.question_lstms[2]([q1, q2], real)

        states = slice(1, None) if self.settings.encoder_in_history else slice(0)
        passage_history = [passage_words, *passage[states], c1, c2]
        question_history = [question_words, *question[states], q1, q2]
        attended = [
            attention(passage_history, question_history, values, real)
            for attention, values in zip(self.attentions, (q1, q2, q3), strict=True)
        ]
        v = self.passage_lstms[2]([c1, c2, *attended])
        u = self.passage_lstms[3]([v, self.passage_attention([*passage_history, *attended, v], None, v, None)])
        return u, self.question_attention([q3], None, q3, real) if self.question_attention else q3
