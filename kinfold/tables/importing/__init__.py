"""From an uploaded file to a stored table and its import report."""
