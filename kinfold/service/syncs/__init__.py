"""Writing results into a CRM or a database."""
