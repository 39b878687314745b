# wandb sweep --project zoo configs/dpr/sweep.yaml
name: dpr
program: zoo
command: ["${program}", fit, --model, dpr, --preset, small, --wandb, "${args}"]
method: bayes
run_cap: 20
metric: {name: val/top5, goal: maximize}
parameters:
  model.lr: {distribution: log_uniform_values, min: 2.0e-4, max: 3.0e-3}
  model.negatives: {values: [8, 16, 32]}
