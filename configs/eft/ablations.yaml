# The paper's Table 2. Each one also removes what those above it remove.
no_diversity:
  model: {retrieved_pool: 5, random_pool: 0}
no_entailment:
  model: {retrieved_pool: 5, random_pool: 0, entailment_weight: 0}
no_shuffle:
  model: {retrieved_pool: 5, random_pool: 0, entailment_weight: 0, shuffle: false}
no_fusion:
  model: {retrieved_pool: 5, random_pool: 0, entailment_weight: 0, shuffle: false, fused: 1, fused_in_training: 1}
# What the small preset adds to the paper, each taken away.
no_history_marks:
  model: {mark_history: false}
no_decision_loss:
  model: {decision_weight: 0}
no_margin:
  model: {fusion_margin: null}
