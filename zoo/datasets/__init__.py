"""A file for each data set: where its files are, its reader, its official metric and its prediction format."""
