"""Searches propose answers. They work on arrays and know no column names."""
