"""One adapter for each shape of data: its customers, and what was known of them on a day."""
