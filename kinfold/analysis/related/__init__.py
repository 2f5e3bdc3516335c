"""What a job's further tables say of its customers, as of any day."""
