"""The risk model: boosted trees blended with logistic regression."""
