"""The trainer set-up, run folders and callbacks."""
