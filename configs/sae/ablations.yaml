# The selector, built up step by step. The full model adds 0/1/2 scores to binary_scores.
independent_classifier:
  model: {paragraph_attention: false, pairwise: false, chain: false}
attention_classifier:
  model: {pairwise: false, chain: false}
binary_scores:
  model: {graded_scores: false}
# The reader.
no_answer_logits:
  model: {pooling: self}
mean_pooling:
  model: {pooling: mean}
no_graph:
  model: {hops: 0}
no_paragraph_edges:
  model: {relations: [question, shared]}
no_question_edges:
  model: {relations: [paragraph, shared]}
no_shared_edges:
  model: {relations: [paragraph, question]}
# Not a change to training: the reader is scored on the gold paragraphs.
oracle:
  model: {oracle: true}
# What the small preset adds to the paper, each taken away.
no_titles:
  model: {titles: false}
no_chain:
  model: {chain: false}
no_rank_prior:
  model: {rank_prior: false}
no_distractors:
  model: {distractor_characters: 0}
# For a BERT-like reader that was trained on SQuAD.
no_span_prior:
  model: {span_prior: false}
