# The paper's figures for `zoo report`, by preset or ablation.
paper: {split: test, scores: {answer_f1: 73.58, support_f1: 84.63, joint_f1: 64.96}}
large: {split: test, scores: {answer_f1: 79.62, support_f1: 86.86, joint_f1: 71.45}}
