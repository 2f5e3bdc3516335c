"""Whether a file records subscriptions, and the parts that its columns then play.

Its rows are either *periods* (an invoice, a billing period or a month each, with the role `date`)
or *spells* (a customer or a subscription each, from its `start` to its `end`).
"""
