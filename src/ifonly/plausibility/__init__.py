"""What real rows look like: the rows that are kept, their density, and novelty detectors."""
