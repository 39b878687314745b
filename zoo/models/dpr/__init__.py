"""DPR-r, the dense retriever of the EFT paper."""
