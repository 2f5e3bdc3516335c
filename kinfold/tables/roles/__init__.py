"""What kind of data a table holds, and which part each column plays."""
