# What `zoo dashboards` shows beyond the panels that every model has.
losses: [pair, span, support, kind]
scores: [answer_em, support_em, joint_em, recall_s, acc_span]
