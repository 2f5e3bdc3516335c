"""Segments of a matrix of features, by SC-S."""
