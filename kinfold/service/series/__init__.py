"""Series of jobs."""
