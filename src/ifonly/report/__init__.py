"""Results in words, plots, pages and files."""
