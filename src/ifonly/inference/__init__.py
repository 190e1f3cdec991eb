"""Ways to get draws, and how healthy they are."""
