# For a laptop CPU: adapters on one sentence encoder, with the history in the query.
model:
  query_encoder: sentence-transformers/all-MiniLM-L6-v2
  rule_encoder: null
  pooling: mean
  history_in_query: true
  negatives: 16
  lora_rank: 8
  backbone_dropout: 0.0
  lr: 1.0e-3
  warmup: 0.1
data:
  batch_size: 32
  eval_batch_size: 128
trainer:
  max_epochs: 1
  max_steps: 400
  max_time: "00:00:08:00"
  gradient_clip_val: 2.0
