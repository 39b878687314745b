# EFT as published: T5-base over DPR-r, which is trained first. Settings that are not named keep the paper's values.
model:
  backbone: google-t5/t5-base
  dense: dpr
  lr: 2.0e-4
  head_lr: 2.0e-5
  warmup: 0.1
data:
  batch_size: 16
  eval_batch_size: 32
  sort_window: 1
trainer:
  accumulate_grad_batches: 4
  max_epochs: 64
  gradient_clip_val: 1.0
patience: null
