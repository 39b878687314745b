# For a laptop CPU: adapters on encoders that already rank passages and answer single-hop questions.
model:
  ranker: cross-encoder/ms-marco-MiniLM-L6-v2
  reader: deepset/roberta-base-squad2
  annotator: rules
  lora_rank: 8
  backbone_dropout: 0.0
  lr: 4.0e-4
  head_lr: 1.0e-3
  head_width: 192
  titles: true
  chain: true
  span_prior: true
data:
  batch_size: 8
trainer:
  max_epochs: 2
  max_steps: 2400
  max_time: "00:01:50:00"
  gradient_clip_val: 1.0
