"""Segments in words and figures: names, traits, verdicts and pictures."""
