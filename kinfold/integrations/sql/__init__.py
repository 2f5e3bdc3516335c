"""A tenant's own database, as a source of tables and a destination for results."""
