"""The posterior of a network, and a file for each way to sample or approximate it."""
