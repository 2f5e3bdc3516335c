"""Writing results into a CRM."""
