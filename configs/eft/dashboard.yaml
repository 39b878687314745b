# What `zoo dashboards` shows beyond the panels that every model has.
losses: [answer, entailment, rule]
scores: [seen_micro, unseen_micro, top5, condition_accuracy]
tables: [confusion]
