"""What may change: as data, as bounds per case, and as a check on finished rows."""
