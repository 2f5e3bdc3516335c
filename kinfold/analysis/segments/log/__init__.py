"""Segments of purchase trees, by Snn-PurTreeClust."""
