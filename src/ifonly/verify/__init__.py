"""The goal, the cost, and the one verifier that can accept an answer."""
