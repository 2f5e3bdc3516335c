"""Snn-PurTreeClust: shared-neighbour clustering of purchase trees."""
