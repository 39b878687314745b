# OR-ShARC, with scenarios added to its training turns. `python -m recipes.rules.scenarios` writes the files.
name: scenarios
credit: OR-ShARC (Gao et al. 2021), from ShARC (Saeidi et al. 2018), CC BY-SA 3.0, with model-written scenarios
format: or_sharc
train: rules/generated/or_sharc/train.jsonl
dev: rules/generated/or_sharc/dev.jsonl
