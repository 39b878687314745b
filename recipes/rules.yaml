# Invented rules and dialogues. `python -m recipes.rules.generate` writes the files.
name: rules
credit: rules and dialogues generated from model-written conditions, MIT
format: sharc
train: rules/generated/train.jsonl
dev: rules/generated/dev.jsonl
