"""Everything about the run before: its options, names, segments, keys and risks."""
