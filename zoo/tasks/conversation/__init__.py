"""Conversation about a passage (CoQA)."""
