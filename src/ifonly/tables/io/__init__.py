"""Files of tables, read as people really save them."""
