# What `zoo dashboards` shows beyond the panels that every model has.
tables: [layer_weights, f1_by_turn]
