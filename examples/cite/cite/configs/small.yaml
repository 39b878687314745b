model: {lora_rank: 8, lr: 1.0e-3}
trainer: {max_epochs: 2}
