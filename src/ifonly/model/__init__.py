"""A fitted explainer's contents: what they are, how they are built, and their file."""
