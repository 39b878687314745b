# The paper's figures for `zoo report`, by preset or ablation.
paper: {split: dev, scores: {top1: 54.5, top5: 93.4, top10: 99.2, top20: 99.5}}
