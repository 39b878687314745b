"""Answers from your own documents."""
