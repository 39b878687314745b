"""Dialogue that follows written rules (OR-ShARC)."""
