"""SC-S: spectral clustering under the S-distance."""
