"""Tools for studying the papers' methods."""
