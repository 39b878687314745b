# The paper's figures for `zoo report`, by preset or ablation.
paper: {split: test, scores: {f1: 76.6}}
no_bert: {split: change on dev, scores: {f1: -7.15}}
last_layer: {split: change on dev, scores: {f1: -1.75}}
bert_base: {split: change on dev, scores: {f1: -2.61}}
no_variational_dropout: {split: change on dev, scores: {f1: -0.24}}
no_self_attention: {split: change on dev, scores: {f1: -0.75}}
history_0: {split: change on dev, scores: {f1: -8.56}}
