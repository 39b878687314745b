"""An example of a model and a data set that live outside zoo."""
