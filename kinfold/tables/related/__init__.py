"""Further tables about a job's customers: what each holds, and whose rows they are."""
