"""Reading comprehension that shows its evidence."""
