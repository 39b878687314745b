"""The published and the small recipes, and how they adapt to a run's devices and limits."""
