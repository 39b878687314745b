"""Annotation, word pieces, windows and lexical retrieval."""
