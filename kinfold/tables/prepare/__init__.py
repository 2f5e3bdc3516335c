"""From a stored table, or records sent for scoring, to the rows that an analysis reads."""
