"""The papers' searches: a step each, over one relaxed space and one loop."""
