"""More cases than fit in memory: a part at a time, here or on a cluster."""
