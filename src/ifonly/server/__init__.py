"""The service and its what-if page."""
