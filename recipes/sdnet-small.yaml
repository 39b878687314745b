# The run behind sdnet-small: `zoo fit --config recipes/sdnet-small.yaml`, from the top of the repository.
# It was made with `--model.int8_training true` added, which suits some CPUs.
architecture: sdnet
preset: small
model:
  backend: auto
  # The network says unknown itself. The calibrated threshold suits CoQA's short answers, and declines long quotes.
  threshold: 0.1
data:
  source:
    - coqa
    - recipes/documents.yaml
    - boolq
    - squad2
    - covid_qa
    - natural_questions
  caps:
    boolq: 600
    squad2: 400
    covid_qa: 400
    natural_questions: 200
  batch_size: 4
  dev_cap: 60
trainer:
  max_steps: 1100
  max_time: null
