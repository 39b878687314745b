one_sentence:
  model: {cited: 1}
