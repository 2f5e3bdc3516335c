"""Jobs, from the request to the saved result."""
