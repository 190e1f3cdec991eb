"""The models that vote on an answer, and the user's own model, which decides."""
