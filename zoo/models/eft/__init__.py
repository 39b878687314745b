"""Entailment Fused-T5."""
