# For a laptop CPU: adapters on Flan-T5-base, fewer fused rules, and a hybrid retriever that sees the history.
model:
  backbone: google/flan-t5-base
  dense: dpr
  lexical_weight: 0.4
  history_in_query: true
  fused: 3
  fused_in_training: 2
  retrieved_pool: 4
  random_pool: 0
  fusion_margin: 1.0
  mark_history: true
  lora_rank: 12
  backbone_dropout: 0.0
  lr: 1.0e-3
  head_lr: null
  warmup: 0.06
  entailment_width: 96
  decide_first: true
  decision_weight: 1.0
  retriever_trust: 16
  never_repeat: true
  follow_logic: true
data:
  batch_size: 16
  # Few turns need a question written, and each step of the search reads all the decoder's weights.
  eval_batch_size: 64
  sort_window: 1
trainer:
  max_epochs: 5
  max_steps: 2400
  max_time: "00:01:45:00"
  gradient_clip_val: 1.0
