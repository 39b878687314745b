# For a laptop CPU: a narrower network that corrects a frozen SQuAD 2 reader.
model:
  encoder: deepset/roberta-base-squad2
  layers: 2
  word_vectors: encoder
  word_width: 64
  annotator: rules
  hidden: 64
  dropout: 0.2
  embedding_dropout: 0.35
  joint: true
  span_prior: true
  question_first: true
  schedule: linear
  warmup: 0.02
data:
  batch_size: 1
  eval_batch_size: 1
trainer:
  max_epochs: 1
  max_steps: 2400
  max_time: "00:01:50:00"
  gradient_clip_val: 10.0
