# wandb sweep --project zoo configs/sae/sweep.yaml
name: sae
program: zoo
command: ["${program}", fit, --model, sae, --preset, small, --wandb, "${args}"]
method: bayes
run_cap: 20
metric: {name: val/joint_f1, goal: maximize}
parameters:
  model.lr: {distribution: log_uniform_values, min: 1.0e-4, max: 1.0e-3}
  model.head_lr: {distribution: log_uniform_values, min: 3.0e-4, max: 3.0e-3}
  model.span_weight: {values: [0.3, 0.6, 1.0]}
  model.hops: {values: [1, 2, 3]}
