"""Jobs that start by themselves, on tables read from a tenant's database."""
