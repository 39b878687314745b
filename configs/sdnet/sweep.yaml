# wandb sweep --project zoo configs/sdnet/sweep.yaml
name: sdnet
program: zoo
command: ["${program}", fit, --model, sdnet, --preset, small, --wandb, "${args}"]
method: bayes
run_cap: 20
metric: {name: val/f1, goal: maximize}
parameters:
  model.lr: {distribution: log_uniform_values, min: 5.0e-4, max: 4.0e-3}
  model.dropout: {min: 0.1, max: 0.4}
  model.embedding_dropout: {min: 0.1, max: 0.5}
  model.hidden: {values: [32, 64, 125]}
