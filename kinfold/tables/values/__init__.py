"""From the text of a cell to a number, a date, an answer or a category."""
