# Invented guidance pages, manuals and policies, with questions as people put them. No document is in both splits.
name: documents
credit: model-written and model-labelled documents and questions, MIT
docs: documents/docs
train: documents/train.jsonl
dev: documents/dev.jsonl
