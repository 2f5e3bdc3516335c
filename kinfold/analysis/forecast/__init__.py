"""Who will leave: the risk, how well it tests, and the reasons for it."""
