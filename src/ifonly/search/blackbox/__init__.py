"""The search for models that can only be asked for their outputs."""
