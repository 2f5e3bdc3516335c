"""Subscriptions: a customer has left when their last spell or paid period is over."""
