# The run that made eft-small. From the top of the repository:
#   python -m recipes.rules.generate && python -m recipes.rules.scenarios && zoo fit --config recipes/eft-small.yaml
architecture: eft
preset: small
model:
  # The shipped retriever is kept: it learned OR-ShARC's rules, and each generated turn brings its own.
  dense: zoo/pretrained/eft-small/dense
  judge_weight: 1.0
data:
  source:
    - recipes/scenarios.yaml
    - recipes/rules.yaml
  caps:
    rules: 1000
  dev_cap: 400
trainer:
  max_epochs: 2
  max_steps: -1
  max_time: null
