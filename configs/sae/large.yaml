# SAE-large: a BERT-large ranker and a RoBERTa-large reader.
model:
  ranker: google-bert/bert-large-uncased
  reader: FacebookAI/roberta-large
  annotator: en_core_web_sm
  lr: 2.0e-5
  warmup: 0.06
data:
  batch_size: 2
trainer:
  accumulate_grad_batches: 4
  max_epochs: 3
  gradient_clip_val: 1.0
patience: null
