# SAE as published: BERT-base for both stages. Model settings that are not named keep the paper's values.
model:
  ranker: google-bert/bert-base-uncased
  reader: google-bert/bert-base-uncased
  annotator: en_core_web_sm
  lr: 2.0e-5
  warmup: 0.06
data:
  batch_size: 8
trainer:
  max_epochs: 3
  gradient_clip_val: 1.0
patience: null
