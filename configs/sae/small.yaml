# For a laptop CPU: adapters on a pretrained reranker, and on an instruction-tuned reader.
model:
  ranker: cross-encoder/ms-marco-MiniLM-L6-v2
  reader: google/flan-t5-base
  annotator: regex
  lora_rank: 8
  backbone_dropout: 0.0
  lr: 7.0e-4
  head_lr: 1.0e-3
  head_width: 192
  span_weight: 1.0
  titles: true
  headings: true
  chain: true
  rank_prior: true
  ranker_pool: 7
  distractor_characters: 1800
  retype_questions: true
  max_answer_tokens: 80
  trim_answer: true
  cite_answer: true
  consensus: true
  top_k: 4
  read_threshold: 0.4
  support_threshold: 0.4
data:
  batch_size: 8
trainer:
  max_epochs: 2
  max_steps: 2400
  max_time: "00:01:50:00"
  gradient_clip_val: 1.0
