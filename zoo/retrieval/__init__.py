"""Finds the passages that a model should read. It is a step before featurising, never inside it."""
