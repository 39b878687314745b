# For a laptop CPU: a narrower network over adapters on an instruction-tuned encoder, which reads a passage once.
model:
  encoder: google/flan-t5-base
  lora_rank: 8
  layers: 2
  word_vectors: encoder
  word_width: 128
  annotator: rules
  hidden: 96
  encoder_in_history: true
  dropout: 0.15
  embedding_dropout: 0.15
  max_answer_words: 60
  joint: true
  span_prior: true
  excerpt_characters: 1500
  rationale_weight: 0.5
  retype_questions: true
  consensus: true
  optimizer: adamw
  lr: 7.0e-4
  head_lr: 1.0e-3
  weight_decay: 0.01
  schedule: linear
  warmup: 0.04
data:
  batch_size: 1
  eval_batch_size: 1
  sort_window: 1
trainer:
  max_epochs: 1
  max_steps: 2400
  max_time: "00:01:50:00"
  gradient_clip_val: 1.0
