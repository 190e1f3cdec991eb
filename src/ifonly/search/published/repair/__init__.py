"""The published methods know no limits, so their last point may need repair."""
