"""Records, file readers, prediction writers and official metrics, one folder per task."""
