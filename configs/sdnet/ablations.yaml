# The paper's Tables 3 and 4.
no_bert:
  model: {contextual: false, joint: false, span_prior: false}
last_layer:
  model: {layers: 1}
bert_base:
  model: {encoder: google-bert/bert-base-uncased, span_prior: false}
no_variational_dropout:
  model: {variational_dropout: false}
no_self_attention:
  model: {question_self_attention: false}
history_0:
  model: {history: 0}
history_1:
  model: {history: 1}
history_2:
  model: {history: 2}
history_3:
  model: {history: 3}
# What the small preset adds to the paper, each taken away.
no_span_prior:
  model: {span_prior: false}
encoded_apart:
  model: {joint: false, span_prior: false}
history_first:
  model: {question_first: false}
read_together:
  model: {apart_layers: 0}
frozen_encoder:
  model: {lora_rank: 0}
no_rationale_loss:
  model: {rationale_weight: 0}
