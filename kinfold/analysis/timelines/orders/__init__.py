"""A log of orders: a customer has left when they stop buying."""
