"""A few actions that are the same for everyone."""
