"""Neural networks as draws. Nothing outside this folder needs to know their shape."""
