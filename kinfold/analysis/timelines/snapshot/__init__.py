"""A table with no history: one row per customer, as things stand."""
