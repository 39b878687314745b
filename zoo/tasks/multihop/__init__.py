"""Multi-hop questions over paragraphs (HotpotQA)."""
