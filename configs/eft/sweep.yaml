# wandb sweep --project zoo configs/eft/sweep.yaml
name: eft
program: zoo
command: ["${program}", fit, --model, eft, --preset, small, --wandb, "${args}"]
method: bayes
run_cap: 20
metric: {name: val/micro, goal: maximize}
parameters:
  model.lr: {distribution: log_uniform_values, min: 3.0e-4, max: 2.0e-3}
  model.entailment_weight: {values: [0.3, 0.9, 1.5]}
  model.mark_history: {values: [true, false]}
