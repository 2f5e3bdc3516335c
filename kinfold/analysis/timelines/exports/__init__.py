"""A series of exports of current customers: whoever is missing from the next has left."""
