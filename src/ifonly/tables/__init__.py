"""Files and frames to schema to vectors, and back. No JAX."""
