"""Control groups: who is held out, and what contacting the others achieved."""
