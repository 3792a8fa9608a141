"""A rule as a condition on the user's own cells, written for SQL or for pandas."""
