# SDNet as published: frozen BERT-large and GloVe. Settings that are not named keep the paper's values.
model:
  encoder: google-bert/bert-large-uncased
  word_vectors: glove.840B.300d
  annotator: en_core_web_sm
  optimizer: adamax
  lr: 2.0e-3
  schedule: constant
  warmup: 0.0
  weight_decay: 0.0
data:
  batch_size: 1
  eval_batch_size: 1
trainer:
  max_epochs: 30
  gradient_clip_val: 10.0
patience: null
