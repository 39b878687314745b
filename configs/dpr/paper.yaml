# DPR-r. The paper gives no schedule, so these values are ours.
model:
  query_encoder: facebook/dpr-question_encoder-single-nq-base
  rule_encoder: facebook/dpr-ctx_encoder-single-nq-base
  negatives: 32
  lr: 1.0e-5
  warmup: 0.1
data:
  batch_size: 32
  eval_batch_size: 128
trainer:
  max_epochs: 5
  gradient_clip_val: 2.0
patience: null
