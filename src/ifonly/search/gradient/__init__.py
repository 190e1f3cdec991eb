"""The search for draws that have gradients."""
