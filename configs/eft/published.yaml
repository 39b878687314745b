# The paper's figures for `zoo report`, by preset or ablation.
paper: {split: dev, scores: {micro: 83.4, macro: 83.8, f1_bleu1: 65.5, f1_bleu4: 59.0}}
no_diversity: {split: dev, scores: {micro: 82.9, macro: 83.4, f1_bleu1: 63.8, f1_bleu4: 57.0}}
no_entailment: {split: dev, scores: {micro: 80.7, macro: 81.1, f1_bleu1: 62.4, f1_bleu4: 56.3}}
no_shuffle: {split: dev, scores: {micro: 80.2, macro: 80.5, f1_bleu1: 61.2, f1_bleu4: 55.0}}
no_fusion: {split: dev, scores: {micro: 71.0, macro: 71.6, f1_bleu1: 49.2, f1_bleu4: 43.8}}
