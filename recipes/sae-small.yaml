# The run behind sae-small: `zoo fit --config recipes/sae-small.yaml`, from the top of the repository.
# It was made with `--model.int8_training true` added, which suits some CPUs. Every source allows commercial use.
architecture: sae
preset: small
model:
  backend: auto
  # Support tells a question with no answer better than the score does, which is also low for a long quote.
  abstain: quotes
  threshold: 0.15
data:
  source:
    - hotpotqa
    - hotpotqa_extra
    - 2wikimultihopqa
    - recipes/documents.yaml
    - boolq
    - condaqa
    - natural_questions
    - squad2
    - covid_qa
    - doc2dial
  caps:
    2wikimultihopqa: 120
    boolq: 1700
    condaqa: 300
    natural_questions: 1200
    squad2: 800
    covid_qa: 600
    doc2dial: 250
  dev_cap: 80
trainer:
  max_epochs: 1
  max_steps: -1
  max_time: null
