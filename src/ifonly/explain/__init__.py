"""From a request and a table of cases to answers."""
