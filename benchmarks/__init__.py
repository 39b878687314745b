"""Speed and quality measurements. Run them from a checkout."""
