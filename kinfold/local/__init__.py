"""An analysis with no server, through the same code as a job: for commands and notebooks."""
