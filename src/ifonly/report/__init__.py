"""Results in words, from plain frames."""
