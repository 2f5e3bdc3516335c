"""What a finished job answers."""
