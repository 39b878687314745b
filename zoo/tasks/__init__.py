"""For each task, its record and its answer. Nothing here knows of files or of search."""
