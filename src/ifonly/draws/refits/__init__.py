"""The user's own learner, fitted again on resampled rows."""
