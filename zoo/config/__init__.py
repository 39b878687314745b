"""What a command line means: presets, config files, ablations and flags, checked for trust and parsed once."""
